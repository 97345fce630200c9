"""The `outdated` rules of a policy."""

import hashlib
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from knowledge.dates import parse_moment
from knowledge.errors import InputError
from knowledge.policies.section import Section
from knowledge.policies.web import Url

DATE_FIELDS = ("created", "edited")


def _moment(given: Any) -> datetime | None:
    try:
        return None if given is None else datetime.fromtimestamp(parse_moment(str(given)), UTC)
    except InputError as fault:
        raise ValueError(str(fault)) from fault


Moment = Annotated[datetime | None, BeforeValidator(_moment)]
FieldName = Annotated[
    Literal["title", "text", "created", "edited"], BeforeValidator(lambda name: str(name).lower())
]


class Rule(Section):
    name: str | None = Field(
        default=None, max_length=100, description="What reports call the rule."
    )
    section: Literal["all", "posts", "pages"] = Field(
        default="all", description="Check `all` of the topic, its `posts` or its `pages`."
    )
    page: Url | None = Field(default=None, description="Check only the page at this address.")
    nested: bool = Field(default=False, description="Also check the pages under `page`.")
    since: Moment = Field(default=None, description="Check only items written or edited since.")
    fields: tuple[FieldName, ...] = Field(
        default=("title", "text"),
        min_length=1,
        description="Any of `title`, `text`, `created` and `edited`. By default, the first two.",
    )
    before: Moment = Field(
        default=None, description="For `created` and `edited`: an earlier date is outdated."
    )
    older_than_days: float | None = Field(
        default=None, gt=0, description="Instead of `before`: a cut-off that moves with the clock."
    )
    day_first: bool | None = Field(
        default=None, description="Whether 03/04 is in April. By default, as the text suggests."
    )
    start: Moment = Field(default=None, description="The first run. By default, at once.")
    schedule: Literal["once", "daily", "weekly", "monthly", "yearly"] = Field(
        default="daily", description="`once`, `daily`, `weekly`, `monthly` or `yearly`."
    )
    action: Literal["notify", "copy", "move", "delete"] = Field(
        default="notify", description="`notify`, `copy` or `move` to the archive, or `delete`."
    )
    archive: str | None = Field(
        default=None, description="The archive's name. By default, the topic's with `-archive`."
    )
    dry_run: bool = Field(default=False, description="Only report what the action would touch.")

    @field_validator("archive")
    @classmethod
    def _is_topic_name(cls, typed: str | None) -> str | None:
        from knowledge.policies.policy import topic_name  # which imports this module

        return typed if typed is None else topic_name(typed)

    @model_validator(mode="after")
    def _means_one_thing(self) -> Self:
        """A key with no effect is refused: its author expects the rule to touch something else."""
        cut_offs = (self.before is not None) + (self.older_than_days is not None)
        by_date = any(field in DATE_FIELDS for field in self.fields)
        if cut_offs > 1 or (by_date and not cut_offs):
            raise ValueError("for `created` or `edited`, give either `before` or `older_than_days`")
        if cut_offs and not by_date:
            raise ValueError("a cut-off needs `created` or `edited` among the `fields`")
        if self.nested and not self.page:
            raise ValueError("`nested` needs the address of a `page`")
        if self.section == "posts" and (self.page or set(self.fields) == {"title"}):
            raise ValueError("`page` and `title` are for pages, not for `section: posts`")
        if self.archive and self.action not in ("copy", "move"):
            raise ValueError("`archive` needs `action: copy` or `action: move`")
        return self

    @property
    def key(self) -> str:
        """What its runs are kept under. A rule that changes in more than name starts afresh."""
        settings = self.model_dump_json(exclude={"name"}, exclude_defaults=True)
        return hashlib.blake2b(settings.encode(), digest_size=8).hexdigest()

    @property
    def label(self) -> str:
        return self.name or f"{self.action} {self.page or self.section}"

    def archive_of(self, topic: str) -> str:
        return self.archive or f"{topic}-archive"


def _switched(given: Any) -> Any:
    """`outdated: true` is one rule with the defaults."""
    rules = given if isinstance(given, list | tuple) else [given]
    return [{} if rule is True else rule for rule in rules if rule is not False]


Rules = Annotated[tuple[Rule, ...], BeforeValidator(_switched)]
