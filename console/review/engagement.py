"""The view of what a topic watches, with the chart of one post's series."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from console.desk.engagement import FIGURES, watched
from console.desk.posts import by_number
from console.desk.wording import Moment
from console.review import charts
from console.review.charts import Tick, round_up, short_figure
from knowledge.errors import InputError
from knowledge.schema import watches
from knowledge.watches import ACCOUNT, POST, Reading, series

if TYPE_CHECKING:
    from console.review.views import Visit

ROWS_A_PAGE = 50
MOST_ACCOUNTS = 250
LEVELS = 4


class Point(NamedTuple):
    x: float
    y: float
    title: str


class Chart(NamedTuple):
    levels: list[Tick]
    ticks: list[Tick]
    lines: dict[str, list[Point]]  # by figure


def engagement_view(visit: "Visit") -> dict[str, Any]:
    """The post that is asked for, or else the one with most reactions on this page."""
    connection, topic, skip = visit.connection, visit.topic, visit.number("skip") or 0
    is_post = watches.c.kind == POST
    found = watched(connection, topic, is_post, most=ROWS_A_PAGE + 1, skip=skip)
    polled = [one for one in found if one.polls]
    if (number := visit.number("post")) is not None:
        polled = [
            w for w in watched(connection, topic, is_post, watches.c.post == number) if w.polls
        ]
        if not polled:
            raise InputError(f"{topic.name} has no series for that post: it may have been erased")
    shown = max(polled, key=lambda one: sum(one.figures.values()), default=None)
    number = shown.post if shown else None
    return {
        "shown": shown,
        "post": number and by_number(connection, topic.name, number),
        "chart": number and chart_of(series(connection, topic.name, number)),
        "posts": found[:ROWS_A_PAGE],
        "skip": skip,
        "next_skip": skip + ROWS_A_PAGE if found[ROWS_A_PAGE:] else None,
        "accounts": watched(connection, topic, watches.c.kind == ACCOUNT, most=MOST_ACCOUNTS),
        "figures": FIGURES,
    }


def chart_of(taken: Sequence[Reading]) -> Chart:
    axis = charts.axis_over(reading.at for reading in taken)
    step = round_up(max(max(max(reading.figures) for reading in taken) / LEVELS, 1))
    top = LEVELS * step
    levels = [
        Tick(100 - 100 * level / top, short_figure(level)) for level in range(0, top + 1, step)
    ]
    lines = {
        name: [
            Point(
                axis.x(at),
                round(100 - 100 * figures[place] / top, 2),
                f"{Moment(at)}: {figures[place]:,} {name}",
            )
            for at, figures in taken
        ]
        for place, name in enumerate(FIGURES)
    }
    return Chart(levels, axis.ticks(), lines)
