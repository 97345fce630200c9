"""Reading the reports of rules for outdated information. A report holds no text of its own."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import BigInteger, Connection, case, cast, func, select

from knowledge.errors import InputError
from knowledge.store.schema import outdated_items, outdated_runs, pages, posts

_DONE = {"notify": "reported", "copy": "copied", "move": "moved", "delete": "deleted"}
_EXCERPT = 200  # characters


class Report(NamedTuple):
    number: int
    topic: str
    label: str
    at: float
    action: str
    archive: str | None
    dry_run: bool
    complete: bool
    outdated: int
    actual: int
    nodate: int
    found: int

    @property
    def outcome(self) -> str:
        done = f"{'would be ' if self.dry_run else ''}{_DONE[self.action]}"
        where = f" to {self.archive}" if self.archive else ""
        return f"{self.found:,} {done}{where}{'' if self.complete else ' (unfinished)'}"

    def __str__(self) -> str:
        counts = f"{self.outdated:,} outdated, {self.actual:,} actual, {self.nodate:,} with no date"
        return f"{'dry run of ' if self.dry_run else ''}{self.label}: {counts}; {self.outcome}"


class Finding(NamedTuple):
    section: str
    id: str  # a post's id, or a page's address
    field: str
    last_day: str | None
    excerpt: str  # of the item as it is now: empty once it is deleted


_REPORTS = select(*outdated_runs.c[Report._fields]).order_by(outdated_runs.c.number.desc())


def reports_of(connection: Connection, topic: str | None, most: int) -> list[Report]:
    """Those of a topic, or of all, the newest first."""
    wanted = _REPORTS if topic is None else _REPORTS.filter_by(topic=topic)
    return [Report(*row) for row in connection.execute(wanted.limit(most))]


def report_of(connection: Connection, number: int) -> Report:
    row = connection.execute(_REPORTS.filter_by(number=min(number, 2**62))).first()
    if row is None:
        raise InputError(f"there is no report {number} on outdated information")
    return Report(*row)


def findings_of(connection: Connection, report: Report) -> Iterator[Finding]:
    item = outdated_items.c.item
    is_post = outdated_items.c.section == "posts"
    page = (
        select(
            func.substr(pages.c.title + " " + func.substr(pages.c.text, 1, _EXCERPT), 1, _EXCERPT)
        )
        .where(pages.c.topic.in_([report.topic, report.archive]), pages.c.url == item)
        .limit(1)
        .scalar_subquery()
    )
    rows = (
        select(
            outdated_items.c.section,
            func.coalesce(posts.c.id, item),
            outdated_items.c.field,
            outdated_items.c.last_day,
            func.coalesce(func.substr(posts.c.text, 1, _EXCERPT), page, ""),
        )
        .outerjoin(posts, posts.c.number == case((is_post, cast(item, BigInteger))))
        .where(outdated_items.c.run == report.number)
        .order_by(outdated_items.c.last_day.desc().nulls_last(), item)
        .execution_options(yield_per=500)
    )
    return (Finding(*row) for row in connection.execute(rows))


def finished_runs(connection: Connection, topic: str, rule: str) -> tuple[float, float] | None:
    """When a rule, by its key, first and last ran to its end."""
    at = outdated_runs.c.at
    span = select(func.min(at), func.max(at)).filter_by(topic=topic, rule=rule, complete=True)
    first, last = connection.execute(span).one()
    return None if first is None else (first, last)
