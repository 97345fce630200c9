"""What a topic's delivered posts stand for. This reads them all, so only the report asks."""

from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection, Integer, cast, func, select

from console.desk import posts
from console.desk.wording import Moment
from knowledge.language.text import looks_like_repost
from knowledge.store.schema import tracks
from knowledge.times import DAY


class Day(NamedTuple):
    start: Moment
    posts: int
    unweighted: int  # tracked posts whose weight is unknown
    weighted: int
    standing_for: float  # the sum of the known weights


@dataclass(frozen=True, slots=True)
class Sample:
    first: Moment | None
    last: Moment | None
    reposts: int
    partial_days: list[Day]  # those not known to have been read in full


def sample(connection: Connection, topic: str) -> Sample:
    delivered = posts.rows(topic, "delivered").subquery().c
    tracked = select(tracks.c.source).filter_by(topic=topic)
    day = cast(delivered.created_at / DAY, Integer)
    by_day = select(
        day,
        func.count(),
        func.count().filter(delivered.weight.is_(None), delivered.source.in_(tracked)),
        func.count(delivered.weight),
        func.coalesce(func.sum(delivered.weight), 0),
    )
    rows = connection.execute(by_day.group_by(day).order_by(day))
    days = [Day(Moment(number * DAY), *figures) for number, *figures in rows]
    ends = select(func.min(delivered.created_at), func.max(delivered.created_at))
    first, last = map(Moment.of, connection.execute(ends).one())
    texts = connection.execute(
        select(delivered.repost_of, delivered.text).execution_options(yield_per=500)
    )
    reposts = sum(original is not None or looks_like_repost(text) for original, text in texts)
    partial = [one for one in days if one.unweighted or one.standing_for > one.weighted]
    return Sample(first, last, reposts, partial)
