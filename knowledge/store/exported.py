"""A post as it leaves the product: in an export, through the Kafka sink, or from Spark."""

from collections.abc import Iterable
from typing import Any

from knowledge.pseudonyms import Pseudonyms
from knowledge.records import Post
from knowledge.store.schema import DELIVERED, posts, verdicts
from knowledge.times import iso

Record = dict[str, Any]  # ready for JSON

_OF_POST = (
    *("id", "platform", "created_at", "author_id", "author_name", "text", "language"),
    *("repost_of", "thread_id", "url", "links"),
)
COLUMNS = (
    *posts.c[_OF_POST],
    *verdicts.c["topic", "source"],
    DELIVERED.label("relevant"),
    *verdicts.c["score", "quarantine", "clause", "by_seed", "weight"],
)
FIELDS = tuple(str(column.name) for column in COLUMNS)


def from_row(values: Iterable[Any], pseudonyms: Pseudonyms | None) -> Record:
    """Of a stored post, from its `COLUMNS`."""
    return _finished(dict(zip(FIELDS, values, strict=True)), pseudonyms)


def from_post(post: Post, pseudonyms: Pseudonyms | None, **verdict: Any) -> Record:
    """Of a post that is not stored, with those fields of a verdict that it has."""
    return _finished({name: getattr(post, name) for name in _OF_POST} | verdict, pseudonyms)


def _finished(record: Record, pseudonyms: Pseudonyms | None) -> Record:
    record["created_at"] = iso(record["created_at"])
    if pseudonyms:
        for disguise, fields in (
            (pseudonyms.author, ("author_id", "author_name")),
            (pseudonyms.post_id, ("id", "repost_of", "thread_id", "url")),
            (pseudonyms.text, ("text", "clause", "quarantine")),
        ):
            record |= {field: disguise(record[field]) for field in fields if record.get(field)}
        record["links"] = [pseudonyms.link(link) for link in record["links"]]
    return record
