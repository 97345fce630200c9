"""Adding a user's own collection to a topic. Importing a file again changes nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, select

from knowledge import erasure, journal, posts, schema
from knowledge.database import Database, insert
from knowledge.query import Searchable
from knowledge.records import Entry, Post
from knowledge.times import MINUTE
from managed.archives import read_posts, rows
from managed.archives.files import OnBadLine

SOURCE = "import"
# Short transactions let a running daemon write in between.
_BATCH_POSTS, _BATCH_BYTES = 5_000, 20_000_000
_HOLD = insert(schema.verdicts).on_conflict_do_nothing()


def import_file(
    database: Database, topic: str, path: Path, now: float, on_bad_line: OnBadLine
) -> Counter[str]:
    """Counts the posts `read`, `added`, `renamed` and `erased`, and the delete `notices`."""
    tally = Counter[str]()
    deleted: dict[str, set[str]] = defaultdict(set)
    platforms = set()
    found = read_posts(path, on_bad_line, on_deleted=lambda where, id_: deleted[where].add(id_))
    try:
        for batch in _batches(found):
            platforms.add(batch[0].platform)
            with database.write() as connection:
                tally += _add(connection, topic, batch, now)
    finally:  # the notices so far hold, even if the rest of the file is refused
        with database.write() as connection:
            for platform in platforms | deleted.keys():
                tally["notices"] += len(deleted[platform])
                erasure.note_deleted(connection, platform, deleted[platform], now)
                ids = [*deleted[platform], *erasure.noted(connection, platform)]
                tally["erased"] += erasure.erase(connection, platform, ids, now)
            if tally["added"] or tally["erased"]:
                reason = f"added {tally['added']:,} posts from a file, erased {tally['erased']:,}"
                journal.record(connection, topic, SOURCE, now, [Entry("imported", reason)])
    return tally


def _batches(found: Iterable[Post]) -> Iterator[list[Post]]:
    """Lists of one platform's posts."""
    waiting: dict[str, list[Post]] = defaultdict(list)
    sizes = Counter[str]()
    for post in found:
        waiting[post.platform].append(post)
        sizes[post.platform] += len(post.raw)
        if len(waiting[post.platform]) == _BATCH_POSTS or sizes[post.platform] > _BATCH_BYTES:
            del sizes[post.platform]
            yield waiting.pop(post.platform)
    yield from waiting.values()


def _add(connection: Connection, topic: str, batch: list[Post], now: float) -> Counter[str]:
    policy: dict[str, Any] = {"topic": topic, "seeds": []}
    row = {"topic": topic, "policy": policy, "paused": False, "created_at": now}
    connection.execute(insert(schema.topics).on_conflict_do_nothing(), row)
    stored = select(schema.topics.c.policy).where(schema.topics.c.topic == topic)
    seeds = connection.execute(stored).scalar_one().get("seeds")

    distinct = _told_apart(connection, batch) if batch[0].platform == rows.PLATFORM else batch
    numbers = posts.save(connection, distinct).numbers
    shared = {"topic": topic, "source": SOURCE, "fetched_at": now, "clause": "", "relevant": True}
    held = [
        {
            **shared,
            "post": numbers[post.id],
            "created_at": post.created_at,
            "by_seed": bool(seeds) and any(map(Searchable(post).has, seeds)),
        }
        for post in distinct
        if post.id in numbers
    ]
    return Counter(
        read=len(batch),
        added=connection.execute(_HOLD, held).rowcount if held else 0,
        renamed=sum(one is not other for one, other in zip(batch, distinct, strict=True)),
    )


def _told_apart(connection: Connection, batch: list[Post]) -> list[Post]:
    """Extend the id of a post whose own is taken: two plain files may both count from 1."""
    table = schema.posts
    stored = select(table.c.id, table.c.created_at, table.c.text).where(
        table.c.platform == rows.PLATFORM, table.c.id.in_([post.id for post in batch])
    )
    taken = {id_: (moment, text) for id_, moment, text in connection.execute(stored)}
    distinct = []
    for post in batch:
        moment, text = taken.setdefault(post.id, (post.created_at, post.text))
        # An erased post has no text left to compare, and spreadsheets drop seconds.
        if abs(moment - post.created_at) < MINUTE and text in ("", post.text):
            distinct.append(post)
        else:
            suffix = rows.derived_id(post.created_at, post.author_id, post.text)[:8]
            distinct.append(replace(post, id=f"{post.id}~{suffix}"))
    return distinct
