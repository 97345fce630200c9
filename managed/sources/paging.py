"""Newest-first paging for the free searches, whose grammar and bounds are loosely documented."""

import math
from abc import abstractmethod
from typing import NamedTuple

import orjson

from knowledge.query import Query, Searchable
from knowledge.times import Span, iso
from managed.formats import Parsed
from managed.sources.base import Page, Source, covered_down_to
from managed.sources.pacing import Clock


class Batch(NamedTuple):
    parsed: Parsed
    cursor: str | None  # the platform's own; None when it has no more
    exact: bool = False  # whether the cursor names a post, and so neither shifts nor runs out


class _Place(NamedTuple):
    """How far a run of pages has come. It travels as the page token."""

    end: float  # of the window that the cursor belongs to
    cursor: str | None
    depth: int  # results that the cursor has passed
    covered_from: float
    given: dict[str, float]  # the dates of posts already returned that may come again, by id


class RecheckedSource(Source):
    """Returns only what matches here too, and narrows the window before a cursor runs out."""

    reach: float = math.inf  # the results that one cursor can pass
    renew_after: float = math.inf  # results after which a narrower window replaces the cursor
    exact_bounds = False  # whether the platform keeps to the window by itself
    _clock: Clock

    @abstractmethod
    def _fetch(self, query: Query, window: Span, size: int, cursor: str | None) -> Batch: ...

    def search(self, query: Query, window: Span, size: int, token: str | None = None) -> Page:
        place = _Place(*orjson.loads(token) if token else (window.end, None, 0, window.end, {}))
        size = min(size, self.capabilities.page_sizes[1])
        asked = Span(window.start, place.end)
        parsed, cursor, exact = self._fetch(query, asked, size, place.cursor)

        now = self._clock()
        known = {id_: moment for id_, moment in parsed.positions.items() if moment <= now}
        inside = {id_: moment for id_, moment in known.items() if asked.start <= moment < asked.end}
        outside = set() if self.exact_bounds else known.keys() - inside.keys()
        posts = {
            post.id: post
            for post in parsed.posts
            if post.id not in outside
            and post.id not in place.given
            and query.matches(Searchable(post))
        }

        # The last in the platform's order, not the oldest: one wrong date must not skip a stretch.
        last = next(reversed(inside.values()), window.end)
        start = min(covered_down_to(window, last).start, place.covered_from)
        dates = {**place.given, **{post.id: post.created_at for post in posts.values()}}
        given = {id_: date for id_, date in dates.items() if not start <= date < window.end}
        depth = place.depth + len(parsed.posts) + len(parsed.unreadable) + len(parsed.deleted)
        ended = cursor is None or cursor == place.cursor
        following: _Place | None = _Place(place.end, cursor, depth, start, given)
        if ended and depth < self.reach:
            following = None
        elif start < place.end and depth >= self.renew_after and not exact:
            following = _Place(start, None, 0, start, given)
        elif ended:
            parsed.unreadable.append(f"the second before {iso(start)} has more than can be reached")
            following = _Place(start - 1, None, 0, start - 1, given)
        if following and following.end <= window.start:
            following = None
        return Page(
            tuple(posts.values()),
            Span(start, window.end) if following else window,
            orjson.dumps(list(following)).decode() if following else None,
            unreadable=tuple(parsed.unreadable),
            deleted=tuple(parsed.deleted),
        )
