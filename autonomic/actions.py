"""What Plan hands to Execute. Every paid request is an action, and every action has a reason."""

from dataclasses import dataclass

from knowledge.query import Query
from knowledge.records import Entry
from knowledge.store.clauses import ClauseRecord
from knowledge.store.tracks import Memory
from knowledge.times import Span

PRICING, PROBE, CENSUS, POLL, BACKFILL = "pricing", "probe", "census", "poll", "backfill"


@dataclass(frozen=True, slots=True)
class Change:
    """Put a clause into a new state."""

    record: ClauseRecord
    entry: Entry | None = None


@dataclass(frozen=True, slots=True)
class Tally:
    """Ask for a query's volume by hour."""

    query: Query
    window: Span
    purpose: str
    reason: str


@dataclass(frozen=True, slots=True)
class Read:
    """Read a window, newest first, until it is done or `most` posts have come."""

    query: Query
    window: Span
    most: int
    purpose: str
    reason: str


@dataclass(frozen=True, slots=True)
class Gap:
    span: Span
    cause: str


Request = Tally | Read
Action = Change | Request | Gap | Entry


@dataclass(frozen=True, slots=True)
class Plan:
    actions: tuple[Action, ...]
    memory: Memory
    wait: float | None  # until the next cycle, should this one ask for nothing; None for never
    health: str
    summary: str
