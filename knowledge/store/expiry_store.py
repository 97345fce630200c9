"""The archives into which rules for outdated information copy or move a topic's items.

An archive is a topic that no source feeds. So a post in it is still stored once, whole, and
within the reach of erasure and export.
"""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from knowledge.errors import InputError
from knowledge.store.database import insert
from knowledge.store.schema import topics


def open_archive(connection: Connection, topic: str, archive: str, now: float) -> None:
    """Make the archive, unless it is there."""
    policy = {"topic": archive, "seeds": [], "archive_of": topic}
    row = {"topic": archive, "policy": policy, "paused": False, "created_at": now}
    connection.execute(insert(topics).on_conflict_do_nothing(), row)
    if archive not in archives_of(connection, topic):
        raise InputError(
            f"{archive!r} is already a topic, or another topic's archive: "
            "give the rule another `archive`"
        )


def archives_of(connection: Connection, topic: str) -> Sequence[str]:
    # Not by an operator on JSON: PostgreSQL's fail on any policy that holds a NUL.
    rows = connection.execute(select(topics.c.topic, topics.c.policy).order_by(topics.c.topic))
    return [name for name, policy in rows if policy.get("archive_of") == topic]
