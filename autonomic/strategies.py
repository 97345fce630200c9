"""Ways to track a topic: ours, and the three of Moraes 2016 to compare it with.

All run in the one loop, under the same budget. They differ in how posts are judged and in how the
query changes.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from autonomic.actions import Action, Change
from autonomic.analysis.census import inclusion_weights, reconcile
from autonomic.analysis.guard import Threats
from autonomic.analysis.survey import survey
from autonomic.analyze import Analysis, analyze
from autonomic.observation import Observation
from autonomic.plan import Evolve
from autonomic.planning.evolving import adopt, evolve
from autonomic.planning.exploring import explore
from autonomic.planning.mending import protect
from autonomic.planning.pacing import Pace
from knowledge.language.corpus import Floats
from knowledge.language.lexicon import is_stop_word
from knowledge.query import Clause, kind_of
from knowledge.store.clauses import ClauseRecord
from managed.classifiers.naive_bayes import NaiveBayes

FIRST_TERMS = 10


class Strategy(NamedTuple):
    analyze: Callable[[Observation, Analysis | None], Analysis]
    evolve: Evolve


def _evolve_through_graph(seen: Observation, analysis: Analysis, paced: Pace) -> list[Action]:
    changes = list(protect(seen, analysis))
    if seen.memory.fell_back_at is not None:
        return [*changes]
    changes = changes or list(evolve(seen, analysis.survey, paced))
    changing = {change.record.key for change in changes}
    return [*changes, *explore(seen, analysis, paced, changing)]


def _judged(seen: Observation, scores: Floats) -> Analysis:
    """An analysis in which every clause is worth reading, at all times."""
    surveyed = reconcile(seen, survey(seen, np.ones(len(seen.corpus))))
    trusted = {
        key: replace(found, yields=np.ones_like(found.yields))
        for key, found in surveyed.appraisals.items()
    }
    weights = inclusion_weights(seen, surveyed.timeline)
    return Analysis(
        replace(surveyed, appraisals=trusted),
        scores,
        scores >= 0.5,
        weights,
        Threats.none(len(scores)),
    )


def _accept_all(seen: Observation, _: Analysis | None) -> Analysis:
    return _judged(seen, np.ones(len(seen.corpus)))


def _naive_bayes(seen: Observation, _: Analysis | None) -> Analysis:
    """Posts with the seed are the topic, and the others are not, as far as it is told."""
    corpus = seen.corpus
    by_seed = corpus.lent.copy()
    posts = corpus.words.matrix.copy()
    for seed in seen.seeds:
        by_seed[corpus.matching(seed.clause)] = True
        column = corpus.words.columns.get(seed.clause.terms[0].removeprefix("#"), -1)
        posts.data[posts.indices == column] = 0
    if by_seed.all() or not by_seed.any():
        return _judged(seen, by_seed.astype(float))
    odds = NaiveBayes(posts, by_seed, np.ones(len(corpus))).score(posts)
    return _judged(seen, np.maximum(by_seed, 1 / (1 + np.exp(-odds))))


def _keep_query(seen: Observation, analysis: Analysis, paced: Pace) -> list[Action]:
    return []


def _add_every_hashtag(seen: Observation, analysis: Analysis, paced: Pace) -> Iterator[Change]:
    return _add_commonest(seen, analysis, "hashtag", len(seen.corpus))


def _add_frequent_terms(seen: Observation, analysis: Analysis, paced: Pace) -> Iterator[Change]:
    is_first = len(seen.active) == len(seen.seeds)
    is_new_poll = all((record.adopted_at or 0) < seen.now for record in seen.active)
    return _add_commonest(seen, analysis, "word", FIRST_TERMS if is_first else int(is_new_poll))


def _add_commonest(seen: Observation, analysis: Analysis, kind: str, most: int) -> Iterator[Change]:
    """Add the commonest values of relevant posts, while they fit in one query."""
    values = seen.corpus.values
    uses = values.matrix.T @ analysis.relevant
    query = [record.clause for record in seen.active]
    full = len(query) + most
    for column in np.argsort(-uses, kind="stable")[: np.count_nonzero(uses)]:
        clause = Clause((values.names[column],))
        if len(query) >= full:
            return
        if kind_of(clause.terms[0]) != kind or is_stop_word(clause.key, seen.corpus.lexicon):
            continue
        if clause.key not in seen.clauses and len(clause.key) > 2 and seen.allows(clause):
            if len(str(seen.query(*query, clause))) > seen.can.query_length:
                return
            query.append(clause)
            record = ClauseRecord(clause, seen.policy.strategy, seen.now)
            yield adopt(seen, record, f"{uses[column]:.0f} relevant posts have it")


STRATEGIES = {
    "autonomic": Strategy(analyze, _evolve_through_graph),
    "seed-only": Strategy(_accept_all, _keep_query),
    "every-hashtag": Strategy(_accept_all, _add_every_hashtag),
    "frequent-terms": Strategy(_naive_bayes, _add_frequent_terms),
}
