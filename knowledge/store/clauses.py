"""What a track knows of each clause that it has tried, and the versions of its query."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, bindparam, func, select

from knowledge.query import Clause
from knowledge.store.database import upsert
from knowledge.store.schema import clauses, query_versions
from knowledge.times import HOUR, Span, Spans, union

State = Literal["candidate", "suggested", "active", "retired"]
SEED, PIN, TRAFFIC = "seed", "pin", "traffic"  # origins that the loop treats apart
MOST_HOURS = 60 * 24
_SAVE = upsert(clauses)
_ADVANCE = clauses.update().where(
    *(clauses.c[name] == bindparam(f"of_{name}") for name in ("topic", "source", "key"))
)


class Count(NamedTuple):
    """A query's volume in each hour that the window touches."""

    window: Span
    volumes: tuple[int, ...]

    @classmethod
    def of(cls, window: Span, by_hour: dict[int, int]) -> "Count":
        hours = range(int(window.start // HOUR), int((window.end - 1) // HOUR) + 1)
        return cls(window, tuple(by_hour.get(hour, 0) for hour in hours))

    def after(self, earlier: "Count | None") -> "Count":
        """This count, reaching back through an earlier one of the same query that it meets."""
        if not earlier or not earlier.window.start < self.window.start < earlier.window.end - HOUR:
            return self
        # This count's first hour may be cut short, and the earlier one has it whole.
        kept = int(self.window.start // HOUR - earlier.window.start // HOUR) + 1
        volumes = (*earlier.volumes[:kept], *self.volumes[1:])
        dropped = max(len(volumes) - MOST_HOURS, 0)
        start = (earlier.window.start // HOUR + dropped) * HOUR if dropped else earlier.window.start
        return Count(Span(start, self.window.end), volumes[dropped:])

    @classmethod
    def from_json(cls, stored: Any) -> "Count":
        return cls(Span(*stored[0]), tuple(stored[1]))


@dataclass(frozen=True, slots=True)
class ClauseRecord:
    clause: Clause
    origin: str
    proposed_at: float
    state: State = "candidate"
    adopted_at: float | None = None
    retired_at: float | None = None
    covered: Spans = ()
    counted: Count | None = None
    held: int = 0
    precision: float | None = None

    @property
    def key(self) -> str:
        return self.clause.key

    @property
    def is_active(self) -> bool:
        return self.state == "active"

    @property
    def is_fixed(self) -> bool:
        """Whether the user chose it, so that only the user can retire it."""
        return self.is_active and self.origin in (SEED, PIN)

    def restated(self, clause: Clause, since: float = 0) -> "ClauseRecord":
        """With other negations. What a dropped one has kept out `since` then is yet to be read."""
        if set(self.clause.without) <= set(clause.without):
            return replace(self, clause=clause)
        covered = union(Span(span.start, min(span.end, since)) for span in self.covered)
        return replace(self, clause=clause, covered=covered)


def load(connection: Connection, topic: str, source: str) -> dict[str, ClauseRecord]:
    mine = select(clauses).where(clauses.c.topic == topic, clauses.c.source == source)
    return {
        row.key: ClauseRecord(
            Clause.parse(row.clause),
            row.origin,
            row.proposed_at,
            row.state,
            row.adopted_at,
            row.retired_at,
            tuple(Span(*span) for span in row.covered),
            Count.from_json(row.counted) if row.counted else None,
            row.held,
            row.precision,
        )
        for row in connection.execute(mine.order_by(clauses.c.proposed_at, clauses.c.key))
    }


def save(connection: Connection, topic: str, source: str, records: Iterable[ClauseRecord]) -> None:
    rows = [
        {name: getattr(record, name) for name in ClauseRecord.__slots__}
        | {"topic": topic, "source": source, "key": record.key, "clause": str(record.clause)}
        for record in records
    ]
    if rows:
        connection.execute(_SAVE, rows)


def advance(
    connection: Connection, topic: str, source: str, records: Iterable[ClauseRecord]
) -> None:
    """Save only the cursors."""
    track = {"of_topic": topic, "of_source": source}
    connection.execute(
        _ADVANCE, [{**track, "of_key": r.key, "covered": r.covered} for r in records]
    )


def add_version(
    connection: Connection, topic: str, source: str, at: float, query: Sequence[str], reason: str
) -> int:
    """Record the query as it now stands. Versions are numbered across a topic's sources."""
    latest = select(func.max(query_versions.c.version)).where(query_versions.c.topic == topic)
    version = (connection.scalar(latest) or 0) + 1
    row = {"version": version, "at": at, "clauses": list(query), "reason": reason}
    connection.execute(query_versions.insert(), {"topic": topic, "source": source, **row})
    return version
