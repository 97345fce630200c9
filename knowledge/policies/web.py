"""A policy's `web` section."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from knowledge.errors import InputError
from knowledge.policies.section import Section


def _url(typed: str) -> str:
    from knowledge.urls import typed_url  # httpx is slow to load, and most policies name no page

    if re.search(r"[\s,;]https?://|\s[\w-]+\.[\w.-]+/|[,;]\s", typed):
        raise ValueError("this looks like several addresses: give each one separately")
    try:
        return typed_url(typed)
    except InputError as fault:
        raise ValueError(str(fault)) from fault


Url = Annotated[str, AfterValidator(_url)]


class Web(Section):
    urls: tuple[Url, ...] = Field(default=(), description="Pages to start from.")
    examples: tuple[Url, ...] = Field(
        default=(), description="Pages on the topic, by which others are judged. Also started from."
    )
    from_posts: bool | None = Field(
        default=None,
        description="Whether to follow links in posts. By default, only if no page is named.",
    )
    pages_per_day: int = Field(default=240, gt=0, description="The most pages in any 24 hours.")
    delay: float = Field(
        default=1.0, ge=0, le=600, description="Seconds between two requests to one host."
    )
    retention_days: float | None = Field(
        default=None, gt=0, description="Delete pages this many days after they were fetched."
    )

    @property
    def named(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.examples, *self.urls)))

    @property
    def follows_posts(self) -> bool:
        return not self.named if self.from_posts is None else self.from_posts
