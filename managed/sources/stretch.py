"""A stretch of a feed's raw messages, kept in memory and indexed for search.

Times here are the feed's own: microseconds since the epoch at which its server saw a message.
"""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np

from managed.formats import Parsed, bluesky, decoded
from managed.formats.skimming import line_of, skim_events
from managed.sources.outline import outline
from managed.sources.sieve import Needles, Sieve

MICRO = 1_000_000
_OVERHEAD = 100  # bytes that Python needs round each message kept
_LINES_AT_ONCE = 500  # few enough to stay in the processor's cache

Parse = Callable[[Any], Parsed]  # `parse` of a module in `managed.formats`


class Stretch:
    """Every post, deletion and unreadable post from `start` up to `end`.

    A feed calls `add` and looks at `start` and `full`. The rest is for `BufferedSource`.
    """

    _sieve: Sieve  # once sealed

    def __init__(self, parse: Parse, start: int, most_bytes: int) -> None:
        self.start = self.end = start
        self.size = 0  # in bytes, roughly
        self.deleted: list[tuple[int, str]] = []
        self.unreadable: list[tuple[int, str]] = []
        self._parse = parse
        self._most_bytes = most_bytes
        self._times = array("q")
        self._messages: list[bytes] = []
        self._outlines: list[bytes] = []

    @property
    def room(self) -> int:
        return self._most_bytes - self.size

    @property
    def full(self) -> bool:
        return self.room <= 0

    def add(
        self,
        times: Sequence[int],
        messages: Sequence[bytes],
        skimmed: Sequence[str | None] | None = None,
    ) -> None:
        """Take a batch: each message is one JSON value, or else is reported as unreadable.

        Times may repeat and come in any order. Those outside the stretch do no harm. A feed that
        has had to skim the messages for their times passes the lines on.
        """
        if skimmed is None:
            can_skim = self._parse is bluesky.parse
            skimmed = skim_events(messages).lines if can_skim else [None] * len(messages)
        lines = [
            self._parsed_line(times[row], messages[row]) if line is None else line
            for row, line in enumerate(skimmed)
        ]
        kept = list(compress(messages, lines))
        self._times.fromlist(list(compress(times, lines)))
        self._messages += kept
        self.size += sum(map(len, kept)) + _OVERHEAD * len(kept)
        for first in range(0, len(lines), _LINES_AT_ONCE):
            self._outlines.append(outline(filter(None, lines[first : first + _LINES_AT_ONCE])))
            self.size += len(self._outlines[-1])

    def seal(self, end: int, expected: Needles) -> None:
        self.end = end
        self._sieve = Sieve(b"".join(self._outlines), expected)
        self._outlines = []
        self.deleted.sort()
        self.unreadable.sort()

    def likely(self, clauses: list[Needles], start: int, end: int) -> Iterator[tuple[int, bytes]]:
        """The messages between those times that could match one of the clauses, newest first."""
        if self._messages and len(rows := self._sieve.rows(clauses)):
            times = np.frombuffer(self._times, np.int64)[rows]
            inside = np.flatnonzero((start <= times) & (times < end))
            for row in rows[inside[times[inside].argsort(kind="stable")]][::-1]:
                yield self._times[row], self._messages[row]

    def _parsed_line(self, at: int, message: bytes) -> str:
        parsed = self._parse(decoded(message))
        for id_ in parsed.deleted:
            self.deleted.append((at, id_))
            self.size += _OVERHEAD + len(id_)
        for reason in parsed.unreadable:
            self.unreadable.append((at, reason))
            self.size += _OVERHEAD
        if not parsed.posts:
            return ""
        lines = [line_of(post.text, post.author_id, post.links) for post in parsed.posts]
        lines += [line_of("", post.author_name, ()) for post in parsed.posts if post.author_name]
        return " ".join(lines).replace("\0", " ")


def between(notes: list[tuple[int, str]], start: int, end: int) -> list[str]:
    """Those of a sealed stretch's deletions, or unreadable posts, that came between the times."""
    return [note for _, note in notes[bisect_left(notes, (start,)) : bisect_left(notes, (end,))]]
