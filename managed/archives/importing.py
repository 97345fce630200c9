"""Adding a user's own collection to a topic. Importing a file again changes nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any

import orjson
from sqlalchemy import Connection, literal, select

from knowledge.plurals import counted
from knowledge.query import Searchable
from knowledge.records import Entry, Post
from knowledge.store import erasure, journal, schema
from knowledge.store.database import Database, insert
from knowledge.store.postgres import batches
from knowledge.store.posts import POST_FIELDS, storable
from knowledge.store.schema import posts
from knowledge.times import MINUTE
from managed.archives import read_posts, rows
from managed.archives.files import OnBadLine

SOURCE = "import"
# Short transactions let a running daemon write in between.
_BATCH_POSTS, _BATCH_BYTES = 5_000, 20_000_000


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
                if kept := storable(connection, batch):
                    tally += _add(connection, topic, kept, now)
    finally:  # the notices so far hold, even if the rest of the file is refused
        with database.write() as connection:
            for platform in platforms | deleted.keys():
                tally["notices"] += len(deleted[platform])
                erasure.note_deleted(connection, platform, deleted[platform], now)
                ids = [*deleted[platform], *erasure.noted(connection, platform)]
                tally["erased"] += erasure.erase(connection, platform, ids, now)
            if tally["added"] or tally["erased"]:
                added = counted(tally["added"], "post")
                reason = f"added {added} from a file, erased {tally['erased']:,}"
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


def _add(connection: Connection, topic: str, batch: Sequence[Post], now: float) -> Counter[str]:
    policy: dict[str, Any] = {"topic": topic, "seeds": []}
    row = {"topic": topic, "policy": policy, "paused": False, "created_at": now}
    connection.execute(insert(schema.topics).on_conflict_do_nothing(), row)
    stored = select(schema.topics.c.policy).where(schema.topics.c.topic == topic)
    seeds = connection.execute(stored).scalar_one().get("seeds")

    distinct = _told_apart(connection, batch) if batch[0].platform == rows.PLATFORM else batch
    _save(connection, distinct)
    seeded = [post.id for post in distinct if seeds and any(map(Searchable(post).has, seeds))]
    shared = {"topic": topic, "source": SOURCE, "fetched_at": now, "clause": "", "relevant": True}
    held = select(
        posts.c.number, posts.c.created_at, posts.c.id.in_(seeded), *map(literal, shared.values())
    ).where(
        posts.c.platform == batch[0].platform,
        posts.c.id.in_([post.id for post in distinct]),
        posts.c.deleted_at.is_(None),
    )
    holding = insert(schema.verdicts).from_select(["post", "created_at", "by_seed", *shared], held)
    return Counter(
        read=len(batch),
        added=connection.execute(holding.on_conflict_do_nothing()).rowcount,
        renamed=sum(one is not other for one, other in zip(batch, distinct, strict=True)),
    )


def _save(connection: Connection, batch: Sequence[Post]) -> None:
    """Store the new posts, through the driver: SQLAlchemy's work on each row doubles the time."""
    saving = insert(posts).on_conflict_do_nothing().compile(connection, column_keys=POST_FIELDS)
    names = saving.positiontup or POST_FIELDS
    values_of, links = attrgetter(*names), names.index("links")
    values = [
        (*row[:links], orjson.dumps(row[links]).decode(), *row[links + 1 :])
        for row in map(values_of, batch)
    ]
    if connection.dialect.name == "postgresql":
        batches.add_new(connection, posts, names, values)
    else:
        connection.exec_driver_sql(str(saving), values)


def _told_apart(connection: Connection, batch: Sequence[Post]) -> list[Post]:
    """Extend the id of a post whose own is taken: two plain files may both count from 1."""
    stored = select(posts.c.id, posts.c.created_at, posts.c.text).where(
        posts.c.platform == rows.PLATFORM, posts.c.id.in_([post.id for post in batch])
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
