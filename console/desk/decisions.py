"""Reading the journal."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, func, or_, select

from console.desk.wording import Moment
from knowledge.store.schema import journal

# The steps by which the loop explores. They outnumber its decisions many times.
ROUTINE = ("proposed", "counted", "probed", "query changed", "labelled")
# What an operator would not want to miss.
NOTICES = (
    "rolled back",
    "fell back",
    "quarantined",
    "overlap",
    "rival story",
    "source parked",
    "new sub-story",
    "watch failed",
)


@dataclass(frozen=True, slots=True)
class Decision:
    number: int
    at: Moment
    topic: str
    source: str
    event: str
    subject: str
    reason: str
    details: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Filter:
    """What is left empty admits everything."""

    topic: str | None = None
    source: str | None = None
    events: Collection[str] = ()
    routine: bool = True
    subjects: Collection[str] = ()
    containing: str | None = None  # in the subject or the reason
    since: float | None = None
    until: float | None = None
    after: int = 0  # an entry's number
    before: int | None = None


def latest(connection: Connection, wanted: Filter, most: int | None) -> list[Decision]:
    """The last entries that pass the filter, newest first."""
    entry = journal.c
    conditions = [entry.number > wanted.after]
    if wanted.topic:
        conditions.append(entry.topic == wanted.topic)
    if wanted.source:
        conditions.append(entry.source == wanted.source)
    if wanted.events:
        conditions.append(entry.event.in_(wanted.events))
    elif not wanted.routine:
        conditions.append(entry.event.not_in(ROUTINE))
    if wanted.subjects:
        conditions.append(entry.subject.in_(wanted.subjects))
    if wanted.containing:
        searched = (entry.subject, entry.reason)
        conditions.append(or_(*(c.icontains(wanted.containing, autoescape=True) for c in searched)))
    if wanted.since is not None:
        conditions.append(entry.at >= wanted.since)
    if wanted.until is not None:
        conditions.append(entry.at < wanted.until)
    if wanted.before is not None:
        conditions.append(entry.number < wanted.before)
    query = select(journal).where(*conditions).order_by(entry.number.desc()).limit(most)
    rows = connection.execute(query).mappings()
    return [Decision(**{**row, "at": Moment(row["at"])}) for row in rows]


def last_number(connection: Connection) -> int:
    return connection.scalar(select(func.max(journal.c.number))) or 0


def events(connection: Connection, topic: str) -> list[str]:
    """The kinds of entry that the topic has."""
    return sorted(connection.scalars(select(journal.c.event).filter_by(topic=topic).distinct()))
