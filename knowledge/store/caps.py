"""The caps that topics name, as their policies were last stored."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from knowledge.budget import Limit, Unit
from knowledge.store.schema import topics, tracks


class Cap(NamedTuple):
    topic: str  # whose policy names it
    limit: Limit
    post_price: float


def named_in(topic: str, settings: Mapping[str, Any] | None) -> Cap | None:
    """`settings` are one source's part of the topic's policy."""
    if not settings or not settings.get("cap"):
        return None
    return Cap(topic, stored_limit(settings["cap"]), settings["post_price"])


def of_others(connection: Connection, source: str, besides: Collection[str]) -> list[Cap]:
    """The caps of the other topics that have not ended on the source."""
    live = select(tracks.c.topic).where(tracks.c.source == source, tracks.c.health != "ended")
    named = select(topics.c.topic, topics.c.policy["sources"][source]).order_by(topics.c.topic)
    others = named.where(topics.c.topic.in_(live), topics.c.topic.not_in(list(besides)))
    return [cap for row in connection.execute(others) if (cap := named_in(*row))]


def stored_limit(budget: Mapping[str, Any]) -> Limit:
    """As `Budget.limit`, without the time that it takes to load pydantic."""
    unit: Unit = "reads" if budget["dollars"] is None else "dollars"
    return Limit(budget[unit], unit, budget["per"])
