"""Reads stretches of the Jetstream firehose over one connection.

Times here are Jetstream's own: microseconds since the epoch at which the server saw an event.
"""

import time
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from knowledge.errors import TemporaryError
from managed.formats import bluesky as format_
from managed.formats import decoded
from managed.formats.skimming import skim_events
from managed.sources.buffered import NotKeptError
from managed.sources.pacing import Clock
from managed.sources.stretch import MICRO, Stretch
from managed.sources.transport import quoted
from managed.sources.websocket import WebSocket

_LONGEST_SILENCE = 2 * MICRO  # the network makes dozens of posts a second
_IDLE_SECONDS = 20  # the server drops a reader that falls behind
_TRIES_OF_A_MESSAGE = 4
_GROWTH = 4  # a message takes up to this many times its length in a stretch


class Events(NamedTuple):
    times: list[int]
    messages: list[bytes]
    lines: list[str | None]

    def split(self, at: int) -> tuple["Events", "Events"]:
        times, messages, lines = self
        return (
            Events(times[:at], messages[:at], lines[:at]),
            Events(times[at:], messages[at:], lines[at:]),
        )


class Firehose:
    """For one thread at a time."""

    def __init__(self, url: str, clock: Clock) -> None:
        self._url = f"{url.removesuffix('/subscribe')}/subscribe?wantedCollections={format_.POSTS}"
        self._clock = clock
        self._socket: WebSocket | None = None
        self._position = 0  # everything before it has been taken from the open connection
        self._ahead = Events([], [], [])  # received, and not yet taken
        self._latest = 0  # the time of the newest event received
        self._fault: TemporaryError | None = None  # what follows the events ahead
        self._used_at = 0.0
        self._garbled: deque[int] = deque(maxlen=100)  # hashes of messages

    def read(self, stretch: Stretch, end: int, deadline: float) -> int:
        """Fill the stretch, and say how far it reaches, which may be short of `end`."""
        start = reached = stretch.start
        try:
            self._go_to(start, deadline)
            while (at := self._next_time(deadline)) < end and (not stretch.full or at <= reached):
                times, messages, _ = self._ahead
                fitting = stretch.room // (_GROWTH * max(map(len, messages)) + 1)
                taken, self._ahead = self._ahead.split(
                    min(bisect_left(times, end), max(fitting, 1))
                )
                stretch.add(*taken)
                reached = max(reached, taken.times[-1])
            reached = min(at, end)
            self._position, self._used_at = reached, time.monotonic()
        except TemporaryError:
            self.close()
            if reached == start:
                raise
        return reached

    def oldest(self, deadline: float) -> int:
        """When the first event that the server still keeps was seen."""
        try:
            return self._connect(1, deadline)
        finally:
            self.close()

    def close(self) -> None:
        socket, self._socket = self._socket, None
        self._ahead, self._fault = Events([], [], []), None
        if socket:
            socket.close()

    def _go_to(self, start: int, deadline: float) -> None:
        fresh = time.monotonic() - self._used_at < _IDLE_SECONDS
        if self._socket and fresh and self._position == start:
            return
        # The server skips silently over what it no longer keeps. A pause of its own looks the same.
        if self._connect(start - 1, deadline) - start > _LONGEST_SILENCE:
            if (earliest := self.oldest(deadline)) > start:
                raise NotKeptError(earliest)
            self._connect(start - 1, deadline)

    def _connect(self, cursor: int, deadline: float) -> int:
        """The time of the first event."""
        self.close()
        self._socket = WebSocket("jetstream", f"{self._url}&cursor={cursor}", deadline)
        self._latest = cursor
        return self._next_time(deadline)

    def _next_time(self, deadline: float) -> int:
        assert self._socket
        while not self._ahead.times:
            if self._fault:
                raise self._fault
            messages = self._socket.receive(deadline)
            stated, lines = skim_events(messages)
            times: list[int] = []
            try:
                times.extend(self._dated(stated, messages))
            except TemporaryError as fault:
                self._fault = fault
            self._ahead, _ = Events(times, messages, lines).split(len(times))
        return self._ahead.times[0]

    def _dated(self, stated: list[int | None], messages: list[bytes]) -> Iterator[int]:
        """Times that never fall, so that an event out of order is not left behind by a cursor."""
        soon = int((self._clock() + 300) * MICRO)
        for row, at in enumerate(stated):
            if at is None:
                at = self._time_in(messages[row])
            # An event with no date, or one from the future, does not say how far the stream is.
            if self._latest < at <= soon:
                self._latest = at
            yield self._latest

    def _time_in(self, message: bytes) -> int:
        """Of a message that is not of the usual shape; 0 if it has none."""
        record = decoded(message)
        if not isinstance(record, dict):
            self._garbled.append(hash(message))
            if self._garbled.count(hash(message)) < _TRIES_OF_A_MESSAGE:
                raise TemporaryError("jetstream: a message was cut short, or is not JSON.")
            return 0  # it always comes like this: an unreadable post must not dam the stream
        if "error" in record or "errors" in record:
            raise TemporaryError(f"jetstream: the server ended the stream ({quoted(record)}).")
        return at if isinstance(at := record.get("time_us"), int) else 0
