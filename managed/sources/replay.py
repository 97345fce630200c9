"""A recorded stream, searched as if it were a network at the clock's time."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, reduce

import numpy as np

from knowledge.errors import InputError, QueryRefusedError
from knowledge.language.corpus import Rows
from knowledge.language.text import fold
from knowledge.query import AUTHOR, Clause, Query, Searchable, kind_of
from knowledge.records import Post
from knowledge.times import DAY, HOUR, Span
from managed.sources.base import ALL_KINDS, Capabilities, Page, Source, covered_down_to

# Nobody waits for a recording's posts, so it is polled less often than a network.
POLL_WAITS = (HOUR, 2 * DAY)
WORD_BYTES = frozenset(b"abcdefghijklmnopqrstuvwxyz")


class ReplaySource(Source):
    name = credential = "replay"

    def __init__(
        self, posts: Iterable[Post], clock: Callable[[], float], like: Capabilities | None = None
    ) -> None:
        """`like` lends another network's query language, pages and counts."""
        distinct = {post.id: post for post in posts}
        if not distinct:
            raise InputError("the stream holds no posts")
        if len(platforms := {post.platform for post in distinct.values()}) > 1:
            raise InputError(
                f"the stream mixes {' and '.join(sorted(platforms))}: replay each alone"
            )
        self._posts = sorted(distinct.values(), key=lambda post: post.created_at)
        self._times = np.array([post.created_at for post in self._posts])
        self._clock = clock
        self._index = _Index(self._posts)
        self.platform = self._posts[0].platform
        self.first = float(self._times[0])
        self.capabilities = replace(
            like or Capabilities(),
            look_back=min(like.look_back, 7 * DAY) if like else 7 * DAY,
            kinds=(like.kinds if like else ALL_KINDS) - {"domain"},
            lookup_size=0,
            delay=0,
            read_price=0,
            count_price=0,
            repeats_free=True,
            poll_waits=POLL_WAITS,
            end=self._times[-1].item() // 1 + 1,
        )

    def search(self, query: Query, window: Span, size: int, token: str | None = None) -> Page:
        smallest, largest = self.capabilities.page_sizes
        if not smallest <= size <= largest:
            raise QueryRefusedError(f"replay: a page holds {smallest} to {largest} posts")
        rows = self._matches(query, window, before=int(token) if token else None)
        newest = rows[::-1][:size]
        posts = tuple(self._posts[row] for row in newest)
        if len(rows) <= size:
            return Page(posts, window)
        return Page(posts, covered_down_to(window, posts[-1].created_at), str(newest[-1]))

    def count(self, query: Query, window: Span) -> dict[int, int]:
        if not self.capabilities.counts:
            raise QueryRefusedError("replay: this network has no counts")
        hours = (self._times[self._matches(query, window)] // HOUR).astype(int)
        return dict(zip(*(x.tolist() for x in np.unique(hours, return_counts=True)), strict=True))

    def _matches(self, query: Query, window: Span, before: int | None = None) -> Rows:
        if not self.accepts(query):
            raise QueryRefusedError(f"replay: cannot run the query {query}")
        now = self._clock()
        start = max(window.start, now - self.capabilities.look_back)
        first, last = np.searchsorted(self._times, [start, window.end])
        last = min(last, np.searchsorted(self._times, now, side="right"), before or last)

        def having(term: str) -> Rows:
            rows = self._index.rows(term)
            return rows[rows.searchsorted(first) : rows.searchsorted(last)]

        def lacking(rows: Rows, terms: tuple[str, ...]) -> Rows:
            if not terms or not len(rows):
                return rows
            return rows[~np.isin(rows, np.concatenate([having(term) for term in terms]))]

        def matching(clause: Clause) -> Rows:
            return lacking(reduce(np.intersect1d, map(having, clause.terms)), clause.without)

        rows = np.unique(np.concatenate([matching(clause) for clause in query.clauses]))
        rows = lacking(rows, query.without)
        if query.languages or not query.reposts:
            rows = rows[[query.admits(self._posts[row]) for row in rows]] if len(rows) else rows
        return rows


class _Index:
    """Finds a term's posts on first use. A run asks for a few hundred terms of a million, so
    scanning for each one's letters, and tokenising only where they occur, beats an inverted index.
    """

    def __init__(self, posts: list[Post]) -> None:
        folded = [fold(post.text).encode(errors="replace") for post in posts]
        self._posts = posts
        self._letters = b"\n".join([*folded, b""])
        self._ends = np.cumsum([len(line) + 1 for line in folded])
        self._searchable = cache(lambda row: Searchable(posts[row]))
        self._containing = cache(self._scan)
        self.rows = cache(self._find)

    def _find(self, term: str) -> Rows:
        suspects: Iterable[int]
        if kind_of(term) == "author":
            name = term.removeprefix(AUTHOR).lower()
            suspects = (
                row
                for row, post in enumerate(self._posts)
                if post.author_id.lower() == name or (post.author_name or "").lower() == name
            )
        else:
            words = [word for word in term.split() if len(word) > 3] or term.split()
            suspects = sorted(frozenset.intersection(*map(self._containing, words)))
        return np.array([row for row in suspects if self._searchable(row).has(term)], np.intp)

    def _scan(self, word: str) -> frozenset[int]:
        needle, letters, places = word.encode(), self._letters, []
        # A plain word between plain letters is only part of another, and is not worth tokenising.
        inside = WORD_BYTES if word.isascii() and word.isalpha() else frozenset()
        found = letters.find(needle)
        while found >= 0:
            end = found + len(needle)
            is_at_end = letters[end] not in inside or letters.startswith(b"http", end)  # a link
            if is_at_end and letters[found - 1] not in inside:
                places.append(found)
            found = letters.find(needle, found + 1)
        return frozenset(np.searchsorted(self._ends, places, "right").tolist())
