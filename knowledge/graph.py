"""The local attribute-value graph (Wu et al. 2006, as Moraes 2016 applies it to topics).

A node is a value that on-topic posts have: a word, hashtag, phrase, author or link domain. An edge
joins two values that share posts. Only the strongest values are kept.
"""

import networkx as nx
import numpy as np

from knowledge.language.corpus import Corpus, Floats
from knowledge.language.lexicon import is_stop_word
from knowledge.query import kind_of

MOST_VALUES = 120
MOST_EDGES = 300
FEWEST_VOICES = 1.5  # what one voice said is chance


def build(corpus: Corpus, says: Floats, fresh: Floats, rarity: float) -> nx.Graph:
    """The graph of the posts that have a say in the topic.

    `fresh` is each post's say weighted by how easily it could have been missed: values found there
    lead to posts not yet reached. `rarity` is the number of ordinary posts to one of the topic's.
    """
    matrix, names = corpus.values.matrix, corpus.values.names
    voices, promise, total = matrix.T @ says, matrix.T @ fresh, says.sum()
    common = np.flatnonzero(voices >= FEWEST_VOICES)
    common = common[np.argsort(-promise[common], kind="stable")[: 4 * MOST_VALUES]]
    common = common[[_is_searchable(names[column], corpus) for column in common.tolist()]]
    everyday = np.array([corpus.everyday_share([names[column]]) for column in common.tolist()])
    specific = voices[common] / (voices[common] + everyday * rarity * total)
    best = np.argsort(-promise[common] * np.sqrt(specific), kind="stable")[:MOST_VALUES]
    columns = common[best]

    graph = nx.Graph()
    for column, specificity in zip(columns, specific[best], strict=True):
        graph.add_node(
            names[column],
            kind=kind_of(names[column]),
            voices=round(float(voices[column]), 2),
            promise=round(float(promise[column]), 2),
            specificity=round(float(specificity), 3),
        )
    chosen = matrix[:, columns]
    together = np.triu((chosen.T @ chosen.multiply(fresh[:, None])).toarray(), 1)
    for flat in np.argsort(-together, axis=None, kind="stable")[:MOST_EDGES]:
        a, b = divmod(flat, len(columns))
        if together[a, b] >= FEWEST_VOICES:
            graph.add_edge(
                names[columns[a]], names[columns[b]], weight=round(together[a, b].item(), 2)
            )
    return graph


def _is_searchable(value: str, corpus: Corpus) -> bool:
    if kind_of(value) not in ("word", "phrase"):
        return True
    words = value.split()
    if any(is_stop_word(word, corpus.lexicon) or not word[0].isalnum() for word in words):
        return False
    return not any(word.isascii() and len(word) < 2 for word in words) and not value.isdigit()
