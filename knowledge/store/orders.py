"""What the operator has said of a topic, as a track needs it."""

from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from knowledge.policies.policy import Policy
from knowledge.query import Clause
from knowledge.store import schema

_ORDERS = (
    select(schema.orders)
    .where(schema.orders.c.topic == bindparam("topic"))
    .order_by(schema.orders.c.number)
)
_PAUSED = select(schema.topics.c.paused).where(schema.topics.c.topic == bindparam("topic"))
_LABELS = select(schema.labels).where(schema.labels.c.topic == bindparam("topic"))


class Label(NamedTuple):
    relevant: bool
    random: bool


class Order(NamedTuple):
    number: int
    kind: str
    subject: str
    clauses: tuple[str, ...] | None = None  # for a rollback on this source, that version's query


class Standing(NamedTuple):
    pinned: tuple[str, ...]
    banned: frozenset[str]
    paused: bool
    pending: tuple[Order, ...]


def standing(connection: Connection, policy: Policy, source: str, done: int) -> Standing:
    """The policy's pins and bans as later orders amend them, and the orders after `done`."""
    pinned = {Clause.parse(clause).key: clause for clause in policy.pinned}
    banned = set(policy.banned)
    pending = []
    for row in connection.execute(_ORDERS, {"topic": policy.topic}).all():
        if row.kind == "pin":
            pinned[Clause.parse(row.subject).key] = row.subject
        elif row.kind == "unpin":
            pinned.pop(Clause.parse(row.subject).key, None)
        elif row.kind == "ban":
            banned.add(row.subject)
        elif row.kind == "unban":
            banned.discard(row.subject)
        elif row.number > done:
            query = None
            if row.kind == "rollback":
                query = _version(connection, policy.topic, source, int(row.subject))
            pending.append(Order(row.number, row.kind, row.subject, query))
    paused = is_paused(connection, policy.topic)
    return Standing(tuple(pinned.values()), frozenset(banned), paused, tuple(pending))


def is_paused(connection: Connection, topic: str) -> bool:
    return bool(connection.scalar(_PAUSED, {"topic": topic}))


def labels(connection: Connection, topic: str) -> dict[int, Label]:
    rows = connection.execute(_LABELS, {"topic": topic})
    return {row.post: Label(row.relevant, row.random) for row in rows}


def _version(
    connection: Connection, topic: str, source: str, number: int
) -> tuple[str, ...] | None:
    versions = schema.query_versions.c
    wanted = (versions.topic == topic, versions.source == source, versions.version == number)
    query = connection.scalar(select(versions.clauses).where(*wanted))
    return None if query is None else tuple(query)
