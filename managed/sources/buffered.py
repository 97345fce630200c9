"""Any feed of timed raw messages behind the interface of a search.

A feed filters nothing and can replay its recent past. So a search reads the stretches of its window
that are not in memory yet, and every topic matches against the same stretches.

A source sets `name`, `platform` and `capabilities`, calls `__init__`, and writes `read`. It holds
`self.reading` wherever else it touches its connection.
"""

import math
import threading
import time
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter, itemgetter

from knowledge.errors import TemporaryError
from knowledge.query import Query, Searchable
from knowledge.records import Post
from knowledge.times import MINUTE, Span
from managed.formats import decoded
from managed.sources.base import Page, Source
from managed.sources.pacing import Clock
from managed.sources.sieve import Wanted
from managed.sources.stretch import MICRO, Parse, Stretch, between

_LONGEST_READ = 10 * MINUTE * MICRO
_MOST_STRETCHES = 1_000
_DELETIONS_REMEMBERED = 100_000  # or one for each kilobyte of a larger buffer


class NotKeptError(Exception):
    """The feed's replay starts later than was asked: at `earliest`, in microseconds."""

    def __init__(self, earliest: int) -> None:
        self.earliest = earliest


class BufferedSource(Source):
    """Windows are in the feed's time, whatever dates the posts claim."""

    def __init__(self, parse: Parse, megabytes: float, timeout: float, clock: Clock) -> None:
        """Call it once `capabilities` is set: its `look_back` is the most that is ever offered."""
        self.reading = threading.Lock()
        self._parse = parse
        self._most_bytes = int(megabytes * 2**20)
        self._timeout = timeout
        self._clock = clock
        self._replay = self.capabilities.look_back
        self._stretches: list[Stretch] = []  # in order of reading; replaced, never changed
        self._deleted: dict[int, None] = {}  # hashes of ids, oldest first
        self._wanted = Wanted()
        self._earliest = 0.0  # before which the feed is known to keep nothing

    @abstractmethod
    def read(self, stretch: Stretch, end: int, deadline: float) -> int:
        """Give `stretch.add` the messages from `stretch.start` up to `end`, in large batches.

        Return the moment before which it now has them all: `end`, or less once `stretch.full` or
        at the `deadline` (of `time.monotonic`), but always more than `stretch.start`. If it cannot
        get that far, raise a `SourceError`, or `NotKeptError`. One thread calls it at a time.
        """

    def search(self, query: Query, window: Span, size: int, token: str | None = None) -> Page:
        start = round(max(window.start, self._earliest) * MICRO)
        # A page may end among the posts of one moment. Its token then names the last one given.
        moment, _, last_id = (token or str(round(window.end * MICRO))).partition(" ")
        end = reached = int(moment)
        given = (end - 1, last_id) if last_id else (end, "")
        needles = self._wanted.note(query, self._clock())
        posts: dict[str, Post] = {}
        deleted: list[str] = []
        unreadable: list[str] = []
        while reached > start and len(posts) < size:
            stretch = self._holding(reached - 1)
            if stretch is None and reached == end:
                try:
                    stretch = self._fetch(start, reached)
                except NotKeptError as shortfall:
                    self._earliest = math.ceil(shortfall.earliest / MICRO)
                    start = max(start, self._earliest * MICRO)
            if stretch is None:
                break
            low = max(start, stretch.start)
            refused: list[tuple[int, str]] = []
            for at, post in self._posts_in(stretch.likely(needles, low, reached), refused):
                # Pages run backwards, so a deletion is met before its post.
                is_out = (at, post.id) >= given or hash(post.id) in self._deleted
                if is_out or not query.matches(Searchable(post)):
                    continue
                if len(posts) == size:
                    low = at + 1
                    break
                posts.setdefault(post.id, post)
                given = at, post.id
            deleted += between(stretch.deleted, low, reached)
            unreadable += between(stretch.unreadable, low, reached)
            unreadable += [reason for at, reason in refused if at >= low]
            reached = low
        kept = max(min(self._replay, self._clock() - self._earliest), 0)
        self.capabilities = replace(self.capabilities, look_back=kept)
        onward = f"{reached} {given[1]}" if given[0] == reached - 1 else str(reached)
        return Page(
            tuple(posts.values()),
            # To the microsecond: a second of a busy feed holds far more than a trial needs.
            Span(min(reached / MICRO, window.end), window.end),
            onward if reached > start else None,
            unreadable=tuple(unreadable),
            deleted=tuple(deleted),
        )

    def note_erased(self, ids: Sequence[str]) -> None:
        done = set(ids)
        for stretch in self._stretches if done else ():
            if stretch.deleted:
                stretch.deleted = [one for one in stretch.deleted if one[1] not in done]

    def _posts_in(
        self, messages: Iterator[tuple[int, bytes]], refused: list[tuple[int, str]]
    ) -> Iterator[tuple[int, Post]]:
        """By falling id within a moment. `refused` gets those whose fault a skim did not show."""
        for at, group in groupby(messages, itemgetter(0)):
            posts = []
            for _, message in group:
                parsed = self._parse(decoded(message))
                posts += parsed.posts
                if not parsed.posts:
                    refused += [(at, reason) for reason in parsed.unreadable]
            for post in sorted(posts, key=attrgetter("id"), reverse=True):
                yield at, post

    def _holding(self, moment: int) -> Stretch | None:
        return next((s for s in reversed(self._stretches) if s.start <= moment < s.end), None)

    def _fetch(self, start: int, end: int) -> Stretch | None:
        """The stretch that reaches `end`, or None if this read did not get that far."""
        deadline = time.monotonic() + self._timeout
        if not self.reading.acquire(timeout=self._timeout / 2):
            message = f"{self.name}: another topic is reading the stream."
            raise TemporaryError(message, retry_after=1)
        try:
            if stretch := self._holding(end - 1):  # another topic has just read it
                return stretch
            earlier = [one.end for one in self._stretches if one.end < end]
            start = max(start, end - _LONGEST_READ, *earlier)
            stretch = Stretch(self._parse, start, self._most_bytes // 4)
            stretch.seal(min(self.read(stretch, end, deadline), end), self._wanted.needles)
            self._keep(stretch)
            return stretch if stretch.end == end else None
        finally:
            self.reading.release()

    def _keep(self, stretch: Stretch) -> None:
        kept = [*self._stretches[-_MOST_STRETCHES:], stretch]
        total = sum(one.size for one in kept)
        while total > self._most_bytes and len(kept) > 1:
            total -= kept.pop(0).size
        self._stretches = kept
        self._deleted.update(dict.fromkeys(hash(id_) for _, id_ in stretch.deleted))
        if len(self._deleted) > (most := max(_DELETIONS_REMEMBERED, self._most_bytes // 1_000)):
            self._deleted = dict.fromkeys(list(self._deleted)[-most // 2 :])
