"""The view of what a topic watches, with the chart of one post's series."""

from console.desk.engagement import FIGURES, watched
from console.desk.posts import by_number
from console.review import charts
from console.review.visit import Variables, Visit
from knowledge.errors import InputError
from knowledge.store.schema import watches
from knowledge.store.watches import ACCOUNT, POST, series

ROWS_A_PAGE = 50
MOST_ACCOUNTS = 250


def engagement_view(visit: Visit) -> Variables:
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
        "chart": number and charts.lines(series(connection, topic.name, number), FIGURES),
        "posts": found[:ROWS_A_PAGE],
        "skip": skip,
        "next_skip": skip + ROWS_A_PAGE if found[ROWS_A_PAGE:] else None,
        "accounts": watched(connection, topic, watches.c.kind == ACCOUNT, most=MOST_ACCOUNTS),
        "figures": FIGURES,
    }
