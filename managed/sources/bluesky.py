"""Bluesky's search, as a logged-in account: without one it serves only a first page."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from knowledge.errors import PermanentError, QueryRefusedError, TemporaryError
from knowledge.language.text import as_written
from knowledge.policies.sources import BlueskySettings
from knowledge.query import AUTHOR, DOMAIN, Query, kind_of, spell
from knowledge.times import MINUTE, Span, iso
from managed.formats import Json, label
from managed.formats import bluesky as format_
from managed.sources.base import Lookup
from managed.sources.bluesky_session import Session, complaint
from managed.sources.capabilities import LIKE
from managed.sources.lookups import by_omission
from managed.sources.pacing import Clock, Pacer, Rate
from managed.sources.paging import Batch, RecheckedSource
from managed.sources.transport import Params, Reply, Transport

RATE = Rate(3_000, 5 * MINUTE)
_POST_URI = re.compile(r"at://did:[\w:.%-]+/app\.bsky\.feed\.post/[\w:.~-]+", re.ASCII)


def compile_query(query: Query) -> str:
    """What must be there. NOT is undocumented, so it is applied here instead."""
    return " ".join(_term(term) for clause in query.clauses for term in clause.terms)


def _term(term: str) -> str:
    kind = kind_of(term)
    if kind == "domain":
        return "domain:" + re.sub(r"[^\w.-]", "", term.removeprefix(DOMAIN))
    if kind == "author":
        return AUTHOR + re.sub(r"[^\w.:%-]", "", term.removeprefix(AUTHOR))
    return as_written(spell(term))


class BlueskySource(RecheckedSource):
    name = "bluesky"
    platform = format_.PLATFORM
    capabilities = LIKE["bluesky"]
    reach = 10_000
    renew_after = 1_000
    exact_bounds = True

    def __init__(self, settings: BlueskySettings, state_folder: Path, clock: Clock) -> None:
        self.credential = f"bluesky:{settings.handle.lower()}"
        self._clock = clock
        self._url = settings.url
        self._session = Session(settings, state_folder, clock)
        self._pacer = Pacer(self.name, clock, RATE)
        self._transport = Transport(self.name, settings.timeout)
        self._invalid_tokens = 0

    def compile(self, query: Query) -> str:
        return compile_query(query)

    def lookup(self, ids: Sequence[str]) -> Lookup:
        return look_up(ids, self._get)

    def find_post(self, name: str) -> str:
        return uri_by_did(name, self.find_account)

    def find_account(self, name: str) -> str:
        return did_of(name, self._url, self._transport, self._pacer)

    def verify(self) -> None:
        self._get("searchPosts", {"q": "bluesky", "limit": 1})

    def close(self) -> None:
        self._transport.close()

    def _fetch(self, query: Query, window: Span, size: int, cursor: str | None) -> Batch:
        bounds = {"since": iso(window.start), "until": iso(window.end), "cursor": cursor}
        wanted: Params = {"q": self.compile(query), "sort": "latest", "limit": size, **bounds}
        try:
            reply = self._get("searchPosts", wanted)
        except QueryRefusedError as refusal:
            if cursor is None:
                raise
            # The query served a first page, so it is the cursor that the server has dropped.
            raise TemporaryError(str(refusal)) from None
        return Batch(format_.parse(reply), label(reply.get("cursor")))

    def _get(self, method: str, params: Params) -> Json:
        login = self._session.current(self._transport)
        self._pacer.take(str(params.get("q")))
        url = f"{login.server}/xrpc/app.bsky.feed.{method}"
        reply = self._transport.send("GET", url, params, login.access)
        self._pacer.heed(reply)
        error = reply.fields.get("error")
        if error in ("ExpiredToken", "InvalidToken") or reply.status == 401:
            self._session.refused(login)
            self._invalid_tokens += error != "ExpiredToken"
            if self._invalid_tokens > 5:
                raise PermanentError(f"bluesky: every new login is refused ({complaint(reply)}).")
            raise TemporaryError(
                "bluesky: the login has lapsed, and is renewed next.", retry_after=1
            )
        self._invalid_tokens = 0
        return with_posts(self.name, reply, self._transport)


def with_posts(source: str, reply: Reply, transport: Transport) -> Json:
    """The body of a reply that lists posts."""
    body = reply.fields
    if reply.status < 300:
        if not isinstance(body.get("posts"), list):
            raise transport.malformed()
        return body
    message = f"{source}: the request was refused ({complaint(reply)})."
    if reply.status == 400 and body.get("error") != "AccountTakedown":
        raise QueryRefusedError(message)
    # Under load, something in front of the API answers 403 with a web page.
    raise (TemporaryError if reply.status == 403 and not body else PermanentError)(message)


def did_of(account: str, server: str, transport: Transport, pacer: Pacer) -> str:
    """People know an account by its handle, and posts name it by its DID."""
    if account.startswith("did:"):
        return account
    pacer.take(account)
    url = f"{server}/xrpc/com.atproto.identity.resolveHandle"
    reply = transport.send("GET", url, {"handle": account})
    pacer.heed(reply)
    if did := label(reply.fields.get("did")):
        return did
    raise QueryRefusedError(f"bluesky: no account was found by that handle ({complaint(reply)}).")


def uri_by_did(uri: str, find_account: Callable[[str], str]) -> str:
    account, _, rest = uri.removeprefix("at://").partition("/")
    return f"at://{find_account(account)}/{rest}"


def look_up(ids: Sequence[str], get: Callable[[str, Params], Json]) -> Lookup:
    uris = [id_ for id_ in ids if _POST_URI.fullmatch(id_)]
    if not uris:
        return Lookup((), ())
    return by_omission(uris, format_.parse(get("getPosts", {"uris": uris})))
