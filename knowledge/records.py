"""Plain records that pass between the layers."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from knowledge.language.text import looks_like_repost


@dataclass(frozen=True, slots=True)
class Post:
    platform: str
    id: str
    created_at: float
    author_id: str  # empty when unknown
    text: str
    author_name: str | None = None
    language: str | None = None
    repost_of: str | None = None
    thread_id: str | None = None
    url: str | None = None
    links: tuple[str, ...] = ()  # expanded, where the platform shortens them in the text
    raw: bytes = b""  # the platform's own JSON for this post
    stands_alone: bool = False  # it is known that neither `text` nor `raw` copies another post

    @property
    def is_repost(self) -> bool:
        return self.repost_of is not None or looks_like_repost(self.text)


class Cost(NamedTuple):
    reads: int = 0
    dollars: float = 0.0


class Estimate(NamedTuple):
    """A figure with its 90% interval."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class Verdict:
    """What a topic holds of one stored post."""

    post: int  # the post's number in the store
    score: float
    relevant: bool
    quarantine: str | None = None  # why it looks like an attack
    weight: float | None = None  # how many matching posts it stands for; None where unknown


@dataclass(frozen=True, slots=True)
class Entry:
    """A decision for the journal. It may name posts by id, and never holds their text."""

    event: str
    reason: str
    subject: str = ""  # the clause or post that it is about
    details: dict[str, Any] = field(default_factory=dict)
