"""Judging pages by examples: what do the examples share, that the other pages lack?

Three articles on poets share little but `born`, `his` and `poems`, and each has many rare words of
its own. Plain TF-IDF would follow those, to Russia or to opera. Here a word counts by the share of
examples that use it, and no word is dropped for being common in the language.
"""

from collections import defaultdict
from dataclasses import dataclass
from math import exp, log1p

import numpy as np
from scipy.sparse import csr_array

from knowledge.language import text
from knowledge.language.corpus import Floats
from managed.crawler.matrices import COLUMNS, stem_columns
from managed.web.extraction import Document

MOST_WORDS = 1_500
LEAD_WORDS = 60  # a page says at its start what it is about
RARITY = 0.4  # the power of the inverse document frequency
CONTRAST = 0.7  # how much of the average page is taken from the examples
FEEDBACK = 0.3  # the say of the best pages found, where the examples have 1
BEST_SHARE = 0.12  # of the pages read, which count as fully on the topic

_BY_PLACE = [0.5 + 2.5 * exp(-place / LEAD_WORDS) for place in range(MOST_WORDS)]


def words_in(page: Document) -> dict[int, float]:
    """The weight of each word of the title, the text and the anchors that are outside the text."""
    body = page.text[: 12 * MOST_WORDS]
    anchors = [link.anchor for link in page.links[:200] if link.anchor not in body]
    words = text.words_of(text.tokens("\n".join([page.title, body, *anchors])))
    uses: dict[int, float] = defaultdict(float)
    for column, weight in zip(stem_columns(words), _BY_PLACE, strict=False):
        uses[column] += weight
    return {column: log1p(weight) for column, weight in uses.items()}


class Reading:
    """The pages read so far, as TF-IDF vectors of length 1."""

    def __init__(self, words: csr_array) -> None:
        self.count = words.shape[0]
        self.users = np.bincount(words.indices, minlength=COLUMNS)  # pages with each word
        self.rarity: Floats = (np.log((self.count + 10) / np.arange(1, self.count + 2)) ** RARITY)[
            self.users
        ]
        self.pages = _like(words, words.data * self.rarity[words.indices])
        lengths = np.sqrt(_like(words, self.pages.data**2).sum(axis=1))
        self.pages.data /= np.repeat(lengths, np.diff(words.indptr))

    def contrast(self, say: Floats) -> Floats:
        """Weights on pages that set those with a say against the average page."""
        return np.asarray(say - CONTRAST * say.sum() / (self.count + 3))


@dataclass(frozen=True)
class Likeness:
    """Measures a page from 0, for the crawl's worst tenth, past 1, for its best."""

    rarity: Floats
    direction: Floats
    low: float
    high: float

    def of(self, words: dict[int, float]) -> float:
        columns = list(words)
        vector = np.array(list(words.values())) * self.rarity[columns]
        return float(self.scaled(vector @ self.direction[columns] / (np.linalg.norm(vector) or 1)))

    def scaled(self, raw: Floats) -> Floats:
        return np.asarray(np.maximum(raw - self.low, 0) / max(self.high - self.low, 1e-9))


def learn(reading: Reading, examples: list[int]) -> tuple[Likeness, Floats, Floats]:
    """The measure, what it gives each page, and each page's say in it."""
    pages = reading.pages
    uses, squares = _like(pages, np.ones(pages.nnz)), _like(pages, pages.data**2)
    given = np.zeros(reading.count)
    given[examples] = 1 / len(examples)
    say = given
    for _ in range(2):
        shared = say @ uses / say.sum()
        weights = reading.contrast(say)
        direction = shared * (weights @ pages)
        raw = pages @ direction - weights * (squares @ shared)  # no page vouches for itself
        # The examples and an empty page give the scale while there is little else.
        found = raw[given == 0] if reading.count > len(examples) + 2 else [0, *pages @ direction]
        likeness = Likeness(reading.rarity, direction, *np.quantile(found, [0.1, 1 - BEST_SHARE]))
        measures = likeness.scaled(raw)
        best = np.minimum(measures, 1) ** 4 * (given == 0)
        say = given + FEEDBACK * best / (best.sum() + 3)
    return likeness, measures, say


def _like(matrix: csr_array, values: Floats) -> csr_array:
    return csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)
