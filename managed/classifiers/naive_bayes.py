"""Multinomial Naive Bayes, the classifier of Moraes 2016."""

import numpy as np
from scipy.sparse import csr_array
from sklearn.naive_bayes import MultinomialNB

from knowledge.language.corpus import Floats, Mask
from managed.classifiers.base import Classifier, balanced


class NaiveBayes(Classifier):
    def __init__(self, posts: csr_array, relevant: Mask, weights: Floats) -> None:
        model = MultinomialNB(alpha=0.5).fit(posts, relevant, balanced(relevant, weights))
        self._odds = model.feature_log_prob_[1] - model.feature_log_prob_[0]

    def score(self, posts: csr_array) -> Floats:
        # A post's words are far from independent, so their evidence grows only as its root.
        return np.asarray(posts @ self._odds / np.sqrt(posts.sum(axis=1) + 1))
