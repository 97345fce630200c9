"""Bluesky's firehose behind the interface of a search.

The server filters nothing and can replay its recent past. So a search reads the stretches of its
window that are not in memory yet, and every topic matches against the same stretches.
"""

import math
import threading
import time
from collections.abc import Sequence
from dataclasses import replace

from knowledge.errors import TemporaryError
from knowledge.query import AUTHOR, DOMAIN, Clause, Query, Searchable
from knowledge.records import Post
from knowledge.source_settings import JetstreamSettings
from knowledge.text import fold
from knowledge.times import HOUR, MINUTE, Span
from managed.formats import Json
from managed.formats import bluesky as format_
from managed.sources.base import Capabilities, Lookup, Page, Source
from managed.sources.bluesky import RATE, did_of, look_up, uri_by_did, with_posts
from managed.sources.capabilities import LIKE
from managed.sources.firehose import MICRO, Firehose, NotKeptError, Stretch
from managed.sources.pacing import Clock, Pacer
from managed.sources.transport import Params, Transport, decoded

_LONGEST_READ = 10 * MINUTE * MICRO
_MOST_STRETCHES = 1_000
_DELETIONS_REMEMBERED = 100_000
_MARGIN = 5 * MINUTE  # the oldest events expire while they are being asked for


class JetstreamSource(Source):
    name = "jetstream"
    platform = format_.PLATFORM
    credential = "jetstream"

    def __init__(self, settings: JetstreamSettings, clock: Clock) -> None:
        self._replay = max(settings.replay_hours * HOUR - _MARGIN, _MARGIN)
        self.capabilities = Capabilities(
            kinds=LIKE["bluesky"].kinds,
            query_length=100_000,
            counts=False,
            lookup_size=LIKE["bluesky"].lookup_size,
            look_back=self._replay,
            delay=10,
            page_sizes=(1, 1_000),
            poll_waits=(30, 5 * MINUTE),  # waiting saves nothing: every event is read anyway
        )
        self._settings = settings
        self._clock = clock
        self._most_bytes = int(settings.buffer_megabytes * 2**20)
        self._firehose = Firehose(settings.url, clock)
        self._reading = threading.Lock()
        self._stretches: list[Stretch] = []  # in order of reading; replaced, never changed
        self._deleted: dict[int, None] = {}  # hashes of ids, oldest first
        self._earliest = 0.0  # before which the server is known to keep nothing
        self._pacer = Pacer(self.name, clock, RATE)
        self._transport = Transport(self.name, settings.timeout)

    def accepts(self, query: Query) -> bool:
        # Events name their author by DID alone.
        terms = [term for clause in query.clauses for term in (*clause.terms, *clause.without)]
        authors = [term for term in (*terms, *query.without) if term.startswith(AUTHOR)]
        return super().accepts(query) and all(term.startswith("from:did:") for term in authors)

    def search(self, query: Query, window: Span, size: int, token: str | None = None) -> Page:
        start = int(max(window.start, self._earliest)) * MICRO
        end = reached = int(token) if token else int(window.end) * MICRO
        needles = {_needle(clause) for clause in query.clauses}
        posts: dict[str, Post] = {}
        deleted: list[str] = []
        unreadable: list[str] = []
        while reached > start and len(posts) < size:
            stretch = self._holding(reached - 1)
            if stretch is None and reached == end:
                try:
                    stretch = self._read(start, reached)
                except NotKeptError as shortfall:
                    self._earliest = math.ceil(shortfall.earliest / MICRO)
                    start = max(start, self._earliest * MICRO)
            if stretch is None:
                break
            low = max(start, stretch.start)
            for index in stretch.holding(needles):
                at = stretch.times[index]
                if low <= at < reached and (post := self._match(query, stretch.messages[index])):
                    posts.setdefault(post.id, post)
                    if len(posts) == size:
                        low = at
                        break
            deleted += [id_ for at, id_ in stretch.deleted if low <= at < reached]
            unreadable += [reason for at, reason in stretch.unreadable if low <= at < reached]
            reached = low
        kept = max(min(self._replay, self._clock() - self._earliest), 0)
        self.capabilities = replace(self.capabilities, look_back=kept)
        return Page(
            tuple(posts.values()),
            Span(min(-(-reached // MICRO), window.end), window.end),
            str(reached) if reached > start else None,
            unreadable=tuple(unreadable),
            deleted=tuple(deleted),
        )

    def lookup(self, ids: Sequence[str]) -> Lookup:
        return look_up(ids, self._get)

    def find_post(self, name: str) -> str:
        return uri_by_did(name, self.find_account)

    def find_account(self, name: str) -> str:
        return did_of(name, self._settings.lookup_url, self._transport, self._pacer)

    def verify(self) -> None:
        with self._reading:
            self._firehose.oldest(time.monotonic() + self._settings.timeout)

    def close(self) -> None:
        with self._reading:
            self._firehose.close()
        self._transport.close()

    def _match(self, query: Query, message: bytes) -> Post | None:
        (post,) = format_.parse(decoded(message)).posts
        # Pages run backwards, so a deletion is met before its post.
        if hash(post.id) not in self._deleted and query.matches(Searchable(post)):
            return post
        return None

    def _holding(self, moment: int) -> Stretch | None:
        return next((one for one in self._stretches if one.start <= moment < one.end), None)

    def _read(self, start: int, end: int) -> Stretch | None:
        """The stretch that reaches `end`, or None if this read did not get that far."""
        deadline = time.monotonic() + self._settings.timeout
        if not self._reading.acquire(timeout=self._settings.timeout / 2):
            raise TemporaryError("jetstream: another topic is reading the stream.", retry_after=1)
        try:
            if stretch := self._holding(end - 1):  # another topic has just read it
                return stretch
            earlier = [one.end for one in self._stretches if one.end < end]
            start = max(start, end - _LONGEST_READ, *earlier)
            stretch = self._firehose.read(start, end, self._most_bytes // 4, deadline)
            self._keep(stretch)
            return stretch if stretch.end == end else None
        finally:
            self._reading.release()

    def _keep(self, stretch: Stretch) -> None:
        kept = [*self._stretches[-_MOST_STRETCHES:], stretch]
        total = sum(one.size for one in kept)
        while total > self._most_bytes and len(kept) > 1:
            total -= kept.pop(0).size
        self._stretches = kept
        self._deleted.update(dict.fromkeys(hash(id_) for _, id_ in stretch.deleted))
        if len(self._deleted) > _DELETIONS_REMEMBERED:
            self._deleted = dict.fromkeys(list(self._deleted)[-_DELETIONS_REMEMBERED // 2 :])

    def _get(self, method: str, params: Params) -> Json:
        self._pacer.take(method)
        url = f"{self._settings.lookup_url}/xrpc/app.bsky.feed.{method}"
        reply = self._transport.send("GET", url, params)
        self._pacer.heed(reply)
        return with_posts(self.name, reply, self._transport)


def _needle(clause: Clause) -> bytes:
    """The longest run of characters that every match of the clause has in its folded text."""
    values = [term.removeprefix(AUTHOR).removeprefix(DOMAIN) for term in clause.terms]
    return max((word.encode() for value in values for word in fold(value).split()), key=len)
