"""Judging pages by the topic's model: classifiers trained on the verdicts that its posts got."""

import random
from collections import Counter
from collections.abc import Sequence

import numpy as np
import wordfreq
from scipy.sparse import csr_array
from scipy.special import expit
from sklearn.feature_extraction.text import CountVectorizer

from knowledge.language import text
from knowledge.language.lexicon import WORDS_IN_A_POST, Lexicon
from managed.classifiers.naive_bayes import NaiveBayes
from managed.classifiers.svm import Svm

FEWEST_POSTS = 10  # different ones, on the topic
MOST_PASSAGES = 40


class TopicModel:
    def __init__(self, on_topic: Sequence[str], off_topic: Sequence[str]) -> None:
        posts = [text.tokens(post) for post in (*on_topic, *off_topic)]
        lexicon = Lexicon.of(Counter(token for post in posts for token in post))
        # Pages write a hashtag out in words.
        said = [
            [*text.words_of(post), *(w for t in post if t[0] == "#" for w in lexicon.split(t[1:]))]
            for post in posts
        ]
        said += _everyday_posts(lexicon, max(len(on_topic), 500))
        self._words = CountVectorizer(analyzer=list, binary=True, dtype=np.float64)
        matrix = csr_array(self._words.fit_transform(said))
        relevant = np.arange(len(said)) < len(on_topic)
        self._panel = [kind(matrix, relevant, np.ones(len(said))) for kind in (NaiveBayes, Svm)]

    def score(self, title: str, body: str) -> float:
        """From 0 to 1. The classifiers know posts, so they read a page in passages of that size."""
        size = WORDS_IN_A_POST
        words = text.words_of(text.tokens(f"{title}\n{body[: 20 * size * MOST_PASSAGES]}"))
        passages = [words[at : at + size] for at in range(0, len(words), size)][:MOST_PASSAGES]
        if not passages:
            return 0
        matrix = csr_array(self._words.transform(passages))
        odds = np.mean([classifier.score(matrix) for classifier in self._panel], axis=0)
        # A page says at its start what it is about.
        return float(np.average(expit(odds), weights=1 / (np.arange(len(passages)) + 2)))


def _everyday_posts(lexicon: Lexicon, count: int) -> list[list[str]]:
    """Words drawn by their general frequency.

    Rejected posts are near misses, and some topics have none. Most of the web is far off the topic,
    and these stand for it.
    """
    dice = random.Random(0)
    posts = []
    for language in lexicon.languages:
        listed = wordfreq.get_frequency_dict(language, "small")
        drawn = dice.choices(list(listed), list(listed.values()), k=count * WORDS_IN_A_POST)
        posts += [[text.fold(word) for word in drawn[at::count]] for at in range(count)]
    return posts
