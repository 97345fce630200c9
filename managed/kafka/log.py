"""Reads ranges of offsets from a Kafka topic. It joins no group, and commits nothing."""

import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import accumulate
from typing import NamedTuple

from knowledge.policies.sources import KafkaSettings
from managed.kafka.client import Client, Consumer, KafkaError, KafkaException, TopicPartition

_BATCH = 2_000
_PROBE = 15  # messages whose middle time stands for a place in a partition
_SCAN = 500  # messages that are quicker to read than to search
# A new message that is put before a cursor is lost, while an old one after it is only read again.
_CAUTION = 10

Offsets = list[int]  # one for each partition


class Entry(NamedTuple):
    partition: int
    offset: int
    stamp: int  # Kafka's timestamp, in microseconds
    value: bytes | None


class Extent(NamedTuple):
    cluster: str
    lows: Offsets  # the first that is still kept
    highs: Offsets  # the next to be written


class Log:
    """For one thread at a time. Deadlines are of `time.monotonic`."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._topic = settings.topic
        self._client = Client(settings)
        self._config = {
            "group.id": settings.group,
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "error",  # by default it would skip silently to the end
            "queued.max.messages.kbytes": 16_384,
            # A fetch that waits for news would hold up the next range.
            "fetch.wait.max.ms": 10,
            "fetch.queue.backoff.ms": 10,
        }
        self._consumer: Consumer | None = None

    def extent(self, deadline: float) -> Extent:
        with self._connected() as consumer:
            cluster = consumer.list_topics(self._topic, _left(deadline))
            topic = cluster.topics[self._topic]
            if topic.error:
                raise KafkaException(topic.error)
            ends = [
                consumer.get_watermark_offsets(TopicPartition(self._topic, one), _left(deadline))
                for one in range(len(topic.partitions))
            ]
        return Extent(str(cluster.cluster_id), [low for low, _ in ends], [high for _, high in ends])

    def entries(self, ranges: Mapping[int, range], deadline: float) -> Generator[list[Entry]]:
        """Batches of what the partitions hold. Compaction and transactions leave offsets unused."""
        stops = {partition: wanted.stop for partition, wanted in ranges.items() if wanted}
        if not stops:
            return
        left = sum(map(len, ranges.values()))
        with self._connected() as consumer:
            starts = [TopicPartition(self._topic, one, ranges[one].start) for one in stops]
            consumer.incremental_assign(starts)
            try:
                while stops:
                    batch = _take(consumer, stops, min(left, _BATCH), deadline)
                    left -= len(batch)
                    yield batch
            finally:
                consumer.unassign()

    def offsets_at(self, at: int, lows: Offsets, highs: Offsets, deadline: float) -> Offsets:
        """Where, within the bounds, each partition's timestamps pass `at`.

        The brokers' own search gives the first later timestamp, so that a single message dated in
        the future would answer for all times. This one bisects, and goes by the majority.
        """
        ranges = dict(enumerate(map(range, lows, highs)))
        while wide := {one: wanted for one, wanted in ranges.items() if len(wanted) > _SCAN}:
            probes = {one: wanted[len(wanted) // 2 :][:_PROBE] for one, wanted in wide.items()}
            for one, stamps in self._stamps(probes, deadline).items():
                # A probe that finds nothing, in a compacted stretch, leans to the earlier side.
                if 2 * sum(stamp < at for _, stamp in stamps) > len(stamps):
                    ranges[one] = range(probes[one].start, ranges[one].stop)
                else:
                    ranges[one] = range(ranges[one].start, probes[one].stop)
        offsets = []
        for one, stamps in self._stamps(ranges, deadline).items():
            gains = list(accumulate((1 if t < at else -_CAUTION for _, t in stamps), initial=0))
            earlier = gains.index(max(gains))
            offsets.append(stamps[earlier - 1][0] + 1 if earlier else ranges[one].start)
        return offsets

    def first_stamp(self, extent: Extent, deadline: float) -> int | None:
        """The time of the oldest message that is kept."""
        kept = map(range, extent.lows, extent.highs)
        found = self._stamps({one: wanted[:_SCAN] for one, wanted in enumerate(kept)}, deadline)
        return min((stamp for stamps in found.values() for _, stamp in stamps), default=None)

    def close(self) -> None:
        consumer, self._consumer = self._consumer, None
        if consumer is not None:
            with suppress(KafkaException):
                consumer.close()

    def _stamps(
        self, ranges: Mapping[int, range], deadline: float
    ) -> dict[int, list[tuple[int, int]]]:
        stamps: dict[int, list[tuple[int, int]]] = {partition: [] for partition in ranges}
        for batch in self.entries(ranges, deadline):
            for entry in batch:
                stamps[entry.partition].append((entry.offset, entry.stamp))
        return stamps

    @contextmanager
    def _connected(self) -> Iterator[Consumer]:
        if self._consumer is None:
            self._consumer = self._client.open(Consumer, self._config)
        try:
            yield self._consumer
        except KafkaException as failure:
            with suppress(KafkaException):
                self._consumer.poll(0)
            fault = self._client.fault(failure.args[0], self._topic)
            self.close()  # a new one connects at once, where this one would be backing off
            raise fault from None


def _take(consumer: Consumer, stops: dict[int, int], most: int, deadline: float) -> list[Entry]:
    """One batch. A partition that has reached its stop leaves `stops`."""
    batch = []
    for message in consumer.consume(max(most, 1), min(_left(deadline), 0.02)):
        error, partition, offset = message.error(), message.partition(), message.offset()
        if error and error.code() != KafkaError._PARTITION_EOF:
            raise KafkaException(error)
        if partition not in stops or offset is None:
            continue
        if not error:
            if offset < stops[partition]:
                stamp = message.timestamp()[1] * 1_000
                batch.append(Entry(partition, offset, stamp, message.value()))
            offset += 1
        if offset >= stops[partition]:
            del stops[partition]
            consumer.incremental_unassign([TopicPartition(str(message.topic()), partition)])
    return batch


def _left(deadline: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "no answer came in time"))
    return left
