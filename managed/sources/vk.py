"""VK: `newsfeed.search`, `wall.get` and `wall.getById`."""

import re
from collections.abc import Sequence
from pathlib import Path

from knowledge.errors import PermanentError, QueryRefusedError, SourceError, TemporaryError
from knowledge.language.text import as_written
from knowledge.policies.sources import VkSettings
from knowledge.query import AUTHOR, Query, kind_of
from knowledge.secrets import read_secret
from knowledge.times import HOUR, MINUTE, Span
from managed.formats import Json, label, objects, part
from managed.formats import vk as format_
from managed.sources.base import Lookup
from managed.sources.capabilities import LIKE
from managed.sources.lookups import by_omission
from managed.sources.pacing import Clock, Pacer, Rate
from managed.sources.paging import Batch, RecheckedSource
from managed.sources.transport import Params, Transport, quoted

VERSION = "5.199"
_SHIFTS_IN_A_MONTH = 31 * 4  # of six hours, so that one backfill cannot use up the month
_MOST_CALLS_KEPT = 10_000
_SERVER_FAULTS = (1, 10)
# Too fast, flood control, and the day's quota for the method.
_PAUSES = {6: 1, 9: 10 * MINUTE, 29: HOUR}
# A bad parameter, and a wall that is closed, deleted, blocked or private.
_REFUSALS = (100, 15, 18, 19, 30)
_WALL_PAGE = 100


def compile_query(query: Query) -> str:
    """One term, the likeliest to be rare: VK documents no grammar, so the rest is checked here."""
    terms = [term for clause in query.clauses for term in clause.terms]
    return as_written(max(terms, key=lambda term: (kind_of(term) != "word", len(term)), default=""))


class VkSource(RecheckedSource):
    name = "vk"
    platform = format_.PLATFORM
    capabilities = LIKE["vk"]
    credential = "vk"
    reach = 1_000
    renew_after = 600

    def __init__(self, settings: VkSettings, state_folder: Path, clock: Clock) -> None:
        self._token = read_secret("VK's token", settings.token_env, settings.token_file)
        self._url = settings.url
        self._clock = clock
        share = Rate(max(settings.calls_per_month // _SHIFTS_IN_A_MONTH, 1), 6 * HOUR)
        state_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A business account's quota is too large to matter, and to write out at every call.
        calls = state_folder / "vk-calls.json" if share.requests <= _MOST_CALLS_KEPT else None
        self._pacer = Pacer(self.name, clock, Rate(3, 1.1), share, file=calls)
        self._transport = Transport(self.name, settings.timeout)

    def compile(self, query: Query) -> str:
        return compile_query(query)

    def lookup(self, ids: Sequence[str]) -> Lookup:
        asked = [id_ for id_ in ids if re.fullmatch(r"-?[0-9]+_[0-9]+", id_)]
        if not asked:
            return Lookup((), ())
        reply = self._call("wall.getById", {"posts": ",".join(asked), "extended": 1})
        return by_omission(asked, format_.parse(reply))

    def verify(self) -> None:
        self._call("newsfeed.search", {"q": "vk", "count": 1})

    def close(self) -> None:
        self._transport.close()

    def _fetch(self, query: Query, window: Span, size: int, cursor: str | None) -> Batch:
        if (term := query.clauses[0].terms[0]).startswith(AUTHOR):
            return self._wall(term.removeprefix(AUTHOR), window, size, int(cursor or 0))
        # Whether the bounds are inclusive is not documented, so each is a second wider.
        bounds = {"start_time": max(int(window.start) - 1, 1), "end_time": int(window.end)}
        paging: Params = {"count": size, "start_from": cursor, "extended": 1, **bounds}
        reply = self._call("newsfeed.search", {"q": self.compile(query), **paging})
        return Batch(format_.parse(reply), label(reply.get("next_from")))

    def _wall(self, owner: str, window: Span, size: int, offset: int) -> Batch:
        """What a person or a group wrote on their own wall, which takes no bounds in time."""
        size = min(size, _WALL_PAGE)
        paging: Params = {"count": size, "offset": offset, "filter": "owner", "extended": 1}
        reply = self._call("wall.get", {"domain": owner, **paging})
        parsed = format_.parse(reply)
        # A pinned post comes first whatever its date, so it must not move the cursor.
        pinned = format_.parse([item for item in objects(reply, "items") if item.get("is_pinned")])
        for post in pinned.posts:
            parsed.positions.pop(post.id, None)
            if not window.start <= post.created_at < window.end:
                parsed.posts = [other for other in parsed.posts if other.id != post.id]
        oldest = next(reversed(parsed.positions.values()), window.end)
        has_more = len(reply["items"]) == size and oldest >= window.start
        return Batch(parsed, str(offset + size) if has_more else None, exact=True)

    def _call(self, method: str, params: Params) -> Json:
        self._pacer.take(str(params.get("q")))
        url = f"{self._url}/method/{method}"
        reply = self._transport.send("GET", url, {**params, "v": VERSION}, self._token)
        self._pacer.heed(reply)
        if error := part(reply.body, "error"):
            raise self._refusal(error)
        if reply.status >= 400:
            raise PermanentError(f"vk: the server answered status {reply.status}. Check `url`.")
        response = part(reply.body, "response")
        if not isinstance(response.get("items"), list):
            raise self._transport.malformed()
        return response

    def _refusal(self, error: Json) -> SourceError:
        code = error.get("error_code")
        said = quoted(f"error {code}: {error.get('error_msg')}")
        if code in _SERVER_FAULTS:
            return TemporaryError(f"vk: the server failed ({said}).")
        if isinstance(code, int) and code in _PAUSES:
            return self._pacer.pause(_PAUSES[code])
        refusal = QueryRefusedError if code in _REFUSALS else PermanentError
        return refusal(f"vk: the request was refused ({said}).")
