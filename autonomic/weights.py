"""Inclusion weights: how many of the query's posts each held post stands for, by UTC day."""

import numpy as np

from autonomic.observation import Observation
from autonomic.timeline import Timeline
from knowledge.corpus import Corpus, Floats, Mask
from knowledge.query import Clause
from knowledge.times import DAY, HOUR


def inclusion_weights(seen: Observation, timeline: Timeline) -> Floats:
    """1 on a day read in full, the count over the posts held on a sampled one, otherwise NaN."""
    corpus = seen.corpus
    hour_days = (timeline.edges[:-1] // DAY - timeline.span.start // DAY).astype(int)
    days = hour_days[timeline.hours]
    weights = np.full(len(corpus), np.nan)

    def whole_days(share: Floats) -> Mask:
        return np.asarray(np.bincount(hour_days, (1 - share) * timeline.lengths * HOUR) < 0.5)

    for census in seen.memory.censuses:
        members = _matching(corpus, [Clause.parse(clause) for clause in census.clauses])
        counted = timeline.share((census.count.window,))
        usable = members & (corpus.times < census.count.window.end)
        held = np.bincount(days[usable], minlength=hour_days[-1] + 1)
        volumes = np.bincount(hour_days, timeline.volumes(census.count))
        dated = whole_days(counted)[days]
        weights[dated] = np.where(
            members, np.maximum(volumes / np.maximum(held, 1), 1)[days], np.nan
        )[dated]
    if seen.seeds:
        unfinished = np.max([1 - timeline.share(record.covered) for record in seen.seeds], axis=0)
        for record in seen.active:
            since = timeline.edges[:-1] >= (record.adopted_at or 0)
            unfinished = np.maximum(unfinished, since * (1 - timeline.share(record.covered)))
        weights[whole_days(1 - unfinished)[days] & np.isnan(weights)] = 1
    return weights


def _matching(corpus: Corpus, clauses: list[Clause]) -> Mask:
    members = np.zeros(len(corpus), bool)
    for clause in clauses:
        members[corpus.matching(clause)] = True
    return members & ~corpus.lent
