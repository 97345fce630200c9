"""The operator's verdicts. Posts drawn at random measure the tracker; chosen ones teach it."""

import random

from sqlalchemy import Connection, func, select

from console.desk import posts, volume
from console.desk.posts import HeldPost
from knowledge.errors import InputError
from knowledge.records import Entry
from knowledge.store import journal, schema
from knowledge.store.database import upsert
from knowledge.store.posts import NEWEST_FIRST
from knowledge.store.schema import labels, verdicts
from knowledge.times import HOUR

USES = ("random", "chosen")
NOTHING_LEFT = {
    "random": "No delivered post is left to draw.",
    "chosen": "No scored post is left to ask about.",
}
_TEACHABLE = 15_000  # the newest posts, which the loop still learns from
_LEAST_CERTAIN = 2_000  # of those, the ones searched for a text that is new
_DRAWS = 10


def next_post(
    connection: Connection, topic: str, use: str, skipped: set[int], dice: random.Random
) -> HeldPost | None:
    """A post with no label that is not among those `skipped`, by number."""
    if use == "random":
        return _draw(connection, topic, skipped, dice)
    return _least_certain(connection, topic, skipped)


def label(
    connection: Connection, topic: str, number: int, relevant: bool, use: str, now: float
) -> None:
    """Overrule a post's verdict. A second label changes the answer, and never the use."""
    if (post := posts.by_number(connection, topic, number)) is None:
        raise InputError(f"{topic} does not hold that post: it may have been erased")
    use = post.label or use
    mine = {"topic": topic, "post": number}
    row = {**mine, "relevant": relevant, "random": use == "random", "at": now}
    connection.execute(upsert(labels, "relevant", "at"), row)
    ruling = {"score": float(relevant), "relevant": relevant, "quarantine": None}
    connection.execute(verdicts.update().filter_by(**mine).values(ruling))
    reason = f"the operator says that it is {'on' if relevant else 'off'} the topic"
    entry = Entry("labelled", reason, post.id, {"by": "operator", "use": use})
    journal.record(connection, topic, post.source, now, [entry])


def tally(connection: Connection, topic: str) -> dict[str, dict[str, int]]:
    """For each use, how many posts are `labelled`, and how many of them `on_topic`."""
    counts = select(func.count(), func.count().filter(labels.c.relevant))
    found = {}
    for use in USES:
        mine = counts.where(labels.c.topic == topic, labels.c.random == (use == "random"))
        found[use] = dict(
            zip(("labelled", "on_topic"), connection.execute(mine).one(), strict=True)
        )
    return found


def _draw(
    connection: Connection, topic: str, skipped: set[int], dice: random.Random
) -> HeldPost | None:
    """Uniformly: an hour in proportion to its posts, and then any one of them."""
    if not (hours := volume.delivered_by_hour(connection, topic)):
        return None
    delivered = posts.rows(topic, "delivered")
    for hour in dice.choices(list(hours), list(hours.values()), k=_DRAWS):
        onward = delivered.where(verdicts.c.created_at >= hour * HOUR)
        one = onward.order_by(verdicts.c.created_at, verdicts.c.post).limit(1)
        [post] = posts.read(connection, one.offset(dice.randrange(hours[hour])))
        if post.label is None and post.number not in skipped:
            return post
    # Nearly all have a label, so they are few.
    rest = posts.read(connection, _unasked(delivered, topic, skipped))
    return dice.choice(rest) if rest else None


def _least_certain(connection: Connection, topic: str, skipped: set[int]) -> HeldPost | None:
    newest = select(verdicts.c.post, verdicts.c.score).where(verdicts.c.topic == topic)
    recent = newest.order_by(*NEWEST_FIRST).limit(_TEACHABLE).subquery()
    unsure = select(recent.c.post).where(recent.c.score.is_not(None))
    unsure = unsure.order_by(func.abs(recent.c.score - 0.5)).limit(_LEAST_CERTAIN)
    wanted = _unasked(posts.rows(topic).where(verdicts.c.post.in_(unsure)), topic, skipped)
    found = sorted(posts.read(connection, wanted), key=lambda post: abs((post.score or 0) - 0.5))
    # A copy of a post that measures must not teach, and a copy of one that taught adds nothing.
    asked = schema.posts.c.number.in_(select(labels.c.post).filter_by(topic=topic))
    texts = select(schema.posts.c.text).where(asked | schema.posts.c.number.in_(skipped))
    known = frozenset(map(posts.opening, connection.scalars(texts)))
    return next(iter(posts.distinct(found, 1, known)), None)


def _unasked(rows: posts.Rows, topic: str, skipped: set[int]) -> posts.Rows:
    labelled = select(labels.c.post).filter_by(topic=topic)
    return rows.where(verdicts.c.post.not_in(labelled), verdicts.c.post.not_in(skipped))
