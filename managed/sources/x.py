"""X API v2, through tweepy: recent or archive search, counts and look-up. Every post is billed."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import tweepy

from knowledge.errors import PermanentError, QueryRefusedError, SourceError, TemporaryError
from knowledge.language.text import as_written
from knowledge.policies.sources import XSettings
from knowledge.query import AUTHOR, DOMAIN, Clause, Query, kind_of
from knowledge.secrets import read_secret
from knowledge.times import DAY, HOUR, MINUTE, Span, iso
from managed.formats import Json, label, listed, moment_from, objects, part
from managed.formats import x as format_
from managed.sources.base import Lookup, Page, Source, covered_down_to
from managed.sources.capabilities import LIKE
from managed.sources.pacing import Clock, Pacer, Rate
from managed.sources.transport import Params, Reply, Transport, quoted

# No expansions: X may bill each included author and post, and the price of a read would double.
FIELDS = [
    *("author_id", "conversation_id", "created_at", "edit_history_tweet_ids", "entities"),
    *("lang", "note_tweet", "public_metrics", "referenced_tweets"),
]
FIRST_POST = 1_142_899_200  # 21 March 2006
_WINDOW = 15 * MINUTE
_RATES = {
    "/2/tweets/search/recent": [Rate(450, _WINDOW)],
    "/2/tweets/search/all": [Rate(300, _WINDOW), Rate(1, 1.1)],
    "/2/tweets/counts/recent": [Rate(300, _WINDOW)],
    "/2/tweets/counts/all": [Rate(300, _WINDOW)],
    "/2/tweets": [Rate(3_500, _WINDOW)],
    "/2/usage/tweets": [Rate(50, _WINDOW)],
}
_BARE = re.compile(r"[#@]?\w+")


def compile_query(query: Query) -> str:
    """AND binds tighter than OR, and a group cannot be negated."""
    filters = [f"-{_term(term)}" for term in query.without]
    if query.languages:
        codes = [format_.OLD_LANGUAGE_CODES.get(code, code) for code in query.languages]
        # A post that is only a hashtag has no language, and passes the filter as it does here.
        filters.append(f"({' OR '.join(f'lang:{code}' for code in (*codes, 'und', 'qht', 'qme'))})")
    if not query.reposts:
        filters.append("-is:retweet")
    wanted = " OR ".join(map(_clause, query.clauses))
    return " ".join([f"({wanted})" if filters and len(query.clauses) > 1 else wanted, *filters])


def _clause(clause: Clause) -> str:
    return " ".join([*map(_term, clause.terms), *(f"-{_term(term)}" for term in clause.without)])


def _term(term: str) -> str:
    kind = kind_of(term)
    if kind == "author":
        name = term.removeprefix(AUTHOR)
        return AUTHOR + (name if _BARE.fullmatch(name) else _in_quotes(name))
    if kind == "domain":
        return DOMAIN + _in_quotes(term.removeprefix(DOMAIN))
    # Hashtags stay bare in every script: in quotes they would be searched as words.
    if kind == "hashtag" or (_BARE.fullmatch(term) and term not in ("and", "or")):
        return term
    return _in_quotes(as_written(term))


def _in_quotes(text: str) -> str:
    return '"{}"'.format(re.sub(r'["\\]', " ", text))


class _Client(tweepy.Client):  # type: ignore[misc]
    """tweepy builds the requests. Its own sending has no deadline, and logs the token."""

    def __init__(self, settings: XSettings, clock: Clock) -> None:
        super().__init__(return_type=dict)
        self._token = read_secret("X's bearer token", settings.token_env, settings.token_file)
        self._url = settings.url
        self._pacers = {route: Pacer("x", clock, *rates) for route, rates in _RATES.items()}
        self.transport = Transport("x", settings.timeout, billed=True)

    def request(
        self, method: str, route: str, params: Params, json: Any = None, user_auth: bool = False
    ) -> Reply:
        pacer = self._pacers[route]
        pacer.take(str(params.get("query")))
        reply = self.transport.send(method, self._url + route, params, self._token)
        # The monthly cap answers 429 too, and no wait for the window cures it.
        if reply.status >= 400 and (refusal := _refusal(reply)):
            raise refusal
        pacer.heed(reply)
        if not isinstance(reply.body, dict):
            raise self.transport.malformed()
        return reply


def _refusal(reply: Reply) -> SourceError | None:
    """None for the ordinary rate limit."""
    body = reply.fields
    kind = f"{body.get('type')} {body.get('title')}".lower().replace("-", "")
    details = [error.get("message") for error in objects(body, "errors")]
    said = quoted(next(filter(None, [*details, body.get("detail")]), f"status {reply.status}"))
    if "usagecap" in kind:
        return PermanentError(f"x: the account has used its monthly cap of posts ({said}).")
    if reply.status == 402 or "credits" in kind or "spendcap" in kind:
        return PermanentError(f"x: the account has no credit left to spend ({said}).")
    if reply.status == 429:
        return None
    if reply.status == 400 and ("start_time" in said or "end_time" in said):
        # No fault of the query: the machine has slept since it asked the time, or its clock is off.
        return TemporaryError(f"x: the window was refused ({said}). Check this machine's clock.")
    if reply.status == 400:
        return QueryRefusedError(f"x: the request was refused ({said}).")
    if reply.status == 401 or (reply.status == 403 and body):
        return PermanentError(f"x: the bearer token was refused ({said}).")
    if reply.status == 403:
        return TemporaryError("x: something in front of the API refused the request (status 403).")
    return PermanentError(f"x: the server does not offer the API ({said}). Check `url`.")


class XSource(Source):
    name = "x"
    platform = format_.PLATFORM
    # X allows one app for one purpose, so every token counts against the one cap. A new token,
    # variable or file therefore never starts the count afresh.
    credential = "x"

    def __init__(self, settings: XSettings, clock: Clock) -> None:
        self.cap = settings.cap.limit
        self.capabilities = replace(
            LIKE["x"], read_price=settings.post_price, count_price=settings.count_price
        )
        if settings.archive:
            self.capabilities = replace(
                self.capabilities,
                query_length=1_024,
                look_back=clock() - FIRST_POST,
                page_sizes=(10, 500),
                count_price=settings.archive_count_price,
                count_span=30 * DAY,  # a reply holds 31 days, of which the first may be partial
            )
        self._archive = settings.archive
        self._clock = clock
        self._client = _Client(settings, clock)

    def compile(self, query: Query) -> str:
        return compile_query(query)

    def accepts(self, query: Query) -> bool:
        # Posts come without their author's name, so only a query of its own shows whose they are.
        terms = (term for clause in query.clauses for term in clause.terms)
        names = (term.removeprefix(AUTHOR) for term in terms if term.startswith(AUTHOR))
        is_clear = len(query.clauses) == 1 or all(map(str.isdecimal, names))
        return is_clear and super().accepts(query)

    def search(self, query: Query, window: Span, size: int, token: str | None = None) -> Page:
        smallest, largest = self.capabilities.page_sizes
        if size < smallest:
            raise QueryRefusedError(f"x: a page cannot be held to fewer than {smallest} posts.")
        asked, cursor = self._searchable(window), None
        covered = Span(asked.end, asked.end)
        if token:
            start, end, cursor = token.split(" ", 2)
            asked, covered = Span(asked.start, float(end)), Span(float(start), float(end))
        if asked.length <= 0:
            return Page((), covered if token else Span(window.end, window.end))
        client = self._client
        reply = (client.search_all_tweets if self._archive else client.search_recent_tweets)(
            self.compile(query),
            start_time=iso(asked.start),
            end_time=iso(asked.end),
            max_results=min(size, largest),
            next_token=cursor,
            sort_order="recency",
            tweet_fields=FIELDS,
        )
        if "result_count" not in part(reply, "meta") and not listed(reply, "data"):
            raise client.transport.malformed()
        parsed = format_.parse(reply)
        cursor = label(part(reply, "meta").get("next_token"))
        moments = [at for at in parsed.positions.values() if asked.start <= at < asked.end]
        if not cursor:
            covered = asked
        elif moments:
            covered = Span(min(covered_down_to(asked, moments[-1]).start, covered.start), asked.end)
        price = self.capabilities.read_price
        return Page(
            tuple(parsed.posts),
            covered,
            cursor and f"{covered.start} {covered.end} {cursor}",
            extra_dollars=price * len(parsed.unreadable),
            post_price=price,
            unreadable=tuple(parsed.unreadable),
            deleted=tuple(parsed.deleted),
        )

    def count(self, query: Query, window: Span) -> dict[int, int]:
        asked = self._searchable(window)
        if asked.length <= 0:
            return {}
        if asked.length > self.capabilities.count_span:
            days = self.capabilities.count_span / DAY
            raise QueryRefusedError(f"x: one count covers at most {days:g} days.")
        client = self._client
        reply = (client.get_all_tweets_count if self._archive else client.get_recent_tweets_count)(
            self.compile(query),
            start_time=iso(asked.start),
            end_time=iso(asked.end),
            granularity="hour",
        )
        if not part(reply, "meta") or part(reply, "meta").get("next_token"):
            raise client.transport.malformed()
        counts: Counter[int] = Counter()
        for bucket in objects(reply, "data"):
            start = moment_from(bucket.get("start"))
            posts = bucket.get("tweet_count", bucket.get("post_count"))
            if start is None or not isinstance(posts, int):
                raise client.transport.malformed()
            counts[int(start.seconds // HOUR)] += posts
        return dict(+counts)

    def lookup(self, ids: Sequence[str]) -> Lookup:
        # One malformed id, as from an imported file, would have the whole request refused.
        asked = [id_ for id_ in ids if re.fullmatch(r"[0-9]{1,19}", id_)]
        if not asked:
            return Lookup((), ())
        reply = self._client.get_tweets(asked, tweet_fields=FIELDS)
        parsed = format_.parse(reply)
        replaced = [item.get("id") for item in objects(reply, "data") if _was_edited(item)]
        gone = [id_ for id_ in asked if id_ in parsed.deleted or id_ in replaced]
        return Lookup(
            tuple(post for post in parsed.posts if post.id not in gone),
            tuple(gone),
            self.capabilities.read_price * len(listed(reply, "data")),
            parsed.engagement,
        )

    def verify(self) -> None:
        self._client.request("GET", "/2/usage/tweets", {"days": 1})

    def close(self) -> None:
        self._client.transport.close()

    def _searchable(self, window: Span) -> Span:
        """X refuses a whole request for a bound that is slightly too old or too new."""
        now = self._clock()
        earliest = FIRST_POST if self._archive else math.ceil(now - 7 * DAY + MINUTE)
        latest = math.floor(now - LIKE["x"].delay / 2)
        return Span(max(window.start, earliest), min(window.end, latest))


def _was_edited(item: Json) -> bool:
    versions = format_.versions_of(item)
    return item.get("id") in versions[:-1]
