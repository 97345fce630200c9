"""Files of posts that people hold."""

from collections.abc import Callable, Iterator
from pathlib import Path

import orjson

from knowledge.dates import parse_moment
from knowledge.errors import InputError
from knowledge.records import Post


def read_posts(
    path: Path, on_bad_line: Callable[[int, str], None], keep_raw: bool = True
) -> Iterator[Post]:
    """The posts in a file, in its order. A malformed line is reported by number, and skipped."""
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if line.isspace():
                continue
            try:
                record = orjson.loads(line)
                id_, author, text = str(record["id"]), str(record["author_id"]), record["text"]
                if not isinstance(text, str):
                    raise InputError("its text is not a string")
                moment = parse_moment(record["created_at"])
                yield Post("file", id_, moment, author, text, raw=line.strip() if keep_raw else b"")
            except KeyError as fault:
                on_bad_line(number, f"it has no {fault}")
            except (ValueError, TypeError):
                on_bad_line(number, "it is not a JSON object")
            except InputError as fault:
                on_bad_line(number, str(fault))
