"""The three classifiers' opinions, and the one probability that they and the evidence give.

They learn from the survey's scores, so they must not mark their own work: the words that fetched a
post are masked, and each post is scored by classifiers that never saw it or a copy of it.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, logit

from autonomic.analysis.agreement import error_rates
from autonomic.analysis.calibration import weigh
from autonomic.analysis.evidence import Features, words_in
from autonomic.analysis.survey import Survey
from knowledge.language.corpus import Corpus, Floats, Mask, Rows
from knowledge.records import Estimate
from managed.classifiers import CLASSIFIERS
from managed.classifiers.base import Classifier

FOLDS = 2
GROWTH = 2.0  # they are trained again when the corpus has grown this much
WORSE = 0.1  # by how much new classifiers must fit the evidence worse to be rolled back
FEWEST = 5  # voices of each class in each fold


@dataclass(frozen=True)
class Opinions:
    generation: int = -1  # of the corpus
    trained_on: int = 0
    lessons: int = 0  # how many posts the operator had chosen and labelled
    columns: Rows = field(default_factory=lambda: np.zeros(0, np.intp))
    panels: tuple[tuple[Classifier, ...], ...] = ()  # for each fold; none while a class is missing
    error_rates: list[Estimate] | None = None  # as their agreement alone suggests
    rolled_back: bool = False  # whether the last training was thrown away
    votes: Floats = field(default_factory=lambda: np.zeros((0, len(CLASSIFIERS))))


def consult(surveyed: Survey, taught: Mask, earlier: Opinions, *, final: bool) -> Opinions:
    """Opinions on every post. `taught` marks those that the operator labelled to teach."""
    corpus = surveyed.reference.corpus
    is_stale = (
        earlier.generation != corpus.generation
        or earlier.lessons != taught.sum()
        or len(corpus) > earlier.trained_on * (GROWTH if earlier.panels and not final else 1)
    )
    if not is_stale and len(earlier.votes) == len(corpus):
        return earlier
    posts = _masked(surveyed)
    if not is_stale:
        return _vote(earlier, corpus, posts)
    trained = _vote(_train(corpus, posts, surveyed.scores, taught), corpus, posts)
    if earlier.panels and (earlier.generation, earlier.lessons) == (
        trained.generation,
        trained.lessons,
    ):
        kept = _vote(earlier, corpus, posts)
        if _fit(trained, surveyed) < _fit(kept, surveyed) - WORSE:
            return replace(kept, trained_on=len(corpus), rolled_back=True)
    return replace(trained, error_rates=error_rates(trained.votes > 0) if trained.panels else None)


def _vote(opinions: Opinions, corpus: Corpus, posts: csr_array) -> Opinions:
    """Add votes on the posts that have none."""
    new = np.arange(len(opinions.votes), len(corpus))
    votes = np.zeros((len(new), len(CLASSIFIERS)))
    for fold, panel in enumerate(opinions.panels):
        mine = corpus.voices[new] % FOLDS == fold
        if mine.any():
            unseen = posts[new[mine]][:, opinions.columns]
            votes[mine] = np.transpose([classifier.score(unseen) for classifier in panel])
    return replace(opinions, votes=np.vstack([opinions.votes, np.clip(votes, -4, 4)]))


def _fit(opinions: Opinions, surveyed: Survey) -> float:
    """How often the votes side with the evidence, both classes counting alike."""
    relevant, votes = surveyed.scores > 0.5, opinions.votes.mean(axis=1) > 0
    sides = [np.mean(votes[relevant == side] == side) for side in (True, False) if side in relevant]
    return float(np.mean(sides))


def verdict_features(surveyed: Survey, opinions: Opinions) -> Features:
    by_seed = surveyed.by_seed
    votes = dict(zip(CLASSIFIERS, opinions.votes.T, strict=True))
    return {
        "evidence": logit(np.clip(surveyed.scores, 0.002, 0.998)),
        "by seed": by_seed * 1.0,
        "by seed, vote": by_seed * opinions.votes.mean(axis=1),
        **{name: vote * ~by_seed for name, vote in votes.items()},
    }


def combine(surveyed: Survey, opinions: Opinions) -> Floats:
    return np.asarray(expit(weigh("verdict", verdict_features(surveyed, opinions))))


def _train(corpus: Corpus, posts: csr_array, scores: Floats, taught: Mask) -> Opinions:
    relevant = scores > 0.5
    weights = np.abs(2 * scores - 1) * np.where(taught, 5, corpus.say) + 1e-6
    columns = np.flatnonzero(posts.T @ corpus.say > 1)
    untrained = Opinions(corpus.generation, len(corpus), int(taught.sum()), columns)
    # What the operator taught is no guess, so every panel may learn it.
    folds = [(corpus.voices % FOLDS != fold) | taught for fold in range(FOLDS)]
    sides = (weights[rows & side].sum() for rows in folds for side in (relevant, ~relevant))
    if min(sides) < FEWEST or not len(columns):
        return untrained
    posts = posts[:, columns]
    panels = tuple(
        tuple(kind(posts[rows], relevant[rows], weights[rows]) for kind in CLASSIFIERS.values())
        for rows in folds
    )
    return replace(untrained, panels=panels)


def _masked(surveyed: Survey) -> csr_array:
    """The posts' words, without those of the clause that each is put down to."""
    corpus = surveyed.reference.corpus
    posts = corpus.words.matrix.copy()
    owners = np.repeat(surveyed.owners, np.diff(posts.indptr))
    own = [
        number * posts.shape[1] + corpus.words.columns[word]
        for number, found in enumerate(surveyed.appraisals.values())
        for whole in words_in(found.record.clause.terms)
        for word in (whole, *corpus.lexicon.split(whole))
        if word in corpus.words.columns
    ]
    posts.data[np.isin(owners * posts.shape[1] + posts.indices, own)] = 0
    posts.eliminate_zeros()
    return posts
