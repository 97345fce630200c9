"""Which posts to export, and the plain record of each."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from sqlalchemy import Connection, Select, select, true

from console.pseudonyms import Pseudonyms
from knowledge.schema import posts, verdicts
from knowledge.times import iso

Record = dict[str, Any]

_DELIVERED = verdicts.c.relevant & verdicts.c.quarantine.is_(None)
_VERDICTS = {
    "delivered": _DELIVERED,
    "rejected": ~verdicts.c.relevant & verdicts.c.quarantine.is_(None),
    "quarantined": verdicts.c.quarantine.is_not(None),
    "all": true(),
}
_COLUMNS = (
    *posts.c["id", "platform", "created_at", "author_id", "author_name", "text", "language"],
    *posts.c["repost_of", "thread_id", "url", "links"],
    *verdicts.c["topic", "source"],
    _DELIVERED.label("relevant"),
    *verdicts.c["score", "quarantine", "clause", "by_seed", "weight"],
)
FIELDS = tuple(str(column.name) for column in _COLUMNS)


@dataclass(frozen=True, slots=True)
class Selection:
    topic: str
    verdict: str = "delivered"  # or rejected, quarantined, all
    since: float | None = None
    until: float | None = None  # exclusive

    def rows(self) -> Select[*tuple[Any, ...]]:
        """Oldest first, and never a post that was erased."""
        query = (
            select(*_COLUMNS)
            .join_from(verdicts, posts, posts.c.number == verdicts.c.post)
            .where(verdicts.c.topic == self.topic, _VERDICTS[self.verdict])
            .where(posts.c.deleted_at.is_(None))
            .order_by(verdicts.c.created_at, verdicts.c.post)
        )
        if self.since is not None:
            query = query.where(verdicts.c.created_at >= self.since)
        if self.until is not None:
            query = query.where(verdicts.c.created_at < self.until)
        return query


def records(
    connection: Connection, selection: Selection, pseudonyms: Pseudonyms | None = None
) -> Iterator[Record]:
    """One dict of `FIELDS` for each post, ready for JSON."""
    rows = connection.execute(selection.rows().execution_options(yield_per=500))
    for row in chain.from_iterable(rows.partitions()):
        record = dict(zip(FIELDS, row, strict=True))
        record["created_at"] = iso(record["created_at"])
        yield _disguised(record, pseudonyms) if pseudonyms else record


def _disguised(record: Record, pseudonyms: Pseudonyms) -> Record:
    for disguise, fields in (
        (pseudonyms.author, ("author_id", "author_name")),
        (pseudonyms.post_id, ("id", "repost_of", "thread_id", "url")),
        (pseudonyms.text, ("text", "clause", "quarantine")),
    ):
        for field in fields:
            record[field] = record[field] and disguise(record[field])
    record["links"] = [pseudonyms.link(link) for link in record["links"]]
    return record
