"""The topics in a store, and what the operator has said of each."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, select

from knowledge.errors import InputError
from knowledge.store import schema


@dataclass(frozen=True, slots=True)
class Topic:
    name: str
    policy: dict[str, Any]  # as last run; an imported topic's has only a name and no seeds
    paused: bool

    @property
    def seeds(self) -> list[str]:
        return list(self.policy.get("seeds", ()))

    def settings_of(self, source: str) -> dict[str, Any]:
        return self.policy.get("sources", {}).get(source) or {}

    def post_price(self, source: str) -> float:
        return float(self.settings_of(source).get("post_price", 0))


def every(connection: Connection) -> list[Topic]:
    rows = connection.execute(select(schema.topics).order_by(schema.topics.c.topic))
    return [Topic(row.topic, row.policy, row.paused) for row in rows]


def find(connection: Connection, name: str | None) -> Topic:
    """The topic of that name, or with no name the only one."""
    known = every(connection)
    if not known:
        raise InputError("the store holds no topic yet: start one with `topictrack run`")
    matching = [topic for topic in known if name in (None, topic.name)]
    if len(matching) == 1:
        return matching[0]
    names = ", ".join(topic.name for topic in known)
    if name is None:
        raise InputError(f"give --topic, with one that the store holds: {names}")
    raise InputError(f"no topic is called {name!r}: the store holds {names}")
