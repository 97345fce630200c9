"""Which posts to export."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from sqlalchemy import Connection, Select, select, true

from knowledge.pseudonyms import Pseudonyms
from knowledge.store.exported import COLUMNS, Record, from_row
from knowledge.store.schema import DELIVERED, posts, verdicts

_VERDICTS = {
    "delivered": DELIVERED,
    "rejected": ~verdicts.c.relevant & verdicts.c.quarantine.is_(None),
    "quarantined": verdicts.c.quarantine.is_not(None),
    "all": true(),
}


@dataclass(frozen=True, slots=True)
class Selection:
    topic: str
    verdict: str = "delivered"  # or rejected, quarantined, all
    since: float | None = None
    until: float | None = None  # exclusive

    def rows(self) -> Select[*tuple[Any, ...]]:
        """Oldest first, and never a post that was erased."""
        query = (
            select(*COLUMNS)
            .join_from(verdicts, posts, posts.c.number == verdicts.c.post)
            .where(verdicts.c.topic == self.topic, _VERDICTS[self.verdict])
            .where(posts.c.deleted_at.is_(None))
            .order_by(verdicts.c.created_at, verdicts.c.post)
            .execution_options(yield_per=500)
        )
        if self.since is not None:
            query = query.where(verdicts.c.created_at >= self.since)
        if self.until is not None:
            query = query.where(verdicts.c.created_at < self.until)
        return query


def records(
    connection: Connection, selection: Selection, pseudonyms: Pseudonyms | None = None
) -> Iterator[Record]:
    for row in chain.from_iterable(connection.execute(selection.rows()).partitions()):
        yield from_row(row, pseudonyms)
