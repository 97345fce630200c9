"""Self-evaluation: the delivered set's precision, and its recall of the whole topic, unlabelled.

Each post's score is a calibrated chance, so their sums are the estimates. Their errors do not
average out, though: a clause is misjudged as a whole. The intervals come from simulating that.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from autonomic.analysis.opinions import Opinions
from autonomic.analysis.survey import Survey
from autonomic.observation import Observation
from knowledge.language.corpus import Floats, Mask
from knowledge.plurals import counted
from knowledge.records import Estimate
from knowledge.store.clauses import TRAFFIC
from knowledge.times import iso

DRAWS = 400
SHARED_DOUBT, CLAUSE_DOUBT = 0.72, 0.55  # standard deviations, in log odds
SUREST = 0.95  # people themselves agree no more often on what belongs to a topic
UNSEEN = 0.04  # the share of the topic that lies beyond every clause tried
UNTAGGED = 1.0  # more of it where only hashtags can be searched
UNTRIED = 0.2  # more of that share, for each unit of promise in a clause not yet priced
UNREAD_DOUBT = 0.35  # in logs, of the on-topic posts that clauses match and nobody read
THIN = "little evidence"
FEW_VOICES = 30


@dataclass(frozen=True)
class Quality:
    precision: Estimate
    recall: Estimate
    delivered: int
    note: str = ""

    @property
    def is_grounded(self) -> bool:
        return bool(self.delivered) and not self.note.startswith(THIN)


def assess(
    seen: Observation,
    surveyed: Survey,
    opinions: Opinions,
    scores: Floats,
    threshold: float,
    ruled: Floats,
    untried: float,
) -> Quality:
    """`scores` are the model's alone. `ruled` has the operator's labels, and NaN elsewhere.

    `untried` is the promise of the best clause that has not been priced yet.
    """
    mine = ~seen.corpus.lent
    is_labelled = ~np.isnan(ruled)
    delivered = np.where(is_labelled, ruled > 0, scores >= threshold) & mine
    voices = float(seen.corpus.say @ delivered)
    if not delivered.any():
        return Quality(Estimate(0.5, 0, 1), Estimate(0, 0, 1), 0, "nothing is delivered yet")
    random = np.random.default_rng(0)
    # The classifiers' agreement cannot show that they are right, but discord shows them wrong.
    discord = (
        np.mean([rate.estimate for rate in opinions.error_rates]) if opinions.error_rates else 0.25
    )
    widen = (0.85 + discord) * (1 + 4 / (voices + 4))
    shifts = random.normal(0, SHARED_DOUBT * widen, (DRAWS, 1))
    shifts = shifts + random.normal(0, CLAUSE_DOUBT * widen, (DRAWS, len(surveyed.appraisals) + 1))
    shifts[shifts > 0] *= 1.8  # a clause that is right tends to be wholly right
    shifts[0] = 0  # the first draw is the estimate itself

    def on_topic(rows: Mask) -> Floats:
        """In each draw, how many of those posts are on the topic."""
        guessed = rows & ~is_labelled
        owners = surveyed.owners[guessed] + 1
        posts = np.bincount(owners, minlength=shifts.shape[1])
        means = np.bincount(owners, scores[guessed], shifts.shape[1]) / np.maximum(posts, 1)
        drawn = expit(logit(np.clip(means, 1e-3, SUREST)) + shifts)
        drawn[0] = means
        return np.asarray(drawn @ posts + np.nansum(ruled[rows]))

    hits = on_topic(delivered)
    drawn = _drawn_at_random(seen) & (scores >= threshold)
    if drawn.any():
        hits = _with_labels(hits, delivered.sum(), ruled[drawn], scores[drawn], random)
    unread_factor = np.exp(random.normal(0, UNREAD_DOUBT, DRAWS))
    hidden_factor = random.gamma(0.7, 1.5, DRAWS)  # often next to nothing, now and then much
    unread_factor[0] = hidden_factor[0] = 1
    rejected = on_topic(mine & ~delivered & (scores > 0.1)) * hidden_factor
    missed = rejected + _never_read(surveyed, shifts[:, 1:]) * unread_factor
    unseen = (
        (UNSEEN + UNTRIED * untried + UNTAGGED * ("word" not in seen.can.kinds))
        * widen
        * hidden_factor
    )
    note = "" if voices >= FEW_VOICES else f"{THIN}: only {counted(voices, 'distinct post')}"
    if seen.corpus.since and not note:
        note = f"of the posts since {iso(seen.corpus.since)}"
    precision, recall = hits / delivered.sum(), hits / (hits + missed) / (1 + unseen)
    return Quality(_summary(precision), _summary(recall), int(delivered.sum()), note)


def _never_read(surveyed: Survey, shifts: Floats) -> Floats:
    """On-topic posts that clauses match and nobody read: all of the query's, and those of the
    best candidate, since candidates overlap each other.
    """
    unread, tried = np.zeros(len(shifts)), np.zeros(len(shifts))
    for found, shift in zip(surveyed.appraisals.values(), shifts.T, strict=True):
        posts = found.margin.unread * (found.margin.known if found.record.adopted_at is None else 1)
        chance = np.clip(found.yields @ posts / (posts.sum() + 1e-9), 1e-3, 1 - 1e-3)
        drawn = expit(logit(chance) + shift) * posts.sum()
        if found.record.adopted_at is not None:
            unread += drawn * (chance > 0.25)
        elif found.record.origin != TRAFFIC and chance > 0.25:
            tried = np.maximum(tried, drawn)
    return unread + tried


def _drawn_at_random(seen: Observation) -> Mask:
    return np.isin(
        seen.corpus.numbers, [post for post, label in seen.labels.items() if label.random]
    )


def _with_labels(
    hits: Floats, delivered: int, labels: Floats, scores: Floats, random: np.random.Generator
) -> Floats:
    """Prediction-powered inference (Angelopoulos et al. 2023): random labels measure the scores'
    bias. The unlabelled figure counts as a few labels more, and so fades as labels come.
    """
    prior, size = hits[0] / delivered, len(labels)
    measured = np.clip(prior + np.mean(labels - scores), 0, 1)
    worth = np.clip(prior * (1 - prior) / (np.var(hits / delivered) + 1e-9) - 1, 2, 20)
    right = worth * prior + size * measured + 0.25
    draws = random.beta(right, worth + size + 0.5 - right, len(hits))
    draws[0] = right / (worth + size + 0.5)
    return np.asarray(draws * delivered)


def _summary(draws: Floats) -> Estimate:
    low, high = np.quantile(draws, [0.05, 0.95])
    estimate = round(float(draws[0]), 3)
    # Bounds are rounded outwards: they are not known to a third place.
    return Estimate(
        estimate,
        math.floor(100 * min(low, estimate)) / 100,
        math.ceil(100 * max(high, estimate)) / 100,
    )
