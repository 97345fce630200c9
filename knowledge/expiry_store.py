"""What rules for outdated information leave in the store: reports, archives and removals.

An archive is a topic that no source feeds. So a post in it is still stored once, whole, and
within the reach of erasure and export.
"""

from collections.abc import Sequence

from sqlalchemy import Boolean, Column, Connection, Double, Index, Integer, Table, Text, select

from knowledge.database import insert
from knowledge.errors import InputError
from knowledge.schema import Serial, key, metadata, required, topics

outdated_runs = Table(
    "outdated_runs",
    metadata,
    key("number", Serial),
    required("topic"),
    required("rule"),  # its key
    required("label"),
    required("at", Double),
    required("action"),
    Column("archive", Text),
    required("dry_run", Boolean),
    required("complete", Boolean),
    required("outdated", Integer),
    required("actual", Integer),
    required("nodate", Integer),
    required("found", Integer),  # the outdated items that no earlier run of the rule dealt with
    Index("outdated_runs_by_rule", "topic", "rule"),
)

outdated_items = Table(
    "outdated_items",
    metadata,
    key("run", Integer),
    key("item"),  # a page's address, or a post's number
    required("section"),  # posts or pages
    required("field"),  # the one that made it outdated
    Column("last_day", Text),
    Index("outdated_items_by_item", "item"),
)

# What was moved or deleted. Triggers keep these out of `verdicts` and `pages`, whoever writes.
removed_items = Table("removed_items", metadata, key("topic"), key("item"))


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
