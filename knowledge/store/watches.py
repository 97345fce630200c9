"""What a topic watches, and the series of readings that it has taken."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, func, select

from knowledge.store.database import insert
from knowledge.store.posts import NEWEST_FIRST, Catch, hold, post_from
from knowledge.store.schema import DELIVERED, posts, readings, verdicts, watches

POST, ACCOUNT = "post", "account"
NAMED, BY_NAMED_ACCOUNT, POPULAR = "named", "by a named account", "popular"
WATCHING, FAILING, ENDED = "watching", "failing", "ended"
PASSED = "passed"  # a post that was looked at, and was not popular
NAMED_SOURCE = "watch"

AnyRow = Row[*tuple[Any, ...]]
Watched = AnyRow  # a row of `WITH_POSTS`
WITH_POSTS = select(
    watches,
    posts.c.id.label("post_id"),
    *posts.c["created_at", "author_id", "author_name", "deleted_at"],
).outerjoin_from(watches, posts, posts.c.number == watches.c.post)


class Reading(NamedTuple):
    at: float
    figures: tuple[int, int, int]  # comments, reposts and likes so far


class Watchlist(NamedTuple):
    """The watches of one topic on one platform."""

    topic: str
    platform: str

    def add(self, connection: Connection, kind: str, subject: str, **columns: Any) -> bool:
        """Returns False if it was there already."""
        row = {**self._asdict(), "kind": kind, "subject": subject, "covered": [], "note": ""}
        adding = insert(watches).on_conflict_do_nothing()
        return bool(connection.execute(adding, row | {"state": WATCHING} | columns).rowcount)

    def change(self, connection: Connection, watched: Watched, **columns: Any) -> None:
        connection.execute(watches.update().where(*self._is(watched)), columns)

    def remove(self, connection: Connection, *conditions: Any) -> None:
        connection.execute(watches.delete().where(*self._mine, *conditions))

    def find(self, connection: Connection, *conditions: Any) -> Sequence[Watched]:
        """What the policy asks for comes first, then what has waited longest."""
        found = WITH_POSTS.where(*self._mine, *conditions)
        order = (watches.c.origin == POPULAR, watches.c.due_at.nulls_first(), watches.c.subject)
        return connection.execute(found.order_by(*order)).all()

    def figure(self, connection: Connection, of: Any, *conditions: Any) -> Any:
        """An aggregate, such as a count."""
        return connection.scalar(select(of).select_from(watches).where(*self._mine, *conditions))

    def popular_authors(self, connection: Connection, least: int) -> Sequence[AnyRow]:
        """The authors with so many popular posts: each with the last, and when it was found."""
        author, found_at = posts.c.author_id, watches.c.began_at.label("found_at")
        latest_first = (watches.c.began_at.desc(), watches.c.subject)
        place = func.row_number().over(partition_by=author, order_by=latest_first).label("place")
        popular = func.count().over(partition_by=author).label("popular")
        ranked = (
            select(author, watches.c.post, watches.c.subject, found_at, place, popular)
            .join_from(watches, posts, posts.c.number == watches.c.post)
            .where(*self._mine, watches.c.kind == POST, watches.c.origin == POPULAR)
            .where(watches.c.state != PASSED, posts.c.author_id != "")
            .subquery()
        ).c
        return connection.execute(
            select(*ranked["author_id", "post", "subject", "found_at"])
            .where(ranked.place == 1, ranked.popular >= least)
            .order_by(ranked.found_at.desc(), ranked.author_id)
        ).all()

    def unseen(
        self, connection: Connection, oldest: float, newest: float, most: int
    ) -> Sequence[AnyRow]:
        """The newest delivered posts, reposts aside, whose popularity has not been looked at."""
        copy = posts.alias()
        reposts = select(func.count()).where(
            copy.c.platform == posts.c.platform, copy.c.repost_of == posts.c.id
        )
        seen = select(watches).filter_by(topic=self.topic, post=verdicts.c.post)
        return connection.execute(
            select(*posts.c["number", "id", "raw"], reposts.scalar_subquery().label("reposts"))
            .join_from(verdicts, posts, posts.c.number == verdicts.c.post)
            .where(verdicts.c.topic == self.topic, verdicts.c.created_at.between(oldest, newest))
            .where(DELIVERED, ~seen.exists())
            .where(posts.c.platform == self.platform)
            .where(posts.c.repost_of.is_(None), posts.c.deleted_at.is_(None))
            .order_by(*NEWEST_FIRST)
            .limit(most)
        ).all()

    @property
    def _mine(self) -> tuple[Any, ...]:
        return watches.c.topic == self.topic, watches.c.platform == self.platform

    def _is(self, watched: Watched) -> tuple[Any, ...]:
        return *self._mine, watches.c.kind == watched.kind, watches.c.subject == watched.subject


def record(connection: Connection, topic: str, post: int, reading: Reading) -> None:
    figures = dict(zip(("comments", "reposts", "likes"), reading.figures, strict=True))
    row = {"post": post, "topic": topic, "at": reading.at, **figures}
    connection.execute(insert(readings).on_conflict_do_nothing(), row)


def series(connection: Connection, topic: str, post: int) -> list[Reading]:
    taken = select(readings).filter_by(post=post, topic=topic).order_by(readings.c.at)
    return [Reading(r.at, (r.comments, r.reposts, r.likes)) for r in connection.execute(taken)]


def deliver_named(connection: Connection, topic: str, now: float, catches: Sequence[Catch]) -> None:
    """Give the topic those that it lacks, on the operator's word, as an import does.

    No track gets them, since a post from years ago would stretch its view of the topic's time.
    """
    hold(connection, topic, NAMED_SOURCE, now, catches)
    named = verdicts.update().filter_by(topic=topic, source=NAMED_SOURCE, fetched_at=now)
    numbers = [catch.number for catch in catches]
    connection.execute(named.where(verdicts.c.post.in_(numbers)), {"relevant": True})


def unjudged(connection: Connection, topic: str, source: str) -> list[Catch]:
    """The posts that watching has brought, by no clause, and that the loop has yet to judge."""
    columns = [column for column in posts.c if column.name != "raw"]
    rows: Iterable[Any] = connection.execute(
        select(*columns, verdicts.c.by_seed)
        .join_from(verdicts, posts, posts.c.number == verdicts.c.post)
        .where(verdicts.c.topic == topic, verdicts.c.source == source, verdicts.c.score.is_(None))
        .where(verdicts.c.clause == "", posts.c.deleted_at.is_(None))
    )
    return [Catch(row.number, post_from(row), (), row.by_seed) for row in rows]
