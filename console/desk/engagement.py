"""What a topic watches, and the series of each post's comments, reposts and likes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, select

from console.desk.topics import Topic
from console.desk.wording import Moment
from knowledge.pseudonyms import Pseudonyms
from knowledge.store.schema import posts, readings, watches
from knowledge.store.watches import (
    ACCOUNT,
    ENDED,
    NAMED,
    PASSED,
    WITH_POSTS,
    Reading,
    Watched,
    series,
)
from knowledge.times import iso

FIGURES = ("comments", "reposts", "likes")
FIELDS = ("platform", "id", "posted_at", "at", *FIGURES)


@dataclass(frozen=True, slots=True)
class Watching:
    platform: str
    kind: str
    name: str
    post: int | None  # its number in the store; for an account, None
    posted_at: Moment | None
    origin: str
    state: str
    note: str
    began_at: Moment
    due_at: Moment | None
    polls: int
    figures: dict[str, int]  # at the last poll


def watched(
    connection: Connection, topic: Topic, *conditions: Any, most: int | None = None, skip: int = 0
) -> list[Watching]:
    """Those that go on come first, then the latest."""
    kept = (watches.c.topic == topic.name, watches.c.state != PASSED, posts.c.deleted_at.is_(None))
    order = (watches.c.state == ENDED, watches.c.began_at.desc(), watches.c.subject)
    rows = connection.execute(
        WITH_POSTS.where(*kept, *conditions).order_by(*order).limit(most).offset(skip)
    )
    return [_watching(connection, topic, row) for row in rows.all()]


def records(
    connection: Connection, topic: str, pseudonyms: Pseudonyms | None = None
) -> Iterator[dict[str, Any]]:
    """One dict of `FIELDS` for each reading, post by post."""
    taken = (
        select(*posts.c["platform", "id", "created_at"], *readings.c[("at", *FIGURES)])
        .join_from(readings, posts, posts.c.number == readings.c.post)
        .where(readings.c.topic == topic)
        .order_by(readings.c.post, readings.c.at)
        .execution_options(yield_per=500)
    )
    for platform, id_, posted_at, at, *figures in connection.execute(taken):
        shown = pseudonyms.post_id(id_) if pseudonyms else id_
        yield dict(zip(FIELDS, (platform, shown, iso(posted_at), iso(at), *figures), strict=True))


def _watching(connection: Connection, topic: Topic, row: Watched) -> Watching:
    post = None if row.kind == ACCOUNT else row.post
    taken: list[Reading] = series(connection, topic.name, post) if post else []
    is_author = row.kind == ACCOUNT and row.origin != NAMED
    is_off = row.state != ENDED and not topic.policy.get("watch")
    return Watching(
        platform=row.platform,
        kind=row.kind,
        name=(row.author_name or row.author_id) if is_author else row.subject,
        post=post,
        posted_at=Moment.of(row.created_at if post else None),
        origin=row.origin,
        state=ENDED if is_off else row.state,
        note="the policy no longer has `watch`" if is_off else row.note,
        began_at=Moment(row.began_at),
        due_at=Moment.of(None if is_off else row.due_at),
        polls=len(taken),
        figures=dict(zip(FIGURES, taken[-1].figures, strict=True)) if taken else {},
    )
