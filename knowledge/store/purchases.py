"""What each topic has bought from a paid source, so that no other topic pays for it again."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, select

from knowledge import times
from knowledge.query import Clause, Query, Searchable
from knowledge.records import Post
from knowledge.store.database import upsert
from knowledge.store.posts import post_from
from knowledge.store.schema import fetches, posts, purchases, topics, verdicts
from knowledge.times import DAY, Span

MOST_SPANS = 200  # the newest; a sample leaves one for each page
POSTS_AT_A_TIME = 2_000


class Offer(NamedTuple):
    topic: str
    span: Span


def note(
    connection: Connection, topic: str, source: str, clause: Clause, query: Query, span: Span
) -> None:
    """Record that the topic holds all of the clause in the span, under the query's filters."""
    mine = {"source": source, "key": clause.key, "topic": topic}
    row = connection.execute(select(purchases).filter_by(**mine)).first()
    earlier = row.covered if row and _includes(row, clause, query) else ()
    covered = times.union([*(Span(*part) for part in earlier), span])[-MOST_SPANS:]
    filters = {"without": clause.without, "languages": query.languages, "reposts": query.reposts}
    connection.execute(upsert(purchases), {**mine, **filters, "covered": covered})


def offers(
    connection: Connection, topic: str, source: str, clause: Clause, query: Query, now: float
) -> list[Offer]:
    """The spans in which another topic holds all of the clause, under the query's filters."""
    others = select(purchases, topics.c.policy).join(topics, topics.c.topic == purchases.c.topic)
    others = others.where(
        purchases.c.source == source, purchases.c.key == clause.key, purchases.c.topic != topic
    )
    found = []
    for row in connection.execute(others):
        if _includes(row, clause, query):
            retention = row.policy.get("retention_days")
            kept_from = (now - retention * DAY) // 1 + 1 if retention else 0
            found += [Offer(row.topic, Span(max(a, kept_from), b)) for a, b in row.covered]
    return found


def collect(
    connection: Connection, offer: Offer, platform: str, clause: Clause, query: Query
) -> tuple[dict[int, Post], Span]:
    """The matches, by number, in the newest part of the offer; and that part."""
    start, end = offer.span
    held = (verdicts.c.topic == offer.topic) & (verdicts.c.created_at < end)
    newest = select(verdicts.c.created_at).where(held).order_by(verdicts.c.created_at.desc())
    start = max(start, (connection.scalar(newest.offset(POSTS_AT_A_TIME).limit(1)) or 0) // 1)
    # The network may have matched by what is not stored, such as the author's name.
    was_found = select(fetches).filter_by(
        topic=offer.topic, post=verdicts.c.post, clause=clause.key
    )
    columns = [column for column in posts.c if column.name != "raw"]
    rows = (
        select(*columns, was_found.exists().label("was_found"))
        .join_from(verdicts, posts, posts.c.number == verdicts.c.post)
        .where(held, verdicts.c.created_at >= start)
        .where(posts.c.platform == platform, posts.c.deleted_at.is_(None))
    )
    matches = {}
    for row in connection.execute(rows):
        post = Searchable(post_from(row))
        has_terms = row.was_found or all(map(post.has, clause.terms))
        if has_terms and not any(map(post.has, clause.without)) and query.admits(post.post):
            matches[row.number] = post.post
    return matches, Span(start, end)


def _includes(bought: Row[Any], clause: Clause, query: Query) -> bool:
    """Whether what was bought leaves out nothing that is now wanted."""
    languages = set(bought.languages)
    return (
        set(bought.without) <= set(clause.without)
        and (not languages or set() < set(query.languages) <= languages)
        and (bought.reposts or not query.reposts)
    )
