"""A firehose that others publish to Kafka, behind the interface of a search."""

import time
from typing import Any

from knowledge.errors import PermanentError
from knowledge.policies.sources import KafkaSettings
from knowledge.store.database import Database
from knowledge.times import HOUR, MINUTE
from managed.formats import bluesky, decoded
from managed.formats.known import FORMATS
from managed.kafka.feed import Feed
from managed.kafka.messages import Plain
from managed.sources.base import ALL_KINDS, Capabilities
from managed.sources.buffered import BufferedSource
from managed.sources.capabilities import LIKE
from managed.sources.pacing import Clock
from managed.sources.stretch import Stretch


class KafkaSource(BufferedSource):
    name = "kafka"

    def __init__(self, settings: KafkaSettings, database: Database, clock: Clock) -> None:
        format_ = FORMATS.get(settings.format)
        self.credential = f"kafka:{settings.topic}"
        # Two feeds of plain posts may both count from 1.
        self.platform = settings.format if format_ else f"kafka-{settings.topic}"
        self._plain = Plain(self.platform, keep_raw=True)
        self.capabilities = Capabilities(
            kinds=LIKE["bluesky"].kinds if format_ is bluesky else ALL_KINDS,
            query_length=100_000,
            counts=False,
            look_back=settings.replay_hours * HOUR,
            delay=10,
            page_sizes=(1, 1_000),
            poll_waits=(10, MINUTE),  # waiting saves nothing: every message is read anyway
        )
        parse = format_.parse if format_ else self._plain.parse
        super().__init__(parse, settings.buffer_megabytes, settings.timeout, clock)
        self._settings = settings
        self._feed = Feed(settings, database, clock)

    def read(self, stretch: Stretch, end: int, deadline: float) -> int:
        self._feed.read(stretch, end, deadline)
        return end

    def verify(self) -> None:
        """In the wrong format, a busy feed would look like a silent one."""
        with self.reading:
            messages = self._feed.latest(time.monotonic() + self._settings.timeout)
        records = list(map(decoded, messages))
        seen = [name for name, one in FORMATS.items() if any(map(one.recognises, records))]
        if not seen and any(self._plain.parse(record).posts for record in records):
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
