"""A firehose that others publish to Kafka, behind the interface of a search."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from knowledge.errors import InputError, PermanentError
from knowledge.source_settings import KafkaSettings
from knowledge.times import HOUR, MINUTE
from managed.archives.rows import Rows
from managed.formats import Json, Parsed, UnreadableError, bluesky, mastodon, read_each, vk, x
from managed.kafka.feed import Feed
from managed.sources.base import ALL_KINDS, Capabilities
from managed.sources.buffered import BufferedSource
from managed.sources.capabilities import LIKE
from managed.sources.pacing import Clock
from managed.sources.stretch import Stretch
from managed.sources.transport import decoded

_FORMATS = {format_.PLATFORM: format_ for format_ in (x, bluesky, mastodon, vk)}
PLAIN_PLATFORM = "kafka"  # not that of plain files, whose ids may be the same


class KafkaSource(BufferedSource):
    name = "kafka"
    credential = "kafka"

    def __init__(self, settings: KafkaSettings, state_folder: Path, clock: Clock) -> None:
        format_ = _FORMATS.get(settings.format)
        self.platform = settings.format if format_ else PLAIN_PLATFORM
        self.capabilities = Capabilities(
            kinds=LIKE["bluesky"].kinds if format_ is bluesky else ALL_KINDS,
            query_length=100_000,
            counts=False,
            look_back=settings.replay_hours * HOUR,
            delay=10,
            page_sizes=(1, 1_000),
            poll_waits=(10, MINUTE),  # waiting saves nothing: every message is read anyway
        )
        parse = format_.parse if format_ else _parse_plain
        super().__init__(parse, settings.buffer_megabytes, settings.timeout, clock)
        self._settings = settings
        self._feed = Feed(settings, state_folder, clock)

    def read(self, stretch: Stretch, end: int, deadline: float) -> int:
        self._feed.read(stretch, end, deadline)
        return end

    def verify(self) -> None:
        """In the wrong format, a busy feed would look like a silent one."""
        with self.reading:
            messages = self._feed.latest(time.monotonic() + self._settings.timeout)
        records = list(map(decoded, messages))
        seen = [name for name, one in _FORMATS.items() if any(map(one.recognises, records))]
        if not seen and any(_parse_plain(record).posts for record in records):
            seen = ["plain"]
        if seen and self._settings.format not in seen and not self._reads_any(records):
            raise PermanentError(
                f"kafka: the newest messages of {self._settings.topic} are not in the format "
                f"`{self._settings.format}`: set `format: {seen[0]}`."
            )

    def close(self) -> None:
        with self.reading:
            self._feed.close()

    def _reads_any(self, records: list[Any]) -> bool:
        return any(self._parse(record).posts for record in records)


def _parse_plain(record: Any) -> Parsed:
    """An object with a text and a time, under any of the names that `import` knows."""
    return read_each(record if isinstance(record, list) else [record], _read_plain)


def _read_plain(row: Json, parsed: Parsed) -> None:
    # The reader's own reasons may quote the row, which the journal must not.
    rows = Rows(lambda *_: None, keep_raw=True)
    try:
        post = rows.read_usual(row) if len(row) == 4 else None
        posts = [post] if post else [*rows.read(0, row), *rows.finish()]
    except InputError:
        posts = []
    if not posts:
        raise UnreadableError("a message has no text, no unambiguous time, or a rounded id")
    parsed.add(replace(posts[0], platform=PLAIN_PLATFORM), None)
