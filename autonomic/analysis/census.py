"""What counts of the whole query tell of a sampled topic: its volume, and each post's weight."""

from dataclasses import replace

import numpy as np

from autonomic.analysis.evidence import trust
from autonomic.analysis.survey import Survey
from autonomic.analysis.timeline import Timeline
from autonomic.observation import Observation
from knowledge.language.corpus import Corpus, Floats, Mask
from knowledge.query import Clause
from knowledge.times import HOUR


def reconcile(seen: Observation, surveyed: Survey) -> Survey:
    """Scale the clauses' unread volumes, which are partly guessed, to what was counted."""
    timeline, appraisals = surveyed.timeline, dict(surveyed.appraisals)
    open_hours = np.ones(len(timeline), bool)
    topic = surveyed.reference.topic
    for census in reversed(seen.memory.censuses):
        hours = open_hours & (timeline.share((census.count.window,)) > 0.999)
        open_hours &= ~hours
        clauses = [Clause.parse(clause) for clause in census.clauses]
        members = [appraisals[c.key] for c in clauses if c.key in appraisals]
        members = [found for found in members if found.record.adopted_at is not None]
        held = timeline.tally(np.flatnonzero(_matching(seen.corpus, clauses)))
        unread = np.maximum(timeline.volumes(census.count) - held, 0)
        # An hour that was thought empty is shared out as the others are.
        guesses = [
            (m.unread + 1e-3 * m.volume.mean()) * (1 - m.read) for m in (f.margin for f in members)
        ]
        total = np.sum(guesses, axis=0)
        for found, guess in zip(members, guesses, strict=True):
            margin = found.margin
            change = hours * (unread * guess / (total + 1e-12) - margin.unread)
            margin = replace(margin, unread=margin.unread + change, volume=margin.volume + change)
            appraisals[found.record.key] = replace(found, margin=margin)
            topic = topic + trust(found.yields) * change
    if not seen.memory.censuses:
        return surveyed
    reference = replace(surveyed.reference, topic=np.maximum(topic, 0))
    return replace(surveyed, appraisals=appraisals, reference=reference)


def inclusion_weights(seen: Observation, timeline: Timeline) -> Floats:
    """1 on a day read in full, the count over the posts held on a sampled one, otherwise NaN."""
    corpus = seen.corpus
    days = timeline.days[timeline.hours]
    weights = np.full(len(corpus), np.nan)

    def whole_days(share: Floats) -> Mask:
        return np.asarray(np.bincount(timeline.days, (1 - share) * timeline.lengths * HOUR) < 0.5)

    for census in seen.memory.censuses:
        members = _matching(corpus, [Clause.parse(clause) for clause in census.clauses])
        counted = timeline.share((census.count.window,))
        usable = members & (corpus.times < census.count.window.end)
        held = np.bincount(days[usable], minlength=timeline.days[-1] + 1)
        volumes = np.bincount(timeline.days, timeline.volumes(census.count))
        dated = whole_days(counted)[days]
        weights[dated] = np.where(
            members, np.maximum(volumes / np.maximum(held, 1), 1)[days], np.nan
        )[dated]
    if seen.seeds:
        unfinished = np.max([1 - timeline.share(record.covered) for record in seen.seeds], axis=0)
        # With reads to spare, a clause leaves out only hours that it has no part in.
        for record in seen.active if seen.memory.is_short else ():
            since = timeline.edges[:-1] >= (record.adopted_at or 0)
            unfinished = np.maximum(unfinished, since * (1 - timeline.share(record.covered)))
        weights[whole_days(1 - unfinished)[days] & np.isnan(weights)] = 1
    return weights


def _matching(corpus: Corpus, clauses: list[Clause]) -> Mask:
    members = np.zeros(len(corpus), bool)
    for clause in clauses:
        members[corpus.matching(clause)] = True
    return members & ~corpus.lent
