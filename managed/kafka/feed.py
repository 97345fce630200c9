"""A Kafka topic's partitions as one feed in order of time. Times are in microseconds."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from operator import gt, le, lt, sub

from knowledge.policies.sources import KafkaSettings
from knowledge.store.database import Database
from knowledge.times import DAY, HOUR, MINUTE
from managed.kafka.log import Entry, Extent, Log
from managed.kafka.marks import Mark, Marks
from managed.sources.buffered import NotKeptError
from managed.sources.pacing import Clock
from managed.sources.stretch import MICRO, Stretch

_PRESENT = MINUTE * MICRO  # a window that ends this near to now takes all that has arrived
_NEAR = 15 * MINUTE * MICRO  # marks this close need none between them
# The loop keeps clear of the oldest minutes that a source offers, and must not miss a first post.
_MARGIN = 10 * MINUTE * MICRO
_LAST = 2**62
_OVERHEAD = 200  # bytes that Python needs round each message
_FILL = 0.9  # of a stretch, to aim for
_SAMPLE = 20  # messages from each partition


class Feed:
    """For one thread at a time."""

    def __init__(self, settings: KafkaSettings, database: Database, clock: Clock) -> None:
        self._settings, self._database, self._clock = settings, database, clock
        self._log = Log(settings)
        self._most_bytes = int(settings.buffer_megabytes * 2**20) // 8  # raw, in one stretch
        self._most = max(self._most_bytes // 2_000, 1)  # messages; it follows their size

    def read(self, stretch: Stretch, end: int, deadline: float) -> None:
        """Fill the stretch up to `end`. If it cannot hold so much, its start moves later.

        Pages run backwards, so a backlog that is cut in this way is read only once.
        """
        view = self._view(deadline)
        start, entries = stretch.start, None
        while entries is None:
            most = self._most
            start, marks = view.enclose(start, end, most)
            ranges = view.kept_between(marks[0], marks[-1])
            count = sum(map(len, ranges.values()))
            self._most = max(count // 2, 1)  # in case these are too large, or too slow
            entries = self._fetch(ranges, deadline, may_split=count > 1 and end - start > 1)
        size = sum(len(entry.value or b"") + _OVERHEAD for entry in entries)
        fitting = int(_FILL * self._most_bytes * len(entries) / size) if size else most
        self._most = max(min(2 * most, fitting), 1)
        entries = [entry for entry in entries if entry.value is not None]  # not tombstones
        stretch.start = start
        stretch.add(list(_times(entries, marks)), [entry.value or b"" for entry in entries])
        if lost := _count(marks[0], marks[-1]) - count:
            stretch.unreadable.append((start, f"Kafka no longer keeps {lost:,} messages"))

    def latest(self, deadline: float) -> list[bytes]:
        """A few of the newest messages."""
        extent = self._log.extent(deadline)
        kept = map(range, extent.lows, extent.highs)
        batches = self._log.entries({n: one[-_SAMPLE:] for n, one in enumerate(kept)}, deadline)
        return [entry.value for batch in batches for entry in batch if entry.value]

    def close(self) -> None:
        self._log.close()

    def _fetch(
        self, ranges: dict[int, range], deadline: float, may_split: bool
    ) -> list[Entry] | None:
        """None if they are too large for one stretch."""
        entries: list[Entry] = []
        size = 0
        with closing(self._log.entries(ranges, deadline)) as batches:
            for batch in batches:
                entries += batch
                size += sum(len(entry.value or b"") for entry in batch)
                if may_split and size > self._most_bytes:
                    return None
        return entries

    def _view(self, deadline: float) -> "_View":
        extent, now = self._log.extent(deadline), int(self._clock() * MICRO)
        marks = Marks(self._database, f"{extent.cluster} {self._settings.topic}", len(extent.lows))
        marks.forget_before(now - int((self._settings.replay_hours * HOUR + DAY) * MICRO))
        if (last := marks.at_or_before(_LAST)) and _is_beyond(last, extent):
            extent = self._log.extent(deadline)  # another daemon may have just made that mark
            if _is_beyond(last, extent):
                marks.forget_before(_LAST)  # the topic was made anew, so its offsets mean nothing
        return _View(self._log, marks, extent, now, deadline)


@dataclass
class _View:
    """The topic and its marks during one read."""

    log: Log
    marks: Marks
    extent: Extent
    now: int
    deadline: float

    def enclose(self, start: int, end: int, most: int) -> tuple[int, list[Mark]]:
        """A start that leaves few enough messages before `end`, and the marks round that span."""
        upper = self.marks.at_or_after(end) or self._pin(end)
        if inner := self.marks.between(start, end):
            start = max((one.at for one in inner if _count(one, inner[-1]) > most), default=start)
        self._check_kept(start)
        lower = self.marks.at_or_before(start) or self._pin(start)
        # A new mark may move a stray message past a cursor, so those that exist are preferred.
        if upper.at - lower.at > _NEAR or _count(lower, upper) > most:
            upper, lower = self._pin(end), self._pin(start)
            if (count := _count(lower, upper)) > most:
                guess = self._pin(end - max(int((end - start) * _FILL * most / count), 1))
                if _count(guess, upper) > most / 4:  # or else the rate is far from even
                    lower = guess
            while _count(lower, upper) > most and end - lower.at > 1:
                lower = self._pin((lower.at + end) // 2)
            start = lower.at
        return start, self.marks.between(lower.at, upper.at)

    def kept_between(self, lower: Mark, upper: Mark) -> dict[int, range]:
        starts = map(max, lower.offsets, self.extent.lows)
        return dict(enumerate(map(range, starts, upper.offsets)))

    def _check_kept(self, start: int) -> None:
        """Raise `NotKeptError` if every partition begins after `start`."""
        lows, before = self.extent.lows, self.marks.at_or_before(start)
        if before and not any(map(lt, before.offsets, lows)):
            return
        if not all(map(le, self._pin(start).offsets, lows)):
            return
        first = self.log.first_stamp(self.extent, self.deadline)
        has_expired = any(lows)
        earliest = self.now - _MARGIN
        if first is not None:
            earliest = min(earliest, first if has_expired else first - _MARGIN)
        # A mark knows better than a timestamp that messages had come, or that none had.
        for mark in self.marks.between(start + 1, earliest):
            if not has_expired or any(map(gt, mark.offsets, lows)):
                earliest = mark.at - 1
                break
        earliest -= earliest % MICRO
        if earliest > start:
            self.marks.forget_before(earliest)
            self.marks.add(Mark(earliest, lows))
            raise NotKeptError(earliest)

    def _pin(self, at: int) -> Mark:
        """The mark at that moment, which is made if there is none."""
        before, after = self.marks.at_or_before(at), self.marks.at_or_after(at)
        if before and before.at == at:
            return before
        highs = after.offsets if after else self.extent.highs
        if not after and at >= self.now - _PRESENT:
            offsets = highs
        elif before and after and after.at - before.at <= MICRO:
            # Timestamps cannot part a burst, and windows are whole seconds.
            share = (at - before.at) / (after.at - before.at)
            pairs = zip(before.offsets, highs, strict=True)
            offsets = [low + int((high - low) * share) for low, high in pairs]
        else:
            lows = map(max, before.offsets, self.extent.lows) if before else self.extent.lows
            offsets = self.log.offsets_at(at, list(map(min, lows, highs)), highs, self.deadline)
        return self.marks.add(Mark(at, offsets))


def _is_beyond(mark: Mark, extent: Extent) -> bool:
    return len(mark.offsets) > len(extent.highs) or any(map(gt, mark.offsets, extent.highs))


def _count(lower: Mark, upper: Mark) -> int:
    return sum(map(sub, upper.offsets, lower.offsets))


def _times(entries: list[Entry], marks: list[Mark]) -> Iterator[int]:
    """Each message's timestamp, as far as the marks round it allow."""
    offsets = list(zip(*(mark.offsets for mark in marks), strict=True))  # by partition
    moments = [mark.at for mark in marks]
    for partition, offset, stamp, _ in entries:
        after = bisect_right(offsets[partition], offset)
        yield min(max(stamp, moments[after - 1]), moments[after] - 1)
