"""The journal: every decision with its reason, in the store and in the log."""

from collections.abc import Sequence

import structlog
from sqlalchemy import Connection

from knowledge.records import Entry
from knowledge.store import schema
from knowledge.times import iso

log = structlog.get_logger()


def record(
    connection: Connection, topic: str, source: str, at: float, entries: Sequence[Entry]
) -> None:
    if not entries:
        return
    where = {"topic": topic, "source": source}
    rows = [
        {"event": e.event, "subject": e.subject, "reason": e.reason, "details": e.details}
        for e in entries
    ]
    connection.execute(schema.journal.insert(), [{**where, "at": at, **row} for row in rows])
    for entry in entries:
        about = {"subject": entry.subject} if entry.subject else {}
        log.info(entry.event, **where, clock=iso(at), **about, reason=entry.reason, **entry.details)
