"""Posts in the store, each kept once, and what each topic holds of them."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, Table, bindparam, select

from knowledge.records import Post, Verdict
from knowledge.store.database import insert
from knowledge.store.postgres import batches
from knowledge.store.schema import LONGEST_KEY, fetches, posts, verdicts

POST_FIELDS = [field.name for field in fields(Post)]
NEWEST_FIRST = (verdicts.c.created_at.desc(), verdicts.c.post.desc())
_KNOWN = select(posts.c.id, posts.c.number, posts.c.paid_day, posts.c.deleted_at).where(
    posts.c.platform == bindparam("platform"), posts.c.id.in_(bindparam("ids", expanding=True))
)
_PAY = posts.update().where(posts.c.number == bindparam("stored"))
_ADD_NEW = {table: insert(table).on_conflict_do_nothing() for table in (verdicts, fetches)}
_JUDGE = verdicts.update().where(
    verdicts.c.topic == bindparam("of_topic"), verdicts.c.post == bindparam("of_post")
)


class Saved(NamedTuple):
    numbers: dict[str, int]  # by post id; without those that were deleted
    repeats: int  # how many had been paid for on the same day


class Catch(NamedTuple):
    """A stored post as a topic came by it."""

    number: int
    post: Post
    clauses: Sequence[str]
    by_seed: bool


def storable(connection: Connection, batch: Sequence[Post]) -> Sequence[Post]:
    """No network gives such long ids, but a rogue server's post must not block its whole page."""
    if connection.dialect.name == "sqlite":
        return batch
    kept = [
        post
        for post in batch
        if max(len(post.id.encode()), len((post.repost_of or "").encode())) <= LONGEST_KEY
    ]
    if skipped := len(batch) - len(kept):
        from structlog import get_logger  # `status` loads this module, and must start at once

        get_logger().warning(
            "posts skipped", posts=skipped, reason=f"an id is over {LONGEST_KEY:,} bytes"
        )
    return kept


def save(connection: Connection, batch: Sequence[Post], paid_day: int | None = None) -> Saved:
    """Store those posts of one platform that are new. A batch holds up to some thousands."""
    by_id = {post.id: post for post in storable(connection, batch)}
    if not by_id:
        return Saved({}, 0)
    wanted = {"platform": batch[0].platform, "ids": list(by_id)}
    known = connection.execute(_KNOWN, wanted).all()
    unpaid = [row for row in known if paid_day is not None and row.paid_day != paid_day]
    if unpaid:
        connection.execute(_PAY, [{"stored": row.number, "paid_day": paid_day} for row in unpaid])
    repeats = len(known) - len(unpaid)
    if new := sorted(by_id.keys() - {row.id for row in known}):
        rows = [{name: getattr(by_id[id_], name) for name in POST_FIELDS} for id_ in new]
        connection.execute(posts.insert(), [{**row, "paid_day": paid_day} for row in rows])
        known = connection.execute(_KNOWN, wanted).all()
    return Saved({row.id: row.number for row in known if row.deleted_at is None}, repeats)


def hold(
    connection: Connection, topic: str, source: str, now: float, catches: Sequence[Catch]
) -> None:
    """Give posts to a topic, unjudged. One that it holds already only gains the clauses."""
    if not catches:
        return
    shared = {"topic": topic, "source": source, "fetched_at": now, "relevant": False}
    rows = [
        {
            **shared,
            "post": catch.number,
            "created_at": catch.post.created_at,
            "clause": catch.clauses[0] if catch.clauses else "",
            "by_seed": catch.by_seed,
        }
        for catch in catches
    ]
    _add_new(connection, verdicts, rows)
    links = [
        {"topic": topic, "post": catch.number, "clause": clause}
        for catch in catches
        for clause in catch.clauses
    ]
    if links:
        _add_new(connection, fetches, links)


def _add_new(connection: Connection, table: Table, rows: Sequence[dict[str, Any]]) -> None:
    if batches.is_worthwhile(connection, rows):
        batches.add_new(connection, table, list(rows[0]), (list(row.values()) for row in rows))
    else:
        connection.execute(_ADD_NEW[table], rows)


def judge(connection: Connection, topic: str, changed: Iterable[Verdict]) -> None:
    rows = [
        {
            "of_topic": topic,
            "of_post": verdict.post,
            "score": verdict.score,
            "relevant": verdict.relevant,
            "quarantine": verdict.quarantine,
            "weight": verdict.weight,
        }
        for verdict in changed
    ]
    if batches.is_worthwhile(connection, rows):
        named = [{name.removeprefix("of_"): value for name, value in row.items()} for row in rows]
        batches.change(connection, verdicts, named)
    elif rows:
        connection.execute(_JUDGE, rows)


def post_from(row: Row[*tuple[Any, ...]]) -> Post:
    """The post in a row that has the columns of `posts`; `raw` may be left out."""
    found = {name: row._mapping[name] for name in POST_FIELDS if name in row._mapping}
    return Post(**{**found, "links": tuple(row.links)})
