"""A topic's policy: what to follow, where, and for how much."""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    WrapValidator,
    field_validator,
)

from knowledge.dates import parse_end, parse_moment
from knowledge.errors import InputError
from knowledge.policies.expiry import Rules
from knowledge.policies.kafka import KafkaSink
from knowledge.policies.section import Budget, Section, switched
from knowledge.policies.sources import Sources, Variable
from knowledge.policies.spark import Spark
from knowledge.policies.store import Store
from knowledge.policies.watch import Watch, watch_in_policy
from knowledge.policies.web import Web
from knowledge.query import Clause, term_from

__all__ = ["Alerts", "Budget", "Policy", "Purge", "topic_name"]

THRESHOLDS = {"precision": 0.75, "balanced": 0.45, "recall": 0.25}
_SEVERAL_TERMS = re.compile(r"[,;] ?\D|\sOR\s|[#@]\w.*[#@]\w")
_OPERATOR = re.compile(r"[()]|(?<!\S)(?:OR|AND|NOT)(?!\S)")


def topic_name(typed: str) -> str:
    name = typed.strip()
    if not (0 < len(name) <= 100 and name.isprintable()) or name[0] == "." or set(name) & {*"/\\"}:
        raise ValueError("a topic's name has 1 to 100 characters, no slash and no leading dot")
    return name


def _term(typed: str) -> str:
    if _SEVERAL_TERMS.search(typed):
        raise ValueError(f"{typed!r} looks like several terms: give each one separately")
    try:
        return term_from(typed)
    except InputError as fault:
        raise ValueError(str(fault)) from fault


def _clause(typed: str) -> str:
    typed = re.sub("[“”„«»]", '"', typed)
    unquoted = re.sub(r'"[^"]*"', " ", typed)
    if '"' in unquoted:
        raise ValueError(f"{typed!r} has a quote that is not closed")
    if _OPERATOR.search(unquoted) or "," in unquoted:
        raise ValueError(
            f"{typed!r} is not one clause: write a space for AND, a minus for NOT, "
            "and each side of an OR as an item of its own"
        )
    try:
        return str(Clause.parse(typed))
    except InputError as fault:
        raise ValueError(str(fault)) from fault


def _language(typed: str) -> str:
    import langcodes  # slow to load, and most policies name no language

    code = re.split("[-_]", typed.strip().lower())[0]
    if not (len(code) in (2, 3) and code.isalpha() and langcodes.tag_is_valid(code)):
        raise ValueError(f"{typed!r} is not a language code: give one each, such as en, pt or ja")
    return code if len(code) == 2 else langcodes.standardize_tag(code)


Term = Annotated[str, AfterValidator(_term)]


class Purge(Section):
    every_days: float = Field(default=7, gt=0, description="Days from one sweep to the next.")
    share: float = Field(
        default=0.1, gt=0, le=1, description="The most of the budget that sweeps may spend."
    )


class Alerts(Section):
    urls_env: Variable = Field(
        default="TOPICTRACK_ALERT_URLS",
        description="The environment variable, or the systemd credential, that holds Apprise URLs.",
    )
    urls_file: Path | None = Field(
        default=None, description="A file that holds the URLs, read instead of the variable."
    )


class Policy(Section):
    topic: Annotated[str, AfterValidator(topic_name)] = Field(
        description="The topic's name. By default, the file's."
    )
    seeds: tuple[Term, ...] = Field(
        min_length=1, description="Hashtags, words or phrases that mark the topic."
    )
    examples: tuple[str, ...] = Field(default=(), description="Texts of posts on the topic.")
    sources: Sources = Field(default=Sources(), description="The networks to read.")
    budget: Budget | None = Field(
        default=None, description="The most that the topic may spend, over all its sources."
    )
    start: datetime | None = Field(default=None, description="Collect nothing older.")
    end: datetime | None = Field(
        default=None, description="Stop here. A date with no time includes that day."
    )
    languages: tuple[Annotated[str, AfterValidator(_language)], ...] = Field(
        default=(), description="Language codes to keep. By default, all."
    )
    reposts: bool | None = Field(
        default=None, description="Whether to read reposts. By default, only where reads are free."
    )
    pinned: tuple[Annotated[str, AfterValidator(_clause)], ...] = Field(
        default=(), description="Clauses that stay in the query."
    )
    banned: tuple[Term, ...] = Field(default=(), description="Terms that never enter the query.")
    lean: Literal["precision", "balanced", "recall"] = Field(
        default="balanced", description="Which to favour: `precision`, `balanced` or `recall`."
    )
    strategy: Literal["autonomic", "seed-only", "every-hashtag", "frequent-terms"] = Field(
        default="autonomic",
        description="`autonomic`, or a baseline: `seed-only`, `every-hashtag` or `frequent-terms`.",
    )
    new_terms: Literal["apply", "suggest"] = Field(
        default="apply", description="`apply` new terms at once, or `suggest` them for approval."
    )
    precision_floor: float = Field(
        default=0.5, ge=0, le=1, description="The lowest estimated precision that is acceptable."
    )
    retention_days: float | None = Field(
        default=None, gt=0, description="Erase posts this many days after they were collected."
    )
    purge: Annotated[Purge | None, BeforeValidator(switched)] = Field(
        default=None, description="Sweep regularly for posts that their authors have deleted."
    )
    watch: Annotated[Watch | None, WrapValidator(watch_in_policy)] = Field(
        default=None, description="Follow the comments, reposts and likes of posts and accounts."
    )
    discovery: bool = Field(
        default=True, description="Whether to look for sub-stories and their keywords."
    )
    web: Annotated[Web | None, BeforeValidator(switched)] = Field(
        default=None, description="Follow links to web pages on the topic."
    )
    outdated: Rules = Field(default=(), description="Rules for posts and pages that have expired.")
    alerts: Alerts = Field(default=Alerts(), description="Where the addresses for alerts are kept.")
    store: Store | None = Field(
        default=None, description="Keep the topic in PostgreSQL, which several daemons can share."
    )
    kafka: KafkaSink | None = Field(
        default=None, description="Publish judged posts and query changes to Kafka."
    )
    spark: Spark | None = Field(default=None, description="The job that `topictrack spark` runs.")

    @property
    def threshold(self) -> float:
        """The least score with which a post is delivered."""
        return THRESHOLDS[self.lean]

    @field_validator("seeds", "languages", "pinned", "banned")
    @classmethod
    def _each_once(cls, items: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(items))

    @field_validator("start", "end", mode="before")
    @classmethod
    def _in_utc(cls, given: Any, info: ValidationInfo) -> datetime | None:
        if given is None:
            return None
        try:
            moment = (parse_end if info.field_name == "end" else parse_moment)(str(given))
        except InputError as fault:
            raise ValueError(str(fault)) from fault
        if (start := info.data.get("start")) and moment <= start.timestamp():
            raise ValueError("it must be later than `start`")
        return datetime.fromtimestamp(moment, UTC)

    @field_validator("banned")
    @classmethod
    def _bans_nothing_wanted(cls, banned: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        pinned = [term for pin in info.data.get("pinned", ()) for term in Clause.parse(pin).terms]
        if both := sorted(set(banned) & {*info.data.get("seeds", ()), *pinned}):
            raise ValueError(f"{both[0]!r} is also a seed or pinned: remove it from one place")
        return banned
