"""How many posts a topic holds, over time, and the stretches that it missed."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from console.desk.wording import Moment
from knowledge.store import schema
from knowledge.times import HOUR, Span

DELIVERED = ("seed", "expansion", "imported")
KINDS = (*DELIVERED, "rejected", "quarantined", "erased")
MOST_BARS = 120
_BAR_HOURS = (1, 2, 3, 6, 12, 24, 48, 7 * 24, 28 * 24, 91 * 24, 364 * 24, 3640 * 24)
_volumes = schema.volumes.c


@dataclass(frozen=True, slots=True)
class Gap:
    source: str
    start: Moment
    end: Moment
    cause: str


@dataclass(frozen=True, slots=True)
class Series:
    """Posts of each kind in equal steps of time."""

    span: Span
    step: int  # seconds
    bars: dict[Moment, Counter[str]]  # by start; without the empty ones


def totals(connection: Connection, topic: str) -> dict[str, int]:
    """Posts of each kind, and as `delivered` the sum of the kinds that are."""
    sums = select(*(func.sum(_volumes.posts).filter(_volumes.kind == kind) for kind in KINDS))
    row = connection.execute(sums.where(_volumes.topic == topic)).one()
    found = {kind: posts or 0 for kind, posts in zip(KINDS, row, strict=True)}
    return {"delivered": sum(found[kind] for kind in DELIVERED), **found}


def delivered_by_hour(connection: Connection, topic: str, since: float = 0) -> dict[int, int]:
    hours = select(_volumes.hour, func.sum(_volumes.posts)).group_by(_volumes.hour)
    wanted = (_volumes.topic == topic, _volumes.hour >= since // HOUR, _volumes.kind.in_(DELIVERED))
    return {hour: posts for hour, posts in connection.execute(hours.where(*wanted)) if posts}


def series(connection: Connection, topic: str) -> Series | None:
    """From the first to the last post or gap. None if there is neither."""
    mine = (_volumes.topic == topic, _volumes.posts > 0, _volumes.kind != "erased")
    ends = connection.execute(select(func.min(_volumes.hour), func.max(_volumes.hour)).where(*mine))
    hours = [hour for hour in ends.one() if hour is not None]
    hours += [int(at // HOUR) for gap in gaps(connection, topic) for at in (gap.start, gap.end)]
    if not hours:
        return None
    width = next(width for width in _BAR_HOURS if max(hours) - min(hours) < width * MOST_BARS)
    step, bar = width * HOUR, _volumes.hour // width
    sums = select(bar, _volumes.kind, func.sum(_volumes.posts)).group_by(bar, _volumes.kind)
    bars: dict[Moment, Counter[str]] = {}
    for number, kind, posts in connection.execute(sums.where(*mine)):
        bars.setdefault(Moment(number * step), Counter())[kind] = posts
    return Series(Span(min(hours) // width * step, (max(hours) // width + 1) * step), step, bars)


def gaps(connection: Connection, topic: str) -> list[Gap]:
    rows = connection.execute(select(schema.gaps).filter_by(topic=topic).order_by("start"))
    return [Gap(row.source, Moment(row.start), Moment(row.end), row.cause) for row in rows]
