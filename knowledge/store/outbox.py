"""What a topic's Kafka sink has yet to be told.

`outbox` names posts, and `published` holds what the sink last heard of each. A post is due when
that differs from its verdict now, so a change that is undone in time sends nothing, and a sweep
finds changes whoever made them. Query versions are their own outbox, read from a cursor.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, Table, case, func, literal, select

from knowledge.errors import InputError
from knowledge.pseudonyms import Pseudonyms
from knowledge.store import service_state
from knowledge.store.database import chunks, insert, upsert
from knowledge.store.exported import COLUMNS, Record, from_row
from knowledge.store.schema import DELIVERED, outbox, posts, published, query_versions, verdicts
from knowledge.times import iso

Numbers = Select[Any]

SCORE_MOVE = 0.25  # from the score last sent; less is the model's wobble
SWEPT_AT_A_TIME = 10_000
_PROGRESS = "kafka"

_VERDICT = case(
    (verdicts.c.quarantine.is_not(None), "quarantined"),
    (verdicts.c.relevant, "delivered"),
    else_="rejected",
)
_WANTED = {"delivered": DELIVERED, "all": verdicts.c.relevant | verdicts.c.score.is_not(None)}
_SAME_POST = (published.c.topic == verdicts.c.topic) & (published.c.post == verdicts.c.post)
_HAS_MOVED = published.c.verdict.is_distinct_from(_VERDICT) | (
    func.abs(func.coalesce(verdicts.c.score, -1) - func.coalesce(published.c.score, -1))
    > SCORE_MOVE
)


class Destination(NamedTuple):
    posts: str  # the cluster and its Kafka topic
    queries: str
    names: str  # stands for the key of the pseudonyms; empty for real names


class News(NamedTuple):
    """How a post stands. One that the topic no longer holds has no record."""

    post: int
    platform: str
    id: str  # as it is published
    verdict: str | None = None
    record: Record | None = None


class Outbox:
    def __init__(self, topic: str, wanted: str) -> None:
        """`wanted` says which posts are sent a first time. Any that was is then kept up to date."""
        self._topic = topic
        self._held: Numbers = (
            select(verdicts.c.post)
            .join(posts, posts.c.number == verdicts.c.post)
            .outerjoin(published, _SAME_POST)
            .where(verdicts.c.topic == topic, posts.c.deleted_at.is_(None))
            .where(case((published.c.post.is_(None), _WANTED[wanted]), else_=_HAS_MOVED))
        )
        self._gone: Numbers = (
            select(published.c.post)
            .join(posts, posts.c.number == published.c.post)
            .outerjoin(verdicts, _SAME_POST)
            .where(published.c.topic == topic)
            .where(verdicts.c.post.is_(None) | posts.c.deleted_at.is_not(None))
        )

    def add(self, connection: Connection, numbers: Sequence[int]) -> None:
        """Queue those of the posts that are due, in the transaction that changed them."""
        for chunk in chunks(numbers):
            for due in (self._held, self._gone):
                rows = _among(due, chunk)
                adding = insert(outbox).from_select(
                    ["post", "topic"], rows.add_columns(literal(self._topic))
                )
                connection.execute(adding.on_conflict_do_nothing())

    def overlooked(self, connection: Connection, after: int) -> Sequence[int]:
        """The next posts, by number, that are due and not queued. It passes over the topic."""
        found: list[int] = []
        for due in (self._held, self._gone):
            post = due.selected_columns[0]
            queued = select(outbox).where(outbox.c.topic == self._topic, outbox.c.post == post)
            missing = due.where(post > after, ~queued.exists())
            found += connection.scalars(missing.order_by(post).limit(SWEPT_AT_A_TIME))
        return sorted(found)[:SWEPT_AT_A_TIME]

    def waiting(self, connection: Connection, most: int) -> Sequence[int]:
        mine = select(outbox.c.post).filter_by(topic=self._topic)
        return connection.scalars(mine.order_by(outbox.c.post).limit(most)).all()

    def take(
        self, connection: Connection, numbers: Sequence[int], pseudonyms: Pseudonyms | None = None
    ) -> list[News]:
        """The news of waiting posts. They go on waiting until `settle`, unless they have none.

        A broker may keep a message whose acknowledgement is lost. So commit this before sending:
        from here on each post counts as heard of, and gets its tombstone if it is erased.
        """
        gone = _among(self._gone, numbers).add_columns(posts.c.platform, posts.c.id)
        news = [
            News(number, platform, pseudonyms.post_id(id_) if pseudonyms else id_)
            for number, platform, id_ in connection.execute(gone)
        ]
        held = _among(self._held, numbers).add_columns(_VERDICT, *COLUMNS)
        for number, verdict, *values in connection.execute(held):
            record = from_row(values, pseudonyms)
            news.append(News(number, record["platform"], record["id"], verdict, record))
        self._remove(connection, outbox, list(set(numbers) - {one.post for one in news}))
        self._note(connection, [(one.post, None, None) for one in news])
        return news

    def settle(self, connection: Connection, acknowledged: Sequence[News]) -> None:
        told = [(n.post, n.verdict, n.record["score"]) for n in acknowledged if n.record]
        self._note(connection, told)
        self._remove(connection, published, [one.post for one in acknowledged if not one.record])
        numbers = [one.post for one in acknowledged]
        self._remove(connection, outbox, numbers)
        self.add(connection, numbers)  # those that changed while they were on their way

    def destination(self, connection: Connection) -> Destination | None:
        return self._progress(connection)[0]

    def aim_at(self, connection: Connection, destination: Destination) -> None:
        """A new cluster or Kafka topic has heard nothing, so everything becomes due."""
        last, mine = self.destination(connection), select(published).filter_by(topic=self._topic)
        is_renamed = last and last.posts == destination.posts and last.names != destination.names
        if is_renamed and connection.scalar(select(mine.exists())):
            raise InputError(
                "kafka: the posts that were published have other names than `pseudonyms` now "
                "gives, and could never be withdrawn: choose another `posts_topic`."
            )
        connection.execute(published.update().filter_by(topic=self._topic), {"verdict": None})
        self._keep_progress(connection, destination, 0)

    def next_version(
        self, connection: Connection, pseudonyms: Pseudonyms | None = None
    ) -> Record | None:
        """The oldest version of the query that has not been acknowledged."""
        _, sent = self._progress(connection)
        later = select(query_versions).filter_by(topic=self._topic)
        later = later.where(query_versions.c.version > sent).order_by(query_versions.c.version)
        if (row := connection.execute(later.limit(1)).first()) is None:
            return None
        shown = pseudonyms.text if pseudonyms else str
        return dict(zip(map(str, row._fields), row, strict=True)) | {
            "at": iso(row.at),
            "clauses": [shown(clause) for clause in row.clauses],
            "reason": shown(row.reason),
        }

    def settle_version(self, connection: Connection, version: int) -> None:
        self._keep_progress(connection, self.destination(connection), version)

    def _progress(self, connection: Connection) -> tuple[Destination | None, int]:
        kept, version = service_state.recall(connection, self._topic, _PROGRESS) or (None, 0)
        return kept and Destination(*kept), version

    def _keep_progress(self, connection: Connection, to: Destination | None, version: int) -> None:
        service_state.keep(connection, self._topic, _PROGRESS, (to, version))

    def _note(
        self, connection: Connection, told: Sequence[tuple[int, str | None, float | None]]
    ) -> None:
        rows = [
            {"topic": self._topic, "post": post, "verdict": verdict, "score": score}
            for post, verdict, score in told
        ]
        if rows:
            connection.execute(upsert(published), rows)

    def _remove(self, connection: Connection, table: Table, numbers: Sequence[int]) -> None:
        mine = table.delete().where(table.c.topic == self._topic)
        connection.execute(mine.where(table.c.post.in_(numbers)))


def _among(due: Numbers, numbers: Sequence[int]) -> Numbers:
    return due.where(due.selected_columns[0].in_(numbers))
