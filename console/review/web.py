"""The view of the web pages that a topic's crawler has read, and of those that it skipped."""

from sqlalchemy import func, select

from console.desk.wording import Moment
from console.review.visit import Variables, Visit
from knowledge.store.schema import pages, visits

PAGES_SHOWN = 30
SKIPS_SHOWN = 10
OPENING = 280  # characters
_ORDERS = {"best": pages.c.score.desc(), "latest": pages.c.fetched_at.desc()}


def web_view(visit: Visit) -> Variables:
    connection, topic = visit.connection, visit.topic.name
    order, start = visit.choice("order", tuple(_ORDERS)), visit.number("after") or 0
    opening = func.substr(pages.c.text, 1, OPENING + 1).label("opening")
    shown = select(*pages.c["url", "title", "score", "fetched_at"], opening)
    shown = shown.where(pages.c.topic == topic).order_by(_ORDERS[order], pages.c.url)
    skipped = select(*visits.c["url", "at", "problem"]).order_by(visits.c.number.desc())
    skipped = skipped.where(visits.c.topic == topic, visits.c.problem.is_not(None))
    return {
        "order": order,
        "start": start,
        "count": connection.scalar(select(func.count()).where(pages.c.topic == topic)),
        "pages": connection.execute(shown.offset(start).limit(PAGES_SHOWN)).all(),
        "skipped": connection.execute(skipped.limit(SKIPS_SHOWN)).all(),
        "longest": OPENING,
        "moment": Moment,
    }
