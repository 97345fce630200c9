"""Reads stretches of the Jetstream firehose over one connection, and indexes them for search.

Times here are Jetstream's own: microseconds since the epoch at which the server saw an event.
"""

import logging
import time
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from knowledge.errors import PermanentError, TemporaryError
from knowledge.text import fold
from managed.formats import Json
from managed.formats import bluesky as format_
from managed.sources.pacing import Clock
from managed.sources.transport import USER_AGENT, decoded, quoted, seconds_in

MICRO = 1_000_000
_LONGEST_SILENCE = 2 * MICRO  # the network makes dozens of posts a second
_IDLE_SECONDS = 20  # the server drops a reader that falls behind
_MOST_MESSAGE_BYTES = 8 * 2**20
_TRIES_OF_A_MESSAGE = 4
_OVERHEAD = 150  # bytes that Python needs round each event kept
# At debug level it would log every post, and with it one that is later deleted.
_QUIET = logging.Logger("jetstream", logging.CRITICAL)


class Event(NamedTuple):
    at: int
    record: Json
    message: bytes


@dataclass(slots=True)
class Stretch:
    """Every post, deletion and unreadable post from `start` up to `end`."""

    start: int
    end: int
    size: int = 0  # in bytes, roughly
    times: list[int] = field(default_factory=list)  # of the posts; strictly increasing
    messages: list[bytes] = field(default_factory=list)
    deleted: list[tuple[int, str]] = field(default_factory=list)
    unreadable: list[tuple[int, str]] = field(default_factory=list)
    _lines: list[bytes] = field(default_factory=list)
    _text: bytes = b""
    _ends: list[int] = field(default_factory=list)

    def add(self, event: Event) -> None:
        parsed = format_.parse(event.record)
        self.deleted += [(event.at, id_) for id_ in parsed.deleted]
        self.unreadable += [(event.at, reason) for reason in parsed.unreadable]
        self.size += _OVERHEAD * (len(parsed.deleted) + len(parsed.unreadable))
        for post in parsed.posts:
            line = fold(" ".join([post.text, post.author_id, *post.links, "\n"])).encode()
            self.times.append(max(event.at, self.times[-1] + 1) if self.times else event.at)
            self.messages.append(event.message)
            self._lines.append(line)
            self.size += len(event.message) + len(line) + _OVERHEAD

    def seal(self, end: int) -> None:
        self.end = end
        self._text = b"".join(self._lines)
        self._ends = list(accumulate(map(len, self._lines)))
        self._lines = []

    def holding(self, needles: Iterable[bytes]) -> list[int]:
        """The posts, newest first, whose folded text holds a needle. It costs no tokenising."""
        found = set()
        for needle in needles:
            at = self._text.find(needle)
            while 0 <= at < len(self._text):
                found.add(index := bisect_right(self._ends, at))
                at = self._text.find(needle, self._ends[index])
        return sorted(found, reverse=True)


class NotKeptError(Exception):
    """The server's replay starts later than was asked."""

    def __init__(self, earliest: int) -> None:
        self.earliest = earliest


class Firehose:
    """For one thread at a time."""

    def __init__(self, url: str, clock: Clock) -> None:
        self._url = f"{url.removesuffix('/subscribe')}/subscribe?wantedCollections={format_.POSTS}"
        self._clock = clock
        self._socket: ClientConnection | None = None
        self._open = ExitStack()
        self._position = 0  # everything before it has been taken from the open connection
        self._ahead: Event | None = None  # the event that showed the last stretch to be complete
        self._used_at = 0.0
        self._garbled: deque[int] = deque(maxlen=100)  # hashes of messages

    def read(self, start: int, end: int, most_bytes: int, deadline: float) -> Stretch:
        """As much as can be had from `start` on, which may stop short of `end`."""
        stretch, reached = Stretch(start, start), start
        try:
            event = self._first(start, deadline)
            while event.at < end and (stretch.size < most_bytes or event.at <= reached):
                if event.at >= start:
                    reached = max(reached, event.at)
                    stretch.add(event)
                event = self._next(deadline, reached)
            reached = min(event.at, end)
            self._position, self._ahead, self._used_at = reached, event, time.monotonic()
        except TemporaryError:
            self.close()
            if reached == start:
                raise
        stretch.seal(reached)
        return stretch

    def oldest(self, deadline: float) -> int:
        """When the first event that the server still keeps was seen."""
        try:
            self._connect(1, deadline)
            return self._next(deadline, 0).at
        finally:
            self.close()

    def close(self) -> None:
        self._socket = self._ahead = None
        self._open.close()

    def _first(self, start: int, deadline: float) -> Event:
        fresh = time.monotonic() - self._used_at < _IDLE_SECONDS
        if self._ahead and fresh and self._position == start:
            return self._ahead
        self._connect(start - 1, deadline)
        event = self._next(deadline, start)
        # The server skips silently over what it no longer keeps. A pause of its own looks the same.
        if event.at - start > _LONGEST_SILENCE:
            if (earliest := self.oldest(deadline)) > start:
                raise NotKeptError(earliest)
            self._connect(start - 1, deadline)
            event = self._next(deadline, start)
        return event

    def _connect(self, cursor: int, deadline: float) -> None:
        self.close()
        try:
            opening = connect(
                f"{self._url}&cursor={cursor}",
                open_timeout=max(deadline - time.monotonic(), 0.001),
                close_timeout=0.1,
                ping_interval=None,
                max_size=_MOST_MESSAGE_BYTES,
                user_agent_header=USER_AGENT,
                logger=_QUIET,
            )
            self._socket = self._open.enter_context(opening)
        except InvalidStatus as refusal:
            status, headers = refusal.response.status_code, refusal.response.headers
            message = f"jetstream: the server refused the connection with status {status}."
            if status < 500 and status not in (408, 429):
                raise PermanentError(f"{message} Check `url`.") from None
            wait = seconds_in(next(iter(headers.get_all("Retry-After")), None))
            raise TemporaryError(message, retry_after=wait) from None
        except (OSError, EOFError, WebSocketException) as error:
            raise _lost(error) from None

    def _next(self, deadline: float, last: int) -> Event:
        assert self._socket
        try:
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            message = self._socket.recv(left, decode=False)
        except (OSError, WebSocketException) as error:
            raise _lost(error) from None
        record = decoded(message)
        if not isinstance(record, dict):
            self._garbled.append(hash(message))
            if self._garbled.count(hash(message)) < _TRIES_OF_A_MESSAGE:
                raise TemporaryError("jetstream: a message was cut short, or is not JSON.")
            record = {}  # it always comes like this: an unreadable post must not dam the stream
        if "error" in record or "errors" in record:
            raise TemporaryError(f"jetstream: the server ended the stream ({quoted(record)}).")
        at = record.get("time_us")
        # An event with no date, or one from the future, does not say how far the stream is.
        if not isinstance(at, int) or at > (self._clock() + 300) * MICRO:
            at = last
        return Event(at, record, message)


def _lost(error: Exception) -> TemporaryError:
    cause = "no news in time" if isinstance(error, TimeoutError) else quoted(error)
    return TemporaryError(f"jetstream: the connection failed: {cause}.")
