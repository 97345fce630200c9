"""Rate limits, shared by every topic that uses a source, first come first served.

On a shared store they are counted there, over all its daemons and commands.
"""

import json
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import NamedTuple

from knowledge.errors import TemporaryError
from knowledge.plurals import counted
from knowledge.store import service_state
from knowledge.store.database import Database
from knowledge.store.source_state import shared_count
from knowledge.times import HOUR, MINUTE
from managed.formats import moment_from
from managed.sources.transport import Reply, seconds_in

Clock = Callable[[], float]
LONGEST_SLEEP = 2.5
PLACE_KEPT = 30  # seconds for which a caller that was told to come back keeps its turn
_PREFIXES = ("x-rate-limit-", "x-ratelimit-", "ratelimit-")


class Rate(NamedTuple):
    requests: int
    seconds: float


class Pacer:
    """Keeps to the documented rates, and to what the server says of its own count."""

    def __init__(self, source: str, clock: Clock, *rates: Rate, file: Path | None = None) -> None:
        """A `file` carries a long quota's count across restarts, and between commands."""
        self._file = file
        self._place = shared_count()
        self._source = source
        self._clock = clock
        self._rates = rates
        self._lock = threading.Lock()
        self._sent: deque[float] = deque(maxlen=max(rate.requests for rate in rates))
        self._waiting: dict[str, float] = {}  # when each caller is due back, in order of arrival
        self._paused_until = 0.0

    def take(self, caller: str) -> None:
        """Wait briefly for a turn, or raise with the time at which this caller's comes."""
        with self._counting():
            now = self._clock()
            turn = self._turn(caller, now)
            if is_refused := turn - now > LONGEST_SLEEP:
                self._waiting[caller] = turn
            else:
                self._waiting.pop(caller, None)
                self._sent.append(turn)
        if is_refused:
            raise self._limited(turn - now)
        if turn > now:
            time.sleep(turn - now)

    def heed(self, reply: Reply) -> None:
        """Pause if the server says that nothing is left, and raise if it refused for that."""
        remaining = _header(reply.headers, "remaining")
        reset = self._wait_for(_header(reply.headers, "reset"))
        if reply.status == 429:
            asked = reply.headers.get("retry-after")
            # With requests left in the window, it was a shorter limit that was hit.
            shorter = remaining is not None and remaining.isdecimal() and remaining != "0"
            raise self.pause(self._wait_for(asked) or (1 if shorter else reset or MINUTE))
        if remaining == "0" and reset:
            self.pause(reset)

    def pause(self, seconds: float) -> TemporaryError:
        with self._counting():
            self._paused_until = max(self._paused_until, self._clock() + seconds)
        return self._limited(seconds)

    @contextmanager
    def _counting(self) -> Iterator[None]:
        """Bring the count up to date, and keep what the caller makes of it."""
        with self._lock:
            if self._file:
                with suppress(FileNotFoundError, ValueError):  # a crash may have cut it short
                    self._sent = deque(json.loads(self._file.read_text()), self._sent.maxlen)
            if self._place:
                with self._in_store(*self._place):
                    yield
            else:
                yield
                if self._file:
                    self._file.write_text(json.dumps(list(self._sent)))

    @contextmanager
    def _in_store(self, database: Database, name: str) -> Iterator[None]:
        with database.write() as connection:
            kept = service_state.recall(connection, "", name)
            sent, self._waiting, self._paused_until = kept or ([], {}, 0)
            # A file has the calls from before the store was copied.
            calls = sorted({*sent, *self._sent}) if self._file else sent
            oldest = self._clock() - max(rate.seconds for rate in self._rates)
            self._sent = deque((at for at in calls if at > oldest), self._sent.maxlen)
            yield
            service_state.keep(
                connection, "", name, (self._sent, self._waiting, self._paused_until)
            )

    def _turn(self, caller: str, now: float) -> float:
        self._waiting = {who: due for who, due in self._waiting.items() if now < due + PLACE_KEPT}
        queue = list(self._waiting)
        ahead = queue.index(caller) if caller in self._waiting else len(queue)
        if self._sent and self._sent[-1] > now + HOUR:  # the clock has been set back
            self._sent.clear()
        turns = list(self._sent)
        for _ in range(ahead + 1):
            freed = [turns[-most] + span for most, span in self._rates if len(turns) >= most]
            turns.append(max(now, self._paused_until, *freed))
        return turns[-1]

    def _wait_for(self, header: str | None) -> float | None:
        """Servers write seconds to wait, seconds since the epoch, ISO 8601 or an HTTP date."""
        if not header:
            return None
        if (seconds := seconds_in(header)) is not None:
            return max(seconds, 1)
        try:
            moment = moment_from(header) if "T" in header[:11] else None
            if moment is None:
                moment = moment_from(
                    parsedate_to_datetime(header).isoformat() if "," in header else float(header)
                )
        except ValueError:
            return None
        return min(max(moment.seconds - self._clock(), 1), HOUR) if moment else None

    def _limited(self, seconds: float) -> TemporaryError:
        wait = counted(seconds, "second")
        message = f"{self._source}: the rate limit allows another request in {wait}."
        return TemporaryError(message, retry_after=seconds)


def _header(headers: Mapping[str, str], name: str) -> str | None:
    return next((headers[prefix + name] for prefix in _PREFIXES if prefix + name in headers), None)
