"""Messages of JSON as posts, for the Kafka source and for Spark.

Unlike a file's rows, each is read by itself: its neighbours may be on other machines.
"""

from dataclasses import replace
from typing import Any

from knowledge.errors import InputError
from managed.archives import rows
from managed.formats import Json, Parsed, UnreadableError, bluesky, mastodon, read_each, vk, x

FORMATS = {format_.PLATFORM: format_ for format_ in (x, bluesky, mastodon, vk)}


class Plain:
    """Objects with a text and a time, under any of the names that `import` knows."""

    def __init__(self, platform: str = rows.PLATFORM, *, keep_raw: bool) -> None:
        self._platform, self._keep_raw = platform, keep_raw
        self._last = self._reader()

    def parse(self, record: Any) -> Parsed:
        return read_each(record if isinstance(record, list) else [record], self._read)

    def _read(self, row: Json, parsed: Parsed) -> None:
        if not (post := len(row) == 4 and self._last.read_usual(row)):
            # The reader is kept for its shortcut, which opens once it has seen a long id whole.
            self._last = reader = self._reader()
            try:
                [post] = [*reader.read(0, row), *reader.finish()]
            except (InputError, ValueError):
                raise UnreadableError(
                    "a post has no text, no unambiguous time, or a rounded id"
                ) from None
        is_placed = post.platform == self._platform
        parsed.add(post if is_placed else replace(post, platform=self._platform), None)

    def _reader(self) -> rows.Rows:
        return rows.Rows(lambda *_: None, self._keep_raw)  # its reasons may quote the row
