"""What every classifier offers."""

from abc import ABC, abstractmethod

from scipy.sparse import csr_array

from knowledge.language.corpus import Floats, Mask


class Classifier(ABC):
    """Made by training, and never changed. The same input gives the same classifier."""

    @abstractmethod
    def __init__(self, posts: csr_array, relevant: Mask, weights: Floats) -> None:
        """Learn from a 0/1 matrix of posts by words, which holds both classes."""

    @abstractmethod
    def score(self, posts: csr_array) -> Floats:
        """Roughly the log odds that each post is relevant, were the classes equally common."""


def balanced(relevant: Mask, weights: Floats) -> Floats:
    """The weights, scaled so that each class has half of their sum."""
    share = weights[relevant].sum() / weights.sum()
    scaled: Floats = weights / (2 * (relevant * share + ~relevant * (1 - share)))
    return scaled
