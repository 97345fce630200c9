"""Copying, moving and deleting a topic's items. Only the store changes."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, func, literal, select

from knowledge import times
from knowledge.policies.expiry import Rule
from knowledge.store.database import insert
from knowledge.store.erasure import erase_unheld
from knowledge.store.expiry_store import open_archive
from knowledge.store.schema import (
    fetches,
    labels,
    pages,
    purchases,
    readings,
    removed_items,
    verdicts,
    visits,
    watches,
)
from knowledge.times import Span


def act(
    connection: Connection, topic: str, rule: Rule, section: str, items: Sequence[str], now: float
) -> None:
    """In the caller's transaction, so that an item is never gone without being in the archive."""
    if rule.dry_run or rule.action == "notify" or not items:
        return
    numbers = [int(item) for item in items] if section == "posts" else []
    rows = _rows_of_posts(numbers) if numbers else {pages: pages.c.url.in_(items)}
    if rule.action in ("copy", "move"):
        archive = rule.archive_of(topic)
        open_archive(connection, topic, archive, now)
        for table, wanted in rows.items():
            _copy(connection, table, wanted, topic, archive)
        if numbers:
            ended = {"state": "ended", "note": "it is in the archive", "due_at": None}
            connection.execute(
                watches.update().filter_by(topic=archive).where(rows[watches]), ended
            )
        else:  # a page's links are with its visit, which the crawl keeps too
            _copy(connection, visits, visits.c.page.in_(items), topic, archive)
    if rule.action in ("move", "delete"):
        if numbers:
            _stop_lending(connection, topic, numbers)
        for table, wanted in rows.items():
            connection.execute(table.delete().where(table.c.topic == topic, wanted))
        gone = [{"topic": topic, "item": item} for item in items]
        connection.execute(insert(removed_items).on_conflict_do_nothing(), gone)
        erase_unheld(connection, numbers, now)


def _rows_of_posts(numbers: Sequence[int]) -> dict[Table, ColumnElement[bool]]:
    """All that a topic holds of some posts. A watch on an author only points at a post."""
    own: dict[Table, ColumnElement[bool]] = {
        table: table.c.post.in_(numbers) for table in (verdicts, fetches, labels, readings)
    }
    return own | {watches: watches.c.post.in_(numbers) & (watches.c.kind == "post")}


def _copy(
    connection: Connection, table: Table, wanted: ColumnElement[bool], topic: str, archive: str
) -> None:
    columns: list[Any] = [literal(archive) if c.name == "topic" else c for c in table.c]
    rows = select(*columns).where(table.c.topic == topic, wanted)
    copying = insert(table).from_select(table.c.keys(), rows)
    # An earlier copy may be of an older version.
    newer = {c.name: copying.excluded[c.name] for c in table.c if not c.primary_key}
    connection.execute(
        copying.on_conflict_do_update(index_elements=list(table.primary_key), set_=newer)
        if newer
        else copying.on_conflict_do_nothing()
    )


def _stop_lending(connection: Connection, topic: str, numbers: Sequence[int]) -> None:
    """Other topics take what this one bought as complete, which for that time it no longer is."""
    extent = select(func.min(verdicts.c.created_at), func.max(verdicts.c.created_at))
    first, last = connection.execute(
        extent.where(verdicts.c.topic == topic, verdicts.c.post.in_(numbers))
    ).one()
    if first is None:
        return
    holed = (Span(first // 1, last // 1 + 1),)
    for row in connection.execute(select(purchases).filter_by(topic=topic)).all():
        whole = [part for span in row.covered for part in times.without(Span(*span), holed)]
        mine = purchases.update().filter_by(topic=topic, source=row.source, key=row.key)
        connection.execute(mine, {"covered": whole})
