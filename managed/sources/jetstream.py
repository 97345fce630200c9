"""Bluesky's firehose behind the interface of a search."""

import time
from collections.abc import Sequence

from knowledge.policies.sources import JetstreamSettings
from knowledge.query import AUTHOR, Query
from knowledge.times import HOUR, MINUTE
from managed.formats import Json
from managed.formats import bluesky as format_
from managed.sources.base import Capabilities, Lookup
from managed.sources.bluesky import RATE, did_of, look_up, uri_by_did, with_posts
from managed.sources.buffered import BufferedSource
from managed.sources.capabilities import LIKE
from managed.sources.firehose import Firehose
from managed.sources.pacing import Clock, Pacer
from managed.sources.stretch import Stretch
from managed.sources.transport import Params, Transport

_MARGIN = 5 * MINUTE  # the oldest events expire while they are being asked for


class JetstreamSource(BufferedSource):
    name = "jetstream"
    platform = format_.PLATFORM
    credential = "jetstream"

    def __init__(self, settings: JetstreamSettings, clock: Clock) -> None:
        self.capabilities = Capabilities(
            kinds=LIKE["bluesky"].kinds,
            query_length=100_000,
            counts=False,
            lookup_size=LIKE["bluesky"].lookup_size,
            look_back=max(settings.replay_hours * HOUR - _MARGIN, _MARGIN),
            delay=10,
            page_sizes=(10, 1_000),
            poll_waits=(30, 5 * MINUTE),  # waiting saves nothing: every event is read anyway
        )
        super().__init__(format_.parse, settings.buffer_megabytes, settings.timeout, clock)
        self._settings = settings
        self._firehose = Firehose(settings.url, clock)
        self._pacer = Pacer(self.name, clock, RATE)
        self._transport = Transport(self.name, settings.timeout)

    def accepts(self, query: Query) -> bool:
        # Events name their author by DID alone.
        terms = [term for clause in query.clauses for term in (*clause.terms, *clause.without)]
        authors = [term for term in (*terms, *query.without) if term.startswith(AUTHOR)]
        return super().accepts(query) and all(term.startswith("from:did:") for term in authors)

    def read(self, stretch: Stretch, end: int, deadline: float) -> int:
        return self._firehose.read(stretch, end, deadline)

    def lookup(self, ids: Sequence[str]) -> Lookup:
        return look_up(ids, self._get)

    def find_post(self, name: str) -> str:
        return uri_by_did(name, self.find_account)

    def find_account(self, name: str) -> str:
        return did_of(name, self._settings.lookup_url, self._transport, self._pacer)

    def verify(self) -> None:
        with self.reading:
            self._firehose.oldest(time.monotonic() + self._settings.timeout)

    def close(self) -> None:
        with self.reading:
            self._firehose.close()
        self._transport.close()

    def _get(self, method: str, params: Params) -> Json:
        self._pacer.take(method)
        url = f"{self._settings.lookup_url}/xrpc/app.bsky.feed.{method}"
        reply = self._transport.send("GET", url, params)
        self._pacer.heed(reply)
        return with_posts(self.name, reply, self._transport)
