"""Which cap holds on a source, where topics name different ones.

The daemon takes the lowest among its policies. A command is given only some of those, or none, and
finds the rest in the store.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlalchemy import Connection, select

from console.desk import topics
from console.desk.topics import Topic
from knowledge.budget import Limit, Unit
from knowledge.store import ledger
from knowledge.store.schema import tracks

if TYPE_CHECKING:
    from knowledge.policies.policy import Policy
    from managed.sources.base import Source


class Cap(NamedTuple):
    topic: str  # whose policy names it
    limit: Limit
    post_price: float


def in_force(
    connection: Connection, policies: Sequence["Policy"], source: "Source", now: float
) -> Cap | None:
    """For a command that spends. The policies that it was given outrank their stored versions."""
    given = [Topic(one.topic, one.model_dump(mode="json"), paused=False) for one in policies]
    named = [cap for topic in given if (cap := of_topic(topic, source.name))]
    named += of_others(connection, source.name, {topic.name for topic in given})
    return tightest(connection, source.credential, named, now) if named else None


def of_topic(topic: Topic, source: str) -> Cap | None:
    cap = topic.settings_of(source).get("cap")
    return Cap(topic.name, stored_limit(cap), topic.post_price(source)) if cap else None


def of_others(connection: Connection, source: str, besides: Collection[str]) -> list[Cap]:
    """The caps of the other topics that have not ended on the source."""
    live = select(tracks.c.topic).where(tracks.c.source == source, tracks.c.health != "ended")
    names = set(connection.scalars(live)).difference(besides)
    found = (of_topic(topic, source) for topic in topics.every(connection) if topic.name in names)
    return list(filter(None, found))


def tightest(connection: Connection, credential: str, caps: Iterable[Cap], now: float) -> Cap:
    """The first that has the fewest posts left in it, since units and periods may differ."""

    def posts_left(cap: Cap) -> float:
        spent = ledger.spent_by_credential(connection, credential, cap.limit.period(now).start)
        if cap.limit.unit == "reads":
            return cap.limit.amount - spent.reads
        return (cap.limit.amount - spent.dollars) / cap.post_price if cap.post_price else math.inf

    return min(caps, key=lambda cap: (posts_left(cap), cap.limit.amount))


def stored_limit(budget: dict[str, Any]) -> Limit:
    """As `Budget.limit`, without the time that it takes to load pydantic."""
    unit: Unit = "reads" if budget["dollars"] is None else "dollars"
    return Limit(budget[unit], unit, budget["per"])
