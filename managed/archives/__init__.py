"""Files of posts that people hold. A platform's own JSON goes through its live source's parser."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from knowledge.errors import InputError
from knowledge.records import Post
from managed.archives.files import OnBadLine, TableRow, records_in, rows_in
from managed.archives.rows import Rows
from managed.formats.known import format_of


def read_posts(
    path: Path,
    on_bad_line: OnBadLine,
    keep_raw: bool = True,
    on_deleted: Callable[[str, str], None] = lambda platform, id_: None,
) -> Iterator[Post]:
    """The posts in a file, unsorted and with any repeats.

    A malformed line is reported with its number, and skipped. A fault that puts the whole file in
    doubt is an InputError. `on_deleted` gets the platform and id of each delete notice.
    """
    rows = Rows(on_bad_line, keep_raw)

    def read(number: int, record: Any) -> Iterator[Post]:
        if not isinstance(record, dict):
            on_bad_line(number, "it is not a JSON object")
        elif known := format_of(record):
            parsed = known.parse(record)
            for reason in parsed.unreadable:
                on_bad_line(number, reason)
            for id_ in parsed.deleted:
                on_deleted(known.PLATFORM, id_)
            yield from (post if keep_raw else replace(post, raw=b"") for post in parsed.posts)
        else:
            for row in rows_in(record):
                yield from rows.read(number, row)

    try:
        for number, record in records_in(path, on_bad_line):
            if isinstance(record, dict) and len(record) == 4 and (post := rows.read_usual(record)):
                yield post
            elif isinstance(record, TableRow):
                yield from rows.read(number, record)
            else:
                for item in record if isinstance(record, list) else [record]:
                    yield from read(number, item)
        yield from rows.finish()
    except InputError as fault:
        joint = ", " if str(fault).startswith("line ") else ": "
        raise InputError(f"{path}{joint}{fault}") from None
