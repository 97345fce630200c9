"""Messages of JSON as posts, for the Kafka source and for Spark.

Unlike a file's rows, each is read by itself: its neighbours may be on other machines.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import orjson

from knowledge.errors import InputError
from knowledge.records import Post
from managed.archives import rows
from managed.formats import Json, Parsed, UnreadableError, read_each
from managed.formats.known import format_of

Name = tuple[str, str]  # a post's platform and id


class Plain:
    """Objects with a text and a time, under any of the names that `import` knows."""

    def __init__(self, platform: str = rows.PLATFORM, *, keep_raw: bool) -> None:
        self._platform, self._keep_raw = platform, keep_raw
        self._last = self._reader()

    def parse(self, record: Any) -> Parsed:
        return read_each(record if isinstance(record, list) else [record], self._read)

    def usual(self, row: Any) -> Post | None:
        """The shortcut of `Rows`, which gives a post the platform of files."""
        return self._last.read_usual(row) if isinstance(row, dict) and len(row) == 4 else None

    def _read(self, row: Json, parsed: Parsed) -> None:
        if not (post := self.usual(row)):
            # The reader is kept for its shortcut, which opens once it has seen a long id whole.
            self._last = reader = self._reader()
            try:
                [post] = [*reader.read(0, row), *reader.finish()]
            except (InputError, ValueError):
                raise UnreadableError(
                    "a post has no text, no unambiguous time, or a rounded id"
                ) from None
        parsed.add(replace(post, platform=self._platform), None)

    def _reader(self) -> rows.Rows:
        return rows.Rows(lambda *_: None, self._keep_raw)  # its reasons may quote the row


def read_any(messages: Iterable[bytes | None]) -> tuple[Parsed, list[Name]]:
    """Whatever their formats. The posts that they delete come apart, since they need a platform."""
    found, deleted, plain = Parsed(), list[Name](), Plain(keep_raw=False)
    for message in messages:
        try:
            record = orjson.loads(message or b"")
        except orjson.JSONDecodeError:
            if message and not message.isspace():
                found.unreadable.append("a line is not valid JSON")
            continue
        for item in record if isinstance(record, list) else [record]:
            if post := plain.usual(item):
                found.posts.append(post)
                continue
            known = format_of(item)
            parsed = (known or plain).parse(item)
            found.posts += parsed.posts
            found.unreadable += parsed.unreadable
            if known:
                deleted += [(known.PLATFORM, id_) for id_ in parsed.deleted]
    return found, deleted
