"""Supervised latent Dirichlet allocation (Blei and McAuliffe 2007), with relevance as response."""

import numpy as np
import tomotopy
from scipy.sparse import csr_array

from knowledge.language.corpus import Floats, Mask
from managed.classifiers.base import Classifier

THEMES = 12
SWEEPS = 30
MOST_POSTS = 400  # of each class: Gibbs sampling is slow, and a few themes need no more


class SupervisedLda(Classifier):
    def __init__(self, posts: csr_array, relevant: Mask, weights: Floats) -> None:
        model = tomotopy.SLDAModel(k=THEMES, vars="l", alpha=0.1, eta=0.05, nu_sq=[0.5], seed=1)
        model.optim_interval = 0
        random = np.random.default_rng(0)
        weights = weights * (np.diff(posts.indptr) > 0)
        for side in (True, False):
            rows = np.flatnonzero((relevant == side) & (weights > 0))
            if len(rows):
                size = min(MOST_POSTS, len(weights))
                for row in random.choice(rows, size, p=weights[rows] / weights[rows].sum()):
                    words = posts.indices[posts.indptr[row] : posts.indptr[row + 1]]
                    model.add_doc(list(map(str, words)), y=[2.0 if side else -2.0])
        self._themes = np.zeros((posts.shape[1], THEMES))
        self._response = np.zeros(THEMES)
        if len(model.docs):
            model.train(SWEEPS, workers=1)
            columns = [int(word) for word in model.used_vocabs]
            self._themes[columns] = np.transpose(
                [model.get_topic_word_dist(k) for k in range(THEMES)]
            )
            self._response = np.asarray(model.get_regression_coef(0), float)

    def score(self, posts: csr_array) -> Floats:
        # Each post's themes by a few steps of EM, which is exact to repeat and far quicker
        # than sampling them.
        rows = np.repeat(np.arange(posts.shape[0]), np.diff(posts.indptr))
        shares = np.full((posts.shape[0], THEMES), 1 / THEMES)
        for _ in range(3):
            likelihood = np.einsum("ij,ij->i", shares[rows], self._themes[posts.indices]) + 1e-12
            ratios = csr_array((1 / likelihood, posts.indices, posts.indptr), posts.shape)
            shares = shares * (ratios @ self._themes) + 0.1
            shares /= shares.sum(axis=1, keepdims=True)
        return np.asarray(shares @ self._response)
