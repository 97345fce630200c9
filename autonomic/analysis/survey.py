"""Weighing the evidence: how precise each clause is, hour by hour, and each post that it brings."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from autonomic.analysis import evidence
from autonomic.analysis.calibration import weigh
from autonomic.analysis.evidence import Features, Margin, Reference, Traffic, trust
from autonomic.analysis.timeline import Timeline, nearby, smooth
from autonomic.analysis.wording import wording_features
from autonomic.observation import Observation
from knowledge.language.corpus import Floats, Mask, Rows
from knowledge.store.clauses import SEED, TRAFFIC, ClauseRecord

SEED_TRUST = 0.93  # people also use a hashtag for other things
MISTAKE_TRUST = 0.2  # what is left of a post's score when its clause is banned or rolled back
DOUBTFUL = 0.6  # less precise clauses wait behind the others, and so lend them nothing


@dataclass(frozen=True)
class Appraisal:
    margin: Margin
    scores: Floats  # of `margin.rows`
    yields: Floats  # by hour, the chance that one more read is on the topic
    features: Features  # of `margin.rows`
    busy: Mask  # the hours since the topic began

    @property
    def record(self) -> ClauseRecord:
        return self.margin.record

    @cached_property
    def gain(self) -> float:
        """On-topic posts that it adds, read or not."""
        return float(self.scores.sum() + self.yields @ self.margin.unread)

    @cached_property
    def precision(self) -> float:
        """Of the posts that it adds since the topic began."""
        posts = float(self.margin.volume[self.busy].sum())
        return min((self.gain + 0.1 * float(self.yields[-1])) / (posts + 0.1), 1)


@dataclass(frozen=True)
class Survey:
    reference: Reference  # the topic as all adopted clauses show it
    appraisals: dict[str, Appraisal]  # adopted clauses first, in order of trust
    scores: Floats
    owners: Rows  # for each post, the place in `appraisals` of the clause that it is put down to
    company: Floats  # for each post, how many adopted clauses match it

    @property
    def timeline(self) -> Timeline:
        return self.reference.timeline

    @cached_property
    def adopted(self) -> list[Appraisal]:
        return [a for a in self.appraisals.values() if a.record.adopted_at is not None]

    @cached_property
    def by_seed(self) -> Mask:
        seeds = sum(found.record.origin == SEED for found in self.adopted)
        return np.asarray((self.owners >= 0) & (self.owners < seeds))


def survey(seen: Observation, known: Floats) -> Survey:
    """Appraise each clause that has posts. `known` overrides a post's score where it is not NaN."""
    corpus = seen.corpus
    adopted = [record for record in seen.clauses.values() if record.adopted_at is not None]
    adopted.sort(key=_order_of_trust)
    reference = _start(seen)
    company, appraisals = np.zeros(len(corpus)), {}
    for record in adopted:
        appraisals[record.key] = found = appraise(record, reference, known)
        company[found.margin.rows] += 1
        company[found.margin.shared] += 1
        reference = _take_in(found, reference)
    scores = reference.scores.copy()
    probed = (r for r in seen.clauses.values() if r.adopted_at is None and r.covered)
    tried = [appraise(record, reference, known) for record in probed]
    for found in sorted(tried, key=lambda found: found.precision):
        is_mistake = found.record.key in seen.memory.barred or seen.bans(found.record.clause)
        scores[found.margin.rows] = found.scores * (MISTAKE_TRUST if is_mistake else 1)
        appraisals[found.record.key] = found
    owners = np.full(len(corpus), -1)
    for place, found in enumerate(appraisals.values()):
        owners[found.margin.rows] = place
    return Survey(reference, appraisals, np.where(np.isnan(known), scores, known), owners, company)


def with_priced(surveyed: Survey, records: Iterable[ClauseRecord]) -> Survey:
    """Also appraise clauses of which nothing has been read."""
    unknown = np.full(len(surveyed.scores), np.nan)
    more = {
        record.key: appraise(record, surveyed.reference, unknown)
        for record in records
        if record.key not in surveyed.appraisals
    }
    return replace(surveyed, appraisals=surveyed.appraisals | more)


def appraise(record: ClauseRecord, reference: Reference, known: Floats) -> Appraisal:
    margin = evidence.margin_of(record, reference)
    rows, timeline = margin.rows, reference.timeline
    features: Features = {}
    if record.origin == SEED:
        scores, expected = np.full(len(rows), SEED_TRUST), np.full(len(timeline), SEED_TRUST)
    else:
        of_clause = evidence.clause_features(margin, reference)
        of_hours = evidence.hour_features(margin, reference)
        scores, expected = np.zeros(len(rows)), expit(weigh("price", of_clause | of_hours))
        if len(rows) and record.covered:
            at_posts = {k: np.asarray(v)[timeline.hours[rows]] for k, v in of_hours.items()}
            features = (
                of_clause | at_posts | wording_features(margin, reference, at_posts["excess"])
            )
            odds = weigh("post", features)
            scores = expit(odds)
            timeless = np.quantile(odds - weigh("post", at_posts), [0.1, 0.3, 0.5, 0.7, 0.9])
            sampled = expit(timeless[:, None] + weigh("post", of_hours)).mean(axis=0)
            say = reference.corpus.say[rows].sum()
            expected = (say * sampled + expected) / (say + 1)
    scores = np.where(np.isnan(known[rows]), scores, known[rows])
    if not record.covered:
        return Appraisal(
            margin, expected[timeline.hours[rows]], expected, features, ~reference.quiet
        )
    # What was read nearby says more of an hour than the model does, unless it is now kept out.
    wanted: Mask = (
        np.isin(rows, reference.corpus.matching(record.clause), kind="table")
        if record.clause.without
        else np.ones(len(rows), bool)
    )
    found, read = timeline.tally(rows[wanted], scores[wanted]), timeline.tally(rows[wanted])
    if record.origin == SEED:  # bots that have come tend to stay
        expected = (nearby(found, 48) + 4 * expected) / (nearby(read, 48) + 4)
    yields = (nearby(found, 6) + 4 * expected) / (nearby(read, 6) + 4)
    return Appraisal(margin, scores, yields, features, ~reference.quiet)


def _order_of_trust(record: ClauseRecord) -> tuple[bool, bool, float, float, str]:
    precision = record.precision or 0
    return (
        record.origin != SEED,
        precision < DOUBTFUL,
        record.adopted_at or 0,
        -precision,
        record.key,
    )


def _start(seen: Observation) -> Reference:
    """The reference before any clause: only the example posts."""
    corpus, timeline = seen.corpus, Timeline.of(seen)
    scores = np.where(corpus.lent, SEED_TRUST, 0.0)
    nothing = np.zeros(len(timeline))
    says = corpus.words.matrix.T @ (trust(scores) * corpus.say)
    traffic = _traffic(seen, timeline)
    return Reference(corpus, timeline, traffic, scores, corpus.lent, nothing, nothing, says)


def _take_in(found: Appraisal, reference: Reference) -> Reference:
    rows, corpus = found.margin.rows, reference.corpus
    scores, taken = reference.scores.copy(), reference.taken.copy()
    scores[rows], taken[rows] = found.scores, True
    trusted = trust(found.scores)
    topic = reference.timeline.tally(rows, trusted) + trust(found.yields) * found.margin.unread
    says = corpus.words.totals(rows, trusted * corpus.say[rows])
    return replace(
        reference,
        scores=scores,
        taken=taken,
        topic=reference.topic + topic,
        unread=reference.unread + found.margin.unread,
        word_says=reference.word_says + says,
        seed_volume=reference.seed_volume + topic.sum() * (found.record.origin == SEED),
    )


def _traffic(seen: Observation, timeline: Timeline) -> Traffic:
    """Traffic as the volume of one everyday word shows it; without that, an even flow."""
    record = next((r for r in seen.clauses.values() if r.origin == TRAFFIC), None)
    if not record:
        return Traffic(timeline.lengths, None)
    share = seen.corpus.everyday_share(record.clause.terms)
    if not record.counted:
        hours = timeline.share(record.covered) @ timeline.lengths
        found = timeline.tally(seen.corpus.having(record.clause.terms))
        rate = min(float(found @ (timeline.share(record.covered) > 0)), seen.page)
        return Traffic(timeline.lengths, float(rate / hours / share) if hours else None)
    volumes, counted = timeline.volumes(record.counted), timeline.share((record.counted.window,))
    busy = counted * timeline.lengths * (smooth(volumes, 1) > 0)
    usual = (volumes.sum() + 1) / (busy.sum() + 1)
    rhythm = volumes + usual * timeline.lengths * (1.01 - counted)
    return Traffic(rhythm, 1 / share)
