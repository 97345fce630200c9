"""What a track reads from the store: its recent posts, and what the tracks beside it know."""

from collections.abc import Iterable

from sqlalchemy import Connection, bindparam, func, select

from knowledge.store import clauses
from knowledge.store.clauses import ClauseRecord
from knowledge.store.ledger import Account
from knowledge.store.posts import NEWEST_FIRST, Catch, post_from
from knowledge.store.schema import labels, posts, spend, tracks, verdicts
from knowledge.times import DAY

MOST_LENT = 500
OVERLAP_SAMPLE = 500

_ERASED = select(posts.c.number).where(posts.c.deleted_at >= bindparam("since"))
_HELD = verdicts.join(posts, posts.c.number == verdicts.c.post)
_TRACKS = select(tracks.c.topic, tracks.c.source, tracks.c.credential, tracks.c.memory).where(
    tracks.c.due_at.is_not(None),
    tracks.c.health != "paused",
    (tracks.c.topic == bindparam("topic")) | (tracks.c.credential == bindparam("credential")),
)
_SOURCES = select(tracks.c.source).where(tracks.c.topic == bindparam("topic")).order_by("source")
_PURPOSES = (
    select(spend.c.purpose, func.sum(spend.c.reads))
    .where(spend.c.topic == bindparam("topic"), spend.c.source == bindparam("source"))
    .where(spend.c.day >= bindparam("day"))
    .group_by(spend.c.purpose)
)


def working_set(
    connection: Connection, topic: str, source: str, most: int
) -> tuple[list[Catch], float]:
    """The track's newest posts, and the time from which they are all that it holds.

    Older ones that a crash left unjudged come too.
    """
    columns = [column for column in posts.c if column.name != "raw"]
    mine = (
        select(*columns, verdicts.c.clause, verdicts.c.by_seed)
        .select_from(_HELD)
        .where(verdicts.c.topic == topic, verdicts.c.source == source, posts.c.deleted_at.is_(None))
    )
    rows = list(connection.execute(mine.order_by(*NEWEST_FIRST).limit(most)))
    since = rows[-1].created_at if len(rows) == most else 0
    if since:
        # Adding zero keeps SQLite on the small index of unjudged posts.
        unjudged = mine.where(verdicts.c.score.is_(None), verdicts.c.created_at + 0 <= since)
        rows += connection.execute(unjudged.limit(most))
    catches = [
        Catch(r.number, post_from(r), [r.clause] if r.clause else [], r.by_seed) for r in rows
    ]
    return catches, since


def erased(connection: Connection, since: float) -> Iterable[int]:
    """The numbers of the posts that were erased from then on."""
    return connection.scalars(_ERASED, {"since": since}).all()


def texts_elsewhere(connection: Connection, topic: str, source: str) -> list[str]:
    """The surest recent posts that the topic found on its other sources."""
    if not _other_sources(connection, topic, source):
        return []
    sure = select(posts.c.text).select_from(_HELD).where(posts.c.deleted_at.is_(None))
    # A label drawn at random has set its post's score, and must teach nothing.
    drawn = select(labels.c.post).where(labels.c.topic == topic, labels.c.random)
    sure = sure.where(verdicts.c.post.not_in(drawn)).where(
        verdicts.c.topic == topic, verdicts.c.source != source, verdicts.c.score > 0.85
    )
    return list(connection.scalars(sure.order_by(*NEWEST_FIRST).limit(MOST_LENT)))


def clauses_elsewhere(connection: Connection, topic: str, source: str) -> dict[str, ClauseRecord]:
    """Each clause that the topic has read with on another source, where it did best."""
    records = [
        record
        for other in _other_sources(connection, topic, source)
        for record in clauses.load(connection, topic, other).values()
        if record.covered
    ]
    return {r.key: r for r in sorted(records, key=lambda r: (r.is_active, r.precision or 0))}


def demands(
    connection: Connection, account: Account, *, on_cap: bool
) -> tuple[tuple[float, float], ...]:
    """What the other running tracks want of the credential's cap, or of the topic's budget."""
    rows = connection.execute(_TRACKS, {"topic": account.topic, "credential": account.credential})
    is_money = account.budget and account.budget.unit == "dollars"  # which free sources never need
    return tuple(
        tuple(row.memory["demand"])
        for row in rows
        if (row.topic, row.source) != (account.topic, account.source)
        and (on_cap or row.topic == account.topic)
        and (row.credential == account.credential or not (on_cap or is_money))
    )


def reads_by_purpose(
    connection: Connection, topic: str, source: str, since: float
) -> dict[str, int]:
    rows = connection.execute(_PURPOSES, {"topic": topic, "source": source, "day": since // DAY})
    return {purpose: reads for purpose, reads in rows}  # noqa: C416 (a result is no mapping)


def overlaps(connection: Connection, topic: str) -> dict[str, float]:
    """For each other topic, the share of this one's latest posts that it delivers too."""
    others = connection.scalars(
        select(tracks.c.topic).where(tracks.c.topic != topic).distinct()
    ).all()
    if not others:
        return {}
    latest = select(verdicts.c.post).where(verdicts.c.topic == topic, verdicts.c.relevant)
    mine = connection.scalars(latest.order_by(*NEWEST_FIRST).limit(OVERLAP_SAMPLE)).all()
    shared = select(verdicts.c.topic, func.count()).group_by(verdicts.c.topic)
    shared = shared.where(
        verdicts.c.topic.in_(others), verdicts.c.post.in_(mine), verdicts.c.relevant
    )
    return {other: count / max(len(mine), 20) for other, count in connection.execute(shared)}


def _other_sources(connection: Connection, topic: str, source: str) -> list[str]:
    return [other for other in connection.scalars(_SOURCES, {"topic": topic}) if other != source]
