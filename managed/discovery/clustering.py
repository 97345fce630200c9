"""Which voices tell the same sub-story. All of it is a function of plain data."""

from collections.abc import Collection, Sequence
from itertools import chain

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform

from knowledge.language.corpus import Floats, Rows
from knowledge.language.lexicon import Lexicon

LOOSE = -1  # in no story
# Cosines, chosen on the tuning streams of benchmarks/discovery.py.
JOINS = 0.16  # between a voice and a story's centre
SETTLES = 0.08  # the same, for a voice that has had its chance to start a story
BINDS = 0.08  # the mean within a cluster
SAME = 0.25  # between the centres of a cluster and of a story that it only repeats
FOUNDING_VOICES, FOUNDING_AUTHORS = 8, 4  # the fewest that start a story
CHANCE = 150  # the later voices among which one may still find its like
LEAST_SHARE = 0.005  # of the voices in view
MOST_CLUSTERED = 1_000  # the latest loose voices, since clustering takes their number squared
# A word as common as this in general use weighs least; one a hundredth as common, fully.
EVERYDAY = 1e-3


def vectors(lemmas: Sequence[Collection[str]], lexicon: Lexicon) -> csr_array:
    """TF-IDF, a row of unit length for each voice. In so short a text, a word counts once."""
    columns = {lemma: at for at, lemma in enumerate(dict.fromkeys(chain.from_iterable(lemmas)))}
    indices = np.array([columns[lemma] for some in lemmas for lemma in some], np.intp)
    lengths = np.array([len(some) for some in lemmas], np.intp)
    rarity = np.log((len(lemmas) + 1) / np.bincount(indices, minlength=len(columns)))
    # Within one topic "today" can be rare, and it still makes no story.
    general = np.array([lexicon.frequency(lemma) for lemma in columns])
    weights = (rarity * np.clip(np.log10(EVERYDAY / general) / 2, 0.05, 1))[indices]
    rows = np.repeat(np.arange(len(lemmas)), lengths)
    weights /= np.sqrt(np.bincount(rows, weights**2))[rows]
    return csr_array((weights, (rows, indices)), shape=(len(lemmas), max(len(columns), 1)))


def regroup(voices: csr_array, stories: Rows, authors: Sequence[str], next_story: int) -> Rows:
    """Each voice's story, once the loose ones have joined a story or made new ones.

    A voice that has a story keeps it. New stories are numbered from `next_story`.
    """
    stories = _joined(voices, stories, JOINS)
    fewest = max(FOUNDING_VOICES, LEAST_SHARE * len(stories))
    for rows in _clusters(voices, np.flatnonzero(stories == LOOSE)[-MOST_CLUSTERED:], fewest):
        names, centres = _centres(voices, stories)
        likeness = centres @ _unit(voices[rows].sum(axis=0))
        named = [authors[row] or str(row) for row in rows]
        if likeness.max(initial=0) >= SAME:
            stories[rows] = names[likeness.argmax()]
        elif len(set(named)) >= FOUNDING_AUTHORS:
            stories[rows], next_story = next_story, next_story + 1
    later = np.arange(len(stories))[::-1]
    return _joined(voices, stories, np.where(later < CHANCE, JOINS, SETTLES))


def most_typical(voices: csr_array, rows: Rows, most: int) -> Rows:
    members = voices[rows]
    return rows[np.argsort(-(members @ members.sum(axis=0)), kind="stable")[:most]]


def _joined(voices: csr_array, stories: Rows, least: float | Floats) -> Rows:
    names, centres = _centres(voices, stories)
    if not len(names):
        return stories.copy()
    likeness = voices @ centres.T
    joins = (stories == LOOSE) & (likeness.max(axis=1) >= least)
    return np.where(joins, names[likeness.argmax(axis=1)], stories)


def _clusters(voices: csr_array, rows: Rows, fewest: float) -> list[Rows]:
    """Agglomerative, by average linkage. The largest comes first."""
    if len(rows) < fewest:
        return []
    distances = squareform(1 - (voices[rows] @ voices[rows].T).toarray(), checks=False)
    labels = fcluster(linkage(distances.clip(0), "average"), 1 - BINDS, "distance")
    sizes = np.bincount(labels)
    large = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes >= fewest)]
    return [rows[labels == label] for label in large]


def _centres(voices: csr_array, stories: Rows) -> tuple[Rows, Floats]:
    members = np.flatnonzero(stories != LOOSE)
    names, places = np.unique(stories[members], return_inverse=True)
    shape = (len(names), len(stories))
    summing = csr_array((np.ones(len(members)), (places, members)), shape=shape)
    return names, _unit((summing @ voices).toarray())


def _unit(dense: Floats) -> Floats:
    return np.asarray(dense / np.maximum(np.linalg.norm(dense, axis=-1, keepdims=True), 1e-9))
