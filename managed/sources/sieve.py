"""Finds the few lines among many that a query could match, in one pass for all topics.

A needle is the outline of a word. A clause can match only where each of its needles is found.
"""

import threading
from collections.abc import Iterator
from functools import lru_cache, reduce
from string import ascii_lowercase

import numpy as np
from ahocorasick_rs import BytesAhoCorasick, Implementation
from numpy.typing import NDArray

from knowledge.query import AUTHOR, DOMAIN, Query
from knowledge.times import MINUTE
from managed.formats.skimming import AUTHOR_PART
from managed.sources.outline import END, outline

Needles = frozenset[bytes]
Rows = NDArray[np.int32]
_NO_ROWS = np.empty(0, np.int32)
_STANDS_FOR = 15 * MINUTE  # longer than a topic waits between polls
_TELLING = 4  # bytes; a shorter word is found so often that it is not worth looking for as well
_MOST_FOR_A_TABLE = 3_000  # needles; a full table scans twice as fast, and takes some 10 MB
_IS_LETTER = np.isin(np.arange(256), list(ascii_lowercase.encode()))


class Wanted:
    """The needles that topics have asked for lately, and so will probably ask for again."""

    def __init__(self) -> None:
        self.needles: Needles = frozenset()
        self._asked_at: dict[bytes, float] = {}
        self._lock = threading.Lock()

    def note(self, query: Query, now: float) -> list[Needles]:
        """The needles of each of the query's clauses."""
        clauses = [_needles_of(clause.terms) for clause in query.clauses]
        asked = frozenset().union(*clauses)
        with self._lock:
            self._asked_at.update(dict.fromkeys(asked, now))
            if not asked <= self.needles:
                since = now - _STANDS_FOR
                self._asked_at = {one: at for one, at in self._asked_at.items() if at > since}
                self.needles = frozenset(self._asked_at)
        return clauses


class Sieve:
    """Over lines that no longer change. It remembers where each needle was found."""

    def __init__(self, outlines: bytes, expected: Needles) -> None:
        self._outlines = outlines
        self._bytes = np.frombuffer(outlines, np.uint8)
        self._ends = np.flatnonzero(self._bytes == ord(END))
        self._expected = expected
        self._unexpected: set[bytes] = set()
        self._found = dict(self._scan(expected))

    def rows(self, clauses: list[Needles]) -> Rows:
        """The lines that hold all the needles of any one clause, in order."""
        if new := frozenset().union(*clauses) - self._expected - self._unexpected:
            self._found.update(dict(self._scan(new)))
            self._unexpected |= new
        if not all(clauses):
            return np.arange(len(self._ends), dtype=np.int32)
        found = [
            reduce(np.intersect1d, map(self._found.__getitem__, needles))
            for needles in clauses
            if self._found.keys() >= needles
        ]
        return np.unique(np.concatenate(found)) if found else _NO_ROWS

    def _scan(self, needles: Needles) -> Iterator[tuple[bytes, Rows]]:
        if not needles or not self._outlines:
            return
        listed, automaton = _automaton(needles)
        if not (matches := automaton.find_matches_as_indexes(self._outlines, overlapping=True)):
            return
        which, starts, ends = np.array(matches).T
        # No word starts or ends between two plain letters, except where a link (`http`) starts.
        before, first, last, after = (
            self._bytes[at] for at in (starts - 1, starts, ends - 1, ends)
        )
        is_part = _IS_LETTER[before] & _IS_LETTER[first]
        is_part |= _IS_LETTER[last] & _IS_LETTER[after] & (after != ord("h"))
        which, rows = which[~is_part], self._ends.searchsorted(starts[~is_part]).astype(np.int32)
        order = which.argsort()
        numbers, firsts = np.unique(which[order], return_index=True)
        for number, found in zip(numbers.tolist(), np.split(rows[order], firsts)[1:], strict=True):
            yield listed[number], found


@lru_cache(maxsize=4)
def _automaton(needles: Needles) -> tuple[list[bytes], BytesAhoCorasick]:
    listed = list(needles)
    kind = Implementation.DFA if len(listed) <= _MOST_FOR_A_TABLE else None
    return listed, BytesAhoCorasick(listed, implementation=kind)


@lru_cache(maxsize=10_000)
def _needles_of(terms: tuple[str, ...]) -> Needles:
    values = (
        term.removeprefix(AUTHOR).lower()[AUTHOR_PART]
        if term.startswith(AUTHOR)
        else term.removeprefix(DOMAIN)
        for term in terms
    )
    words = outline(values).replace(END, b" ").split()
    return frozenset(
        [word for word in words if len(word) >= _TELLING] or sorted(words, key=len)[-1:]
    )
