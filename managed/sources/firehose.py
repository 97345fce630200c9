"""Reads stretches of the Jetstream firehose over one connection.

Times here are Jetstream's own: microseconds since the epoch at which the server saw an event.
"""

import logging
import time
from collections import deque
from contextlib import ExitStack
from typing import NamedTuple

from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from knowledge.errors import PermanentError, TemporaryError
from managed.formats import bluesky as format_
from managed.sources.buffered import NotKeptError
from managed.sources.pacing import Clock
from managed.sources.stretch import MICRO, Stretch
from managed.sources.transport import USER_AGENT, decoded, quoted, seconds_in

_LONGEST_SILENCE = 2 * MICRO  # the network makes dozens of posts a second
_IDLE_SECONDS = 20  # the server drops a reader that falls behind
_MOST_MESSAGE_BYTES = 8 * 2**20
_TRIES_OF_A_MESSAGE = 4
# At debug level it would log every post, and with it one that is later deleted.
_QUIET = logging.Logger("jetstream", logging.CRITICAL)


class Event(NamedTuple):
    at: int
    message: bytes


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

    def read(self, stretch: Stretch, end: int, deadline: float) -> int:
        """Fill the stretch, and say how far it reaches, which may be short of `end`."""
        start = reached = stretch.start
        try:
            event = self._first(start, deadline)
            while event.at < end and (not stretch.full or event.at <= reached):
                if event.at >= start:
                    reached = max(reached, event.at)
                    stretch.add([event.at], [event.message])
                event = self._next(deadline, reached)
            reached = min(event.at, end)
            self._position, self._ahead, self._used_at = reached, event, time.monotonic()
        except TemporaryError:
            self.close()
            if reached == start:
                raise
        return reached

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
            record, message = {}, b"{}"  # it always comes so, and must not dam the stream
        if "error" in record or "errors" in record:
            raise TemporaryError(f"jetstream: the server ended the stream ({quoted(record)}).")
        at = record.get("time_us")
        # An event with no date, or one from the future, does not say how far the stream is.
        if not isinstance(at, int) or at > (self._clock() + 300) * MICRO:
            at = last
        return Event(at, message)


def _lost(error: Exception) -> TemporaryError:
    cause = "no news in time" if isinstance(error, TimeoutError) else quoted(error)
    return TemporaryError(f"jetstream: the connection failed: {cause}.")
