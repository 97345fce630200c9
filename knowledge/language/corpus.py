"""The posts that a track is working on, as sparse matrices of their words and values."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array

from knowledge.language import text
from knowledge.language.capitals import Capitals
from knowledge.language.lexicon import RAREST, WORDS_IN_A_POST, Lexicon
from knowledge.query import AUTHOR, DOMAIN, Clause, domains_of, kind_of
from knowledge.records import Post

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]

LENT = -1  # the number of a post that is known to be on the topic but is not this track's
UNLISTED_SHARE = 0.01  # no list covers people and sites, and they post on many things
VOICE_WORDS = 9  # a repost may be cut short, so copies are known by their first words


@dataclass(frozen=True)
class Incidence:
    """Which rows have which names."""

    matrix: csr_array
    names: Sequence[str]
    columns: dict[str, int]

    @cached_property
    def _by_column(self) -> csc_array:
        return self.matrix.tocsc()

    def rows(self, name: str) -> Rows:
        column = self.columns.get(name, -1)
        if not 0 <= column < self.matrix.shape[1]:
            return np.zeros(0, np.intp)
        start, end = self._by_column.indptr[column : column + 2]
        return np.asarray(self._by_column.indices[start:end], np.intp)

    def entries(self, rows: Rows) -> tuple[Rows, Rows]:
        """For each name that those rows have, the place in `rows` and the column.

        Slicing the matrix gives the same, and costs ten times as much on a few rows.
        """
        starts = self.matrix.indptr[rows]
        lengths = self.matrix.indptr[rows + 1] - starts
        places = np.repeat(np.arange(len(rows)), lengths)
        offsets = (starts - np.cumsum(lengths) + lengths)[places]
        return places, self.matrix.indices[offsets + np.arange(len(places))].astype(np.intp)

    def totals(self, rows: Rows, weights: Floats) -> Floats:
        """For each name, the sum of the weights of those rows that have it."""
        places, columns = self.entries(rows)
        return np.bincount(columns, weights[places], self.matrix.shape[1]).astype(float)

    def rows_with_all(self, names: Iterable[str]) -> Rows:
        first, *others = map(self.rows, names)
        for rows in others:
            first = np.intersect1d(first, rows, assume_unique=True)
        return first


@dataclass(frozen=True)
class Corpus:
    """One row a post, in the order in which they came."""

    numbers: Rows  # in the store, or LENT
    times: Floats
    voices: Rows  # copies of one text share a voice
    authors: Rows
    reposts: Mask
    values: Incidence  # all that a query could find the post by
    words: Incidence  # what it says, with hashtags split into words
    by_language: Floats  # how common each of `words` is in each of the lexicon's languages
    capitals: Floats  # for each of `words`, near 1 if it is a name
    lexicon: Lexicon
    since: float = 0  # older posts have left the working set
    generation: int = 0  # rows and columns keep their places until this changes

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def lent(self) -> Mask:
        return np.asarray(self.numbers == LENT)

    @cached_property
    def frequencies(self) -> Floats:
        """Of each of `words`, in the language where it is commonest."""
        return np.asarray(self.by_language.max(axis=1))

    @cached_property
    def languages(self) -> Rows:
        """For each post, the place in the lexicon of the language that fits its words best."""
        return np.asarray((self.words.matrix @ np.log(self.by_language)).argmax(axis=1))

    @cached_property
    def say(self) -> Floats:
        """A post's weight as evidence: copies share one say, and a busy author's are muted."""
        copies = np.bincount(self.voices)[self.voices]
        by_author = np.bincount(self.authors, 1 / copies)[self.authors]
        return np.asarray(1 / copies / np.sqrt(np.maximum(by_author / 2, 1)))

    def having(self, terms: Iterable[str]) -> Rows:
        """The rows with all the terms. A long phrase is known by its pairs of words."""
        names: list[str] = []
        for term in terms:
            words = term.split() if kind_of(term) == "phrase" else []
            pairs = [pair for pair in text.phrases_of(words) if "rt" not in pair.split()]
            names += pairs or [term]  # only pairs that `_add` keeps
        return self.values.rows_with_all(names)

    def matching(self, clause: Clause) -> Rows:
        rows = self.having(clause.terms)
        for term in clause.without:
            rows = np.setdiff1d(rows, self.having([term]), assume_unique=True)
        return rows

    def columns_of(self, words: Iterable[str]) -> list[int]:
        known = self.words.matrix.shape[1]
        return [c for word in words if (c := self.words.columns.get(word, known)) < known]

    def everyday_share(self, terms: Iterable[str]) -> float:
        """Roughly what share of ordinary posts has all the terms."""
        return _everyday_share(tuple(terms), self.lexicon)


@lru_cache(maxsize=5_000)
def _everyday_share(terms: tuple[str, ...], lexicon: Lexicon) -> float:
    shares = []
    for term in terms:
        if kind_of(term) in ("author", "domain"):
            shares.append(UNLISTED_SHARE)
            continue
        words = term.removeprefix("#").split()
        found = [min(lexicon.frequency(word) * WORDS_IN_A_POST, 1) for word in words]
        shares.append(_together(found) * (0.1 if kind_of(term) == "hashtag" else 1))
    return max(_together(shares), RAREST)


def _together(shares: list[float]) -> float:
    # Words that a topic uses together keep company elsewhere too, far more often than by chance.
    rarest, *others = sorted(shares)
    return rarest * float(np.prod([share**0.3 for share in others]))


class _Growing:
    def __init__(self) -> None:
        self.names: list[str] = []
        self.columns: dict[str, int] = {}
        self._indices = array("i")
        self._ends = array("i", [0])

    def add(self, names: Iterable[str]) -> None:
        for name in dict.fromkeys(names):
            column = self.columns.setdefault(name, len(self.names))
            if column == len(self.names):
                self.names.append(name)
            self._indices.append(column)
        self._ends.append(len(self._indices))

    def clear_rows(self) -> None:
        """The names keep their columns."""
        del self._indices[:], self._ends[1:]

    def freeze(self) -> Incidence:
        parts = (np.ones(len(self._indices)), np.array(self._indices), np.array(self._ends))
        matrix = csr_array(parts, shape=(len(self._ends) - 1, len(self.names)))
        return Incidence(matrix, self.names, self.columns)


class CorpusBuilder:
    """Reads each post once, however many cycles look at it."""

    def __init__(self, since: float = 0, generation: int = 0) -> None:
        self._since, self._generation = since, generation
        self._values, self._words = _Growing(), _Growing()
        self._facts: list[tuple[int, float, int, int, bool]] = []
        self._texts: list[str] = []  # each post's tokens, joined to save memory
        self._voices: dict[str, int] = {}
        self._authors: dict[str, int] = {}
        self._uses: Counter[str] = Counter()
        self._frequencies = array("d")
        self._capitals = Capitals()
        self._is_spelt = array("b")  # for each word: not a handle, a number or an emoji
        self._lexicon = Lexicon()
        self._languages_due = 0
        self.corpus = self._freeze()

    def add(self, batch: Sequence[tuple[int, Post, Sequence[str]]]) -> None:
        """Take posts as (number, post, the terms that the source found it by)."""
        if not batch:
            return
        tokenised = [text.own_tokens(post.text) for _, post, _ in batch]
        for found in tokenised:
            self._uses.update(found)
        if len(self._facts) + len(batch) >= self._languages_due:
            self._languages_due = int(1.2 * (len(self._facts) + len(batch)))
            if (lexicon := Lexicon.of(self._uses)) != self._lexicon:
                self._change_to(lexicon)
        for (number, post, terms), found in zip(batch, tokenised, strict=True):
            self._add(number, post, terms, found)
        self._capitals.read([post.text for _, post, _ in batch])
        self.corpus = self._freeze()

    def _change_to(self, lexicon: Lexicon) -> None:
        """Other languages cut a hashtag into other words. The old ones must go, or they would
        pass for the topic's own wherever the hashtag's words are masked.
        """
        self._lexicon, self._frequencies = lexicon, array("d")
        self._words.clear_rows()
        for tokens in self._texts:
            self._words.add(lexicon.spelt_out(tokens.split()))

    def _add(self, number: int, post: Post, terms: Sequence[str], tokens: list[str]) -> None:
        words = text.words_of(tokens)
        values = [*terms, *tokens, *words, *text.phrases_of(words)]
        values += [DOMAIN + domain for domain in sorted(domains_of(post))]
        if post.author_id:
            values.append(AUTHOR + post.author_id)
        self._values.add(values)
        self._words.add(self._lexicon.spelt_out(tokens))
        self._texts.append(" ".join(tokens))
        opening = " ".join([word for word in words if word[0] != "@"][:VOICE_WORDS])
        voice = self._voices.setdefault(opening, len(self._voices))
        author = post.author_id or f"unknown {len(self._facts)}"
        author_number = self._authors.setdefault(author, len(self._authors))
        self._facts.append((number, post.created_at, voice, author_number, post.is_repost))

    def _freeze(self) -> Corpus:
        languages = len(self._lexicon.languages)
        for word in self._words.names[len(self._frequencies) // languages :]:
            self._frequencies.extend(self._lexicon.frequencies(word))
        self._is_spelt.extend(
            word[0].isalpha() for word in self._words.names[len(self._is_spelt) :]
        )
        by_language = np.array(self._frequencies).reshape(-1, languages)
        unlisted = (by_language.max(axis=1) <= RAREST) & np.array(self._is_spelt, bool)
        numbers, times, voices, authors, reposts = np.array(self._facts).reshape(-1, 5).T
        return Corpus(
            numbers.astype(np.intp),
            times,
            voices.astype(np.intp),
            authors.astype(np.intp),
            reposts.astype(bool),
            self._values.freeze(),
            self._words.freeze(),
            by_language,
            self._capitals.shares(self._words.columns, unlisted),
            self._lexicon,
            self._since,
            self._generation,
        )
