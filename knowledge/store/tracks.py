"""A track is one topic on one source. This is what its loop keeps between cycles and restarts."""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, select

from knowledge.policies.policy import Policy
from knowledge.store import schema
from knowledge.store.clauses import Count
from knowledge.store.database import insert, upsert
from knowledge.times import Span

_MINE = (schema.tracks.c.topic == bindparam("of_topic")) & (
    schema.tracks.c.source == bindparam("of_source")
)
_ADD_QUALITY = upsert(schema.quality)
_UPDATE = schema.tracks.update().where(_MINE)


class Census(NamedTuple):
    """A count of the whole query, from which sampled posts get their weights."""

    clauses: tuple[str, ...]
    count: Count  # type: ignore[assignment]


@dataclass(frozen=True, slots=True)
class Memory:
    began_at: float
    accounted_until: float = 0  # every gap before this is on record
    is_short: bool = False  # of budget, in case that leaves a gap
    last_order: int = 0
    failures: int = 0  # in a row
    censuses: tuple[Census, ...] = ()
    barred: tuple[str, ...] = ()  # clauses that were rejected or rolled back
    refused: tuple[str, ...] = ()  # clauses that the source would not run
    pardoned: tuple[str, ...] = ()  # terms whose negation proved a mistake
    demand: tuple[float, float] = (0, 0)  # reads wanted to the period's end, and their yield
    sound_query: tuple[str, ...] = ()  # the last query under which quality held
    sound_precision: float = 0
    poor_since: float | None = None  # when precision fell under the policy's floor
    fell_back_at: float | None = None
    dormant: bool = False
    told: tuple[str, ...] = ()  # overlaps and rival stories that were pointed out

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Memory":
        found: dict[str, Any] = {
            key: tuple(v) if isinstance(v, list) else v for key, v in stored.items()
        }
        censuses = (Census(tuple(keys), Count.from_json(n)) for keys, n in stored["censuses"])
        found["censuses"] = tuple(censuses)
        return cls(**found)

    def to_json(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def begin(
    connection: Connection, policy: Policy, source: str, platform: str, credential: str, now: float
) -> Memory:
    """Register the topic and the track, or pick them up where they were."""
    topic = {"topic": policy.topic, "policy": policy.model_dump(mode="json")}
    connection.execute(
        upsert(schema.topics, "policy"), topic | {"paused": False, "created_at": now}
    )
    track = {"topic": policy.topic, "source": source, "platform": platform, "began_at": now}
    fresh = {"health": "ok", "summary": "starting", "memory": Memory(now).to_json()}
    first = insert(schema.tracks).on_conflict_do_nothing()
    connection.execute(first, {**track, **fresh, "credential": credential, "due_at": now})
    update(connection, policy.topic, source, credential=credential)
    names = {"of_topic": policy.topic, "of_source": source}
    return Memory.from_json(
        connection.scalars(select(schema.tracks.c.memory).where(_MINE), names).one()
    )


def update(connection: Connection, topic: str, source: str, /, **columns: Any) -> None:
    connection.execute(_UPDATE, {"of_topic": topic, "of_source": source, **columns})


def add_quality(
    connection: Connection, topic: str, source: str, at: float, figures: dict[str, Any]
) -> None:
    connection.execute(_ADD_QUALITY, {"topic": topic, "source": source, "at": at, **figures})


def add_gap(connection: Connection, topic: str, source: str, span: Span, cause: str) -> bool:
    """Record time that can no longer be read. Returns False where a known gap only grew."""
    gaps = schema.gaps
    mine = {"topic": topic, "source": source, "cause": cause}
    adjoining = gaps.update().filter_by(**mine, end=span.start).values(end=span.end)
    if connection.execute(adjoining).rowcount:
        return False
    connection.execute(gaps.insert(), {**mine, "start": span.start, "end": span.end})
    return True
