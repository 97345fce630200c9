"""The web pages that a topic holds, and the record of visits from which its crawl resumes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, Select, Text, bindparam, cast, func, select

from knowledge.store.database import upsert
from knowledge.store.erasure import empty_the_log_later
from knowledge.store.schema import pages, visits
from knowledge.times import iso


@dataclass(frozen=True, slots=True)
class Visit:
    url: str
    at: float
    fetched: bool  # whether the page was asked for, which is what a limit on pages counts
    page: str | None = None  # where its redirects ended; None if it was not read
    links: Sequence[Sequence[str]] = ()
    problem: str | None = None
    temporary: bool = False


def add_visit(
    connection: Connection, topic: str, visit: Visit, page: Mapping[str, Any] | None = None
) -> None:
    """`page` has the title, text, dates and score of what the visit brought."""
    last = connection.scalar(select(func.max(visits.c.number)).where(visits.c.topic == topic))
    row = {name: getattr(visit, name) for name in Visit.__slots__}
    if page:
        where = {"topic": topic, "url": visit.page, "fetched_at": visit.at}
        connection.execute(upsert(pages), {**where, **page})
    connection.execute(visits.insert(), {"topic": topic, "number": (last or 0) + 1, **row})


def forget_visits(connection: Connection, topic: str) -> None:
    connection.execute(visits.delete().where(visits.c.topic == topic))


def expire(
    connection: Connection, holders: Sequence[str], named: Sequence[str], oldest: float
) -> int:
    """Delete and count the pages fetched up to `oldest`. The `named` ones are then read afresh."""
    old = visits.c.topic.in_(holders), visits.c.at <= oldest
    asked_for = visits.c.url.in_(named) | visits.c.page.in_(named)
    is_held = select(pages).filter_by(topic=visits.c.topic, url=visits.c.page).exists()
    connection.execute(visits.delete().where(*old, asked_for, is_held))
    # The words of its links are a page's too.
    has_links = cast(visits.c.links, Text) != "[]"
    connection.execute(visits.update().where(*old, has_links), {"links": []})
    gone = pages.delete().where(pages.c.topic.in_(holders), pages.c.fetched_at <= oldest)
    deleted = connection.execute(gone).rowcount
    if deleted:
        empty_the_log_later(connection)
    return deleted


def topics(connection: Connection) -> list[str]:
    """Those that hold pages."""
    return sorted(connection.scalars(select(pages.c.topic).distinct()))


def addresses(connection: Connection, topic: str) -> set[str]:
    return set(connection.scalars(select(pages.c.url).where(pages.c.topic == topic)))


def history(connection: Connection, topic: str) -> list[Visit]:
    """Every visit in order, without its links."""
    columns = visits.c["url", "at", "fetched", "page", "problem", "temporary"]
    found = select(*columns).where(visits.c.topic == topic).order_by(visits.c.number)
    return [Visit(**row) for row in connection.execute(found).mappings()]


def held(
    connection: Connection, topic: str, latest: int, also: Sequence[str]
) -> Iterator[Row[Any]]:
    """The latest pages and those asked for as `also`, in order, with `asked` and `links`."""
    numbers = _in_order(topic, visits.c.number).order_by(None).order_by(visits.c.number.desc())
    first = connection.scalar(numbers.offset(latest - 1).limit(1)) or 0
    wanted = (visits.c.number >= first) | visits.c.url.in_(also) | visits.c.page.in_(also)
    found = _in_order(topic, pages, visits.c.url.label("asked"), visits.c.links)
    yield from connection.execute(found.where(wanted))


def set_scores(connection: Connection, topic: str, scores: Mapping[str, float]) -> None:
    if scores:
        change = pages.update().where(pages.c.topic == topic, pages.c.url == bindparam("page"))
        connection.execute(change, [{"page": url, "score": s} for url, s in scores.items()])


def records(connection: Connection, topic: str) -> Iterator[dict[str, Any]]:
    """The pages as they are exported, in the order in which they were fetched."""
    every = _in_order(topic, pages).execution_options(yield_per=100)
    for row in connection.execute(every).mappings():
        yield as_record(row)


def as_record(page: Mapping[Any, Any]) -> dict[str, Any]:
    dates = {name: page[name] for name in ("created_at", "edited_at", "fetched_at")}
    return {
        **{name: page[name] for name in ("url", "title", "text")},
        "score": round(page["score"], 4),
        **{name: None if moment is None else iso(moment) for name, moment in dates.items()},
    }


def _in_order(topic: str, *columns: Any) -> Select[Any]:
    same = (pages.c.topic == visits.c.topic) & (pages.c.url == visits.c.page)
    same &= pages.c.fetched_at == visits.c.at  # a start page may have been read several times
    joined = select(*columns).select_from(visits.join(pages, same))
    return joined.where(visits.c.topic == topic).order_by(visits.c.number)
