"""One Mastodon server: hashtag timelines, which need no account, and full-text search."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from knowledge.errors import PermanentError, QueryRefusedError, SourceError, TemporaryError
from knowledge.language.text import as_written
from knowledge.policies.sources import MASTODON_TOKEN, MastodonSettings
from knowledge.query import AUTHOR, Query, kind_of, spell
from knowledge.secrets import read_secret
from knowledge.times import DAY, MINUTE, Span
from managed.formats import Parsed, label, part
from managed.formats import mastodon as format_
from managed.sources.base import Lookup
from managed.sources.capabilities import LIKE
from managed.sources.lookups import by_omission
from managed.sources.mastodon_numbers import Numbers
from managed.sources.pacing import Clock, Pacer, Rate
from managed.sources.paging import Batch, RecheckedSource
from managed.sources.transport import Params, Reply, Transport, quoted

# Every search carries a paging id, and those have a lower limit than the documented one.
_RATE = Rate(300, 15 * MINUTE)
_TAGS_IN_A_LIST = 4  # the server ignores further ones
_WELL_STOCKED = 5  # posts that will not all be deleted in a day
_QUERIES_REMEMBERED = 1_000


def compile_query(query: Query) -> str:
    """What must be there. The server stems words, so its NOT would drop too much."""
    terms = [term for clause in query.clauses for term in clause.terms]
    # Beside words, hashtags go as words: not every version searches tags there.
    tagged = all(kind_of(term) == "hashtag" for term in terms)
    return " ".join(term if tagged else as_written(spell(term.removeprefix("#"))) for term in terms)


class MastodonSource(RecheckedSource):
    name = "mastodon"
    platform = format_.PLATFORM
    # A narrower window is safer than an offset, which shifts when a post is deleted.
    renew_after = 0

    def __init__(self, settings: MastodonSettings, state_folder: Path, clock: Clock) -> None:
        self._token = None
        if settings.full_text or settings.token_env or settings.token_file:
            variable = settings.token_env or MASTODON_TOKEN
            self._token = read_secret("Mastodon's access token", variable, settings.token_file)
        self.capabilities = LIKE["mastodon" if settings.full_text else "mastodon-tags"]
        server = urlsplit(settings.url).netloc
        self.credential = f"mastodon:{server}"
        self._settings = settings
        self._clock = clock
        self._numbers = Numbers(state_folder / f"mastodon-{quote(server, safe='')}.sqlite")
        self._pacer = Pacer(self.name, clock, _RATE)
        self._transport = Transport(self.name, settings.timeout)
        # By query: when it last found plenty, and the date before which it found them.
        self._stocked: dict[str, tuple[float, float]] = {}

    def compile(self, query: Query) -> str:
        return compile_query(query)

    def lookup(self, ids: Sequence[str]) -> Lookup:
        numbers = self._numbers.of(ids)
        if not numbers:
            return Lookup((), ())
        reply = self._send("/api/v1/statuses", {"id[]": list(numbers.values())})
        if reply.status == 404:
            raise QueryRefusedError("mastodon: looking posts up needs a server of 4.3 or later.")
        return by_omission(numbers, format_.parse(_public(self._list_in(reply))))

    def find_post(self, name: str) -> str:
        """By its address. A post of another server can be found only with a token."""
        if self._numbers.of([name]):
            return name
        if name.startswith(f"{self._settings.url}/"):
            reply = self._send("/api/v1/statuses", {"id[]": [name.rpartition("/")[2]]})
            found = self._list_in(reply) if reply.status != 404 else []
        elif self._token:
            found = self._searched(name, {"resolve": "true", "limit": 1})
        else:
            raise QueryRefusedError(
                "mastodon: finding a post of another server needs a token: set `token_env`, or "
                f"give the post's address on {self._settings.url}."
            )
        return self._remembered(next(iter(_public(found)), None), "uri")

    def find_account(self, name: str) -> str:
        if self._numbers.of([name]):
            return name
        # With no token: the call is public, and refuses one that lacks the scope `read:accounts`.
        reply = self._send("/api/v1/accounts/lookup", {"acct": name}, name, anonymous=True)
        return self._remembered(reply.body, "acct")

    def _remembered(self, found: Any, key: str) -> str:
        """The name of a post or an account, kept with the number that the server wants for it."""
        if not isinstance(found, dict) or not (label(found.get(key)) and label(found.get("id"))):
            raise QueryRefusedError(f"mastodon: {self._settings.url} does not show it.")
        self._numbers.keep({str(found[key]): str(found["id"])})
        return str(found[key])

    def verify(self) -> None:
        instance = self._send("/api/v2/instance", {})
        feeds = part(
            part(part(instance.body, "configuration"), "timelines_access"), "hashtag_feeds"
        )
        closed = ("disabled",) if self._token else ("disabled", "authenticated")
        if feeds and all(access in closed for access in feeds.values()):
            remedy = "" if self._token else "give it a token with `token_env`, or "
            raise PermanentError(
                f"mastodon: {self._settings.url} has closed its hashtag timelines: "
                f"{remedy}choose another server."
            )
        self._list_in(self._send("/api/v1/timelines/tag/mastodon", {"limit": 1}))
        if self._settings.full_text and not self._searched("mastodon", {"limit": 40}):
            raise PermanentError(
                f"mastodon: {self._settings.url} finds nothing even for the word 'mastodon', so "
                "it offers no full-text search: leave out `full_text`, or choose another server."
            )

    def close(self) -> None:
        self._transport.close()

    def _fetch(self, query: Query, window: Span, size: int, cursor: str | None) -> Batch:
        # No lower bound is sent: the first older post shows that the window is complete, which
        # a short page does not, and servers with other kinds of id would misread it.
        wanted = self.compile(query)
        newest = str(int(window.end) * 1000 << 16)
        if in_timeline := wanted.startswith(("#", AUTHOR)):
            timeline = self._tagged if wanted.startswith("#") else self._by_account
            statuses = timeline(query, {"limit": size, "max_id": cursor or newest})
        else:
            statuses = self._searched(wanted, {"limit": size, "max_id": newest, "offset": cursor})
        numbers = {
            uri: number
            for status in statuses
            if isinstance(status, dict)
            and (uri := label(status.get("uri")))
            and (number := label(status.get("id")))
        }
        parsed = format_.parse(_public(statuses))
        if in_timeline:
            parsed.positions = _arrivals(parsed, numbers)
        if cursor is None:
            self._check_stock(str(query), window, len(statuses), parsed)
        self._numbers.keep(
            {post.id: numbers[post.id] for post in parsed.posts if post.id in numbers}
        )
        if not statuses or next(reversed(parsed.positions.values()), window.end) < window.start:
            return Batch(parsed, None)
        if not in_timeline:
            return Batch(parsed, str(int(cursor or 0) + size))
        if not numbers:
            raise self._transport.malformed()
        return Batch(parsed, next(reversed(numbers.values())), exact=True)

    def _check_stock(self, query: str, window: Span, found: int, parsed: Parsed) -> None:
        """A search that is down, or a feed that was closed, answers as if nothing matched."""
        now = self._clock()
        when, before = self._stocked.get(query, (0, 0))
        if not found and now - when < DAY and before < window.end:
            raise TemporaryError(
                "mastodon: the server no longer finds posts that it found before, so its search "
                "is down or its hashtag timelines are closed."
            )
        if len(parsed.positions) >= _WELL_STOCKED:
            if len(self._stocked) >= _QUERIES_REMEMBERED:
                self._stocked = {}
            self._stocked[query] = (now, max(parsed.positions.values()))

    def _tagged(self, query: Query, paging: Params) -> list[Any]:
        clause = query.clauses[0]
        first, *others = (term[1:] for term in clause.terms)
        negated = [term[1:] for term in (*clause.without, *query.without) if term[0] == "#"]
        lists = {"all[]": others[:_TAGS_IN_A_LIST], "none[]": negated[:_TAGS_IN_A_LIST]}
        path = f"/api/v1/timelines/tag/{quote(first, safe='')}"
        reply = self._send(path, {**paging, **lists}, caller=first)
        # A tag that the server has never seen is a 404 by the documentation, and [] in practice.
        if reply.status == 404 and "error" in reply.fields:
            return []
        return self._list_in(reply)

    def _by_account(self, query: Query, paging: Params) -> list[Any]:
        account = self.find_account(query.clauses[0].terms[0].removeprefix(AUTHOR))
        number = quote(self._numbers.of([account])[account], safe="")
        reply = self._send(f"/api/v1/accounts/{number}/statuses", paging, caller=account)
        if reply.status in (404, 410):
            raise QueryRefusedError(f"mastodon: {self._settings.url} no longer shows the account.")
        return self._list_in(reply)

    def _searched(self, wanted: str, paging: Params) -> list[Any]:
        params = {"q": wanted, "type": "statuses", **paging}
        return self._list_in(self._send("/api/v2/search", params, caller=wanted))

    def _send(self, path: str, params: Params, caller: str = "", anonymous: bool = False) -> Reply:
        self._pacer.take(caller)
        token = None if anonymous else self._token
        reply = self._transport.send("GET", self._settings.url + path, params, token)
        self._pacer.heed(reply)
        return reply

    def _list_in(self, reply: Reply) -> list[Any]:
        if reply.status >= 400:
            raise self._refusal(reply)
        found = reply.body.get("statuses") if isinstance(reply.body, dict) else reply.body
        if not isinstance(found, list):
            raise self._transport.malformed()
        return found

    def _refusal(self, reply: Reply) -> SourceError:
        """By status alone, since servers translate their messages."""
        said = quoted(reply.fields.get("error") or f"status {reply.status}")
        server = self._settings.url
        if reply.status in (401, 403, 422) and not self._token:
            return PermanentError(f"mastodon: {server} wants an account ({said}): set `token_env`.")
        if reply.status in (401, 403):
            return PermanentError(f"mastodon: {server} refused the access token ({said}).")
        if reply.status in (400, 414, 422):
            return QueryRefusedError(f"mastodon: {server} refused the request ({said}).")
        return PermanentError(f"mastodon: {server} does not offer this part of the API ({said}).")


def _public(statuses: list[Any]) -> list[Any]:
    """A search also finds the private posts that the token's owner can see."""
    private = ("private", "direct")
    return [
        one for one in statuses if not isinstance(one, dict) or one.get("visibility") not in private
    ]


def _arrivals(parsed: Parsed, numbers: dict[str, str]) -> dict[str, float]:
    """A timeline is in the order in which posts reached the server, which their numbers hold."""
    dated = {
        uri: (int(number) >> 16) / 1000
        for uri, number in numbers.items()
        if re.fullmatch(r"[0-9]{17,19}", number)
    }
    return dated or parsed.positions
