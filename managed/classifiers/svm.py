"""A linear support vector machine on TF-IDF weights."""

import numpy as np
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.svm import LinearSVC

from knowledge.language.corpus import Floats, Mask
from managed.classifiers.base import Classifier, balanced

MARGIN_TO_ODDS = 3


class Svm(Classifier):
    def __init__(self, posts: csr_array, relevant: Mask, weights: Floats) -> None:
        self._tfidf = TfidfTransformer()
        # A soft margin, since the labels are the tracker's own guesses.
        self._model = LinearSVC(C=0.3, dual=False, tol=1e-2, random_state=0)
        self._model.fit(self._tfidf.fit_transform(posts), relevant, balanced(relevant, weights))

    def score(self, posts: csr_array) -> Floats:
        margins = self._model.decision_function(self._tfidf.transform(posts))
        return np.asarray(MARGIN_TO_ODDS * margins)
