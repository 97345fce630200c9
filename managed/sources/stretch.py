"""A stretch of a feed's raw messages, kept in memory and indexed for search.

Times here are the feed's own: microseconds since the epoch at which its server saw a message.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import Any

from knowledge.text import fold
from managed.formats import Parsed
from managed.sources.transport import decoded

MICRO = 1_000_000
_OVERHEAD = 150  # bytes that Python needs round each message kept

Parse = Callable[[Any], Parsed]  # `parse` of a module in `managed.formats`


class Stretch:
    """Every post, deletion and unreadable post from `start` up to `end`.

    A feed calls `add` and looks at `start` and `full`. The rest is for `BufferedSource`.
    """

    def __init__(self, parse: Parse, start: int, most_bytes: int) -> None:
        self.start = self.end = start
        self.size = 0  # in bytes, roughly
        self.deleted: list[tuple[int, str]] = []
        self.unreadable: list[tuple[int, str]] = []
        self._parse = parse
        self._most_bytes = most_bytes
        self._messages: list[tuple[int, bytes]] = []
        self._lines: list[bytes] = []
        self._text = b""
        self._ends: list[int] = []

    @property
    def full(self) -> bool:
        return self.size >= self._most_bytes

    def add(self, times: Sequence[int], messages: Sequence[bytes]) -> None:
        """Take a batch: each message is one JSON value, or else is reported as unreadable.

        Times may repeat and come in any order. Those outside the stretch do no harm.
        """
        for at, message in zip(times, messages, strict=True):
            parsed = self._parse(decoded(message))
            self.deleted += [(at, id_) for id_ in parsed.deleted]
            self.unreadable += [(at, reason) for reason in parsed.unreadable]
            self.size += _OVERHEAD * (len(parsed.deleted) + len(parsed.unreadable))
            if parsed.posts:
                written = [
                    part
                    for post in parsed.posts
                    for part in (post.text, post.author_id, post.author_name or "", *post.links)
                ]
                line = fold(" ".join([*written, "\n"])).encode()
                self._messages.append((at, message))
                self._lines.append(line)
                self.size += len(message) + len(line) + _OVERHEAD

    def seal(self, end: int) -> None:
        self.end = end
        self._text = b"".join(self._lines)
        self._ends = list(accumulate(map(len, self._lines)))
        self._lines = []

    def holding(self, needles: Iterable[bytes]) -> list[tuple[int, bytes]]:
        """The messages, newest first, whose folded text holds a needle. It costs no tokenising."""
        found = set()
        for needle in needles:
            at = self._text.find(needle)
            while 0 <= at < len(self._text):
                found.add(index := bisect_right(self._ends, at))
                at = self._text.find(needle, self._ends[index])
        return sorted((self._messages[index] for index in found), reverse=True)
