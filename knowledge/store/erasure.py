"""Removing what people wrote: posts that they deleted, and posts past a retention period.

An erased post keeps its id and date, so that it is never stored again, and nothing else.
"""

import re
import sqlite3
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import orjson
from sqlalchemy import Connection, Pool, Row, bindparam, event, select

from knowledge.language.text import REPOST_PREFIX
from knowledge.store.database import LOCK_WAIT_SECONDS, chunks, insert
from knowledge.store.schema import (
    MAY_BE_A_COPY,
    fetches,
    labels,
    posts,
    readings,
    topics,
    verdicts,
    watches,
)
from knowledge.times import DAY

_NEVER_SEEN = 0  # the date of a post known only from its delete notice
_BLANK: dict[str, Any] = {
    **dict.fromkeys(("author_name", "language", "repost_of", "thread_id", "url")),
    **{"text": "", "author_id": "", "links": [], "raw": b""},
}
_ID_KEYS = ("id", "id_str", "uri")
_ID_IN_JSON = re.compile(rb'"(?:id|id_str|uri)": ?"?([^",}]+)')
_TYPED_REPOST = re.compile(
    rf"{REPOST_PREFIX.pattern}:? (.*?)\s*(…|\.\.\.)?\s*$", REPOST_PREFIX.flags | re.DOTALL
)
_OPENING = 30  # characters; a copy cut shorter than this could be of anything
_LOG_WAIT = "milliseconds to wait for readers before emptying the write-ahead log"


def erase(connection: Connection, platform: str, ids: Iterable[str], now: float) -> int:
    """Erase deleted posts and their copies. Returns how many posts that was, reposts included.

    It reads every later post that may hold a copy, so give it a batch at a time. An id that the
    store has never met leaves no trace, since a firehose reports every deletion on its network.
    """
    mine = posts.c.platform == platform
    originals: list[Row[Any]] = []
    numbers: set[int] = set()
    for chunk in chunks(list(set(ids))):
        wanted = select(*posts.c["number", "id", "created_at", "author_name", "text", "deleted_at"])
        originals += connection.execute(wanted.where(mine, posts.c.id.in_(chunk)))
        reposts = select(posts.c.number).where(mine, posts.c.repost_of.in_(chunk))
        numbers.update(connection.scalars(reposts))
    if originals:
        numbers.update(row.number for row in originals if row.deleted_at is None)
        numbers.update(_clear_copies(connection, platform, originals))
    _blank(connection, list(numbers), now)
    return len(numbers)


def note_deleted(connection: Connection, platform: str, ids: Collection[str], now: float) -> None:
    """Keep out posts that are not stored yet: in files, a notice may come before its post."""
    blank = {**_BLANK, "platform": platform, "created_at": _NEVER_SEEN, "deleted_at": now}
    for chunk in chunks(list(ids)):
        rows = [{**blank, "id": id_} for id_ in chunk]
        connection.execute(insert(posts).on_conflict_do_nothing(), rows)


def noted(connection: Connection, platform: str) -> Sequence[str]:
    """The ids that `note_deleted` keeps out."""
    unseen = (posts.c.created_at == _NEVER_SEEN) & posts.c.deleted_at.is_not(None)
    return connection.scalars(select(posts.c.id).where(posts.c.platform == platform, unseen)).all()


def erased_among(connection: Connection, platform: str, ids: Collection[str]) -> list[str]:
    erased = select(posts.c.id).filter_by(platform=platform).where(posts.c.deleted_at.is_not(None))
    among = (erased.where(posts.c.id.in_(chunk)) for chunk in chunks(list(ids)))
    return [id_ for query in among for id_ in connection.scalars(query)]


def expire(connection: Connection, topic: str, retention_days: float, now: float) -> int:
    """Erase what a topic collected too long ago. Returns how many posts it lost.

    A post that another topic holds too is only taken from this one, and ends with its last holder.
    """
    other = verdicts.alias()
    is_shared = select(other).where(other.c.post == verdicts.c.post, other.c.topic != topic)
    others = connection.scalars(select(other.c.topic).distinct()).all()  # lets the key be used
    old = connection.execute(
        select(verdicts.c.post, is_shared.where(other.c.topic.in_(others)).exists())
        .join(posts, posts.c.number == verdicts.c.post)
        .where(verdicts.c.topic == topic, verdicts.c.fetched_at <= now - retention_days * DAY)
        .where(posts.c.deleted_at.is_(None))
    ).all()
    _blank(connection, [number for number, shared in old if not shared], now)
    for chunk in chunks([number for number, shared in old if shared]):
        for table in (verdicts, fetches, labels, readings, watches):
            connection.execute(
                table.delete().where(table.c.topic == topic, table.c.post.in_(chunk))
            )
    return len(old)


def erase_unheld(connection: Connection, numbers: Sequence[int], now: float) -> None:
    """Erase those of a batch of posts that no topic holds any longer."""
    holders = connection.scalars(select(topics.c.topic)).all()  # lets the key be used
    holding = verdicts.c.topic.in_(holders), verdicts.c.post.in_(numbers)
    held = connection.scalars(select(verdicts.c.post).where(*holding))
    _blank(connection, list(set(numbers).difference(held)), now)
    empty_the_log_later(connection)  # also for the pages that went in the same transaction


def empty_the_log_later(connection: Connection) -> None:
    connection.info[_LOG_WAIT] = 2_000


def _blank(connection: Connection, numbers: Sequence[int], now: float) -> None:
    for chunk in chunks(numbers):
        connection.execute(
            posts.update().where(posts.c.number.in_(chunk)), {**_BLANK, "deleted_at": now}
        )
        connection.execute(readings.delete().where(readings.c.post.in_(chunk)))
        empty_the_log_later(connection)


def _clear_copies(connection: Connection, platform: str, originals: list[Row[Any]]) -> list[int]:
    """Cut the originals out of the payloads that quote them. Returns their typed `RT @` copies."""
    ids = {row.id for row in originals}
    encoded = {id_.encode() for id_ in ids}
    by_opening: dict[str, list[Row[Any]]] = {}
    for row in originals:
        by_opening.setdefault(row.text[:_OPENING], []).append(row)
    later = select(*posts.c["number", "id", "text", "repost_of", "raw"]).where(
        MAY_BE_A_COPY,
        posts.c.platform == platform,
        posts.c.created_at >= min(row.created_at for row in originals),
        posts.c.deleted_at.is_(None),
    )
    copies, pruned = [], []
    for number, id_, text, repost_of, raw in connection.execute(
        later.execution_options(yield_per=500)
    ):
        typed = _TYPED_REPOST.match(text[:1000]) if repost_of is None else None
        if typed and any(_copies(typed, row) for row in by_opening.get(typed[2][:_OPENING], ())):
            copies.append(number)
        elif id_ not in ids and not encoded.isdisjoint(_ID_IN_JSON.findall(raw)):
            cleared = orjson.dumps(_without(orjson.loads(raw), ids))
            if cleared != raw:
                pruned.append({"stored": number, "raw": cleared})
    if pruned:
        connection.execute(posts.update().where(posts.c.number == bindparam("stored")), pruned)
        empty_the_log_later(connection)
    return copies


def _copies(typed: re.Match[str], original: Row[Any]) -> bool:
    handle, body = typed[1].lower(), typed[2]
    same_author = (original.author_name or handle).lower() == handle
    return bool(body and same_author and original.text.startswith(body))


def _without(value: Any, ids: set[str]) -> Any:
    if isinstance(value, list):
        return [_without(item, ids) for item in value]
    if not isinstance(value, dict):
        return value
    if any(str(value.get(key)) in ids for key in _ID_KEYS):
        return {key: value[key] for key in (*_ID_KEYS, "type") if key in value}
    return {key: _without(item, ids) for key, item in value.items()}


@event.listens_for(Pool, "checkin")
def _empty_the_log(connection: Any, record: Any) -> None:
    """SQLite's log still holds the old pages, and can be emptied only after the transaction.

    A long reader, such as an export, can prevent it. Then each later use tries again.
    """
    if isinstance(connection, sqlite3.Connection) and _LOG_WAIT in record.info:
        connection.execute(f"PRAGMA busy_timeout = {record.info.pop(_LOG_WAIT)}")
        busy, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        connection.execute(f"PRAGMA busy_timeout = {LOCK_WAIT_SECONDS * 1000}")
        if busy:
            record.info[_LOG_WAIT] = 0
