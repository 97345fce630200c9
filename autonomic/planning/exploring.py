"""Trying clauses before trusting them: first a count, then a page, and more only if in doubt."""

import math
from collections.abc import Iterator

import numpy as np

from autonomic.actions import PRICING, PROBE, Action, Change, Read, Tally
from autonomic.analysis.proposals import Proposal
from autonomic.analysis.survey import Appraisal, Survey
from autonomic.analyze import Analysis
from autonomic.observation import Observation
from autonomic.planning.pacing import Pace
from autonomic.planning.reading import excluding
from knowledge import times
from knowledge.language.lexicon import is_stop_word
from knowledge.query import Clause
from knowledge.records import Entry
from knowledge.store.clauses import TRAFFIC, ClauseRecord
from knowledge.times import DAY, Span

PRICES_A_CYCLE, PROBES_A_CYCLE = 8, 3
FEWEST_COUNTS = 6
PROBING_SHARE = 0.25  # of the budget, at most
WORTH_PROBING, WORTH_PROBING_IF_SCARCE = (
    0.12,
    0.5,
)  # the precision that a clause's price must promise


def explore(seen: Observation, analysis: Analysis, paced: Pace, changing: set[str]) -> list[Action]:
    """The next counts and probes. Clauses in `changing` wait until they have changed."""
    surveyed, purse = analysis.survey, seen.purse
    if not surveyed.reference.voices:
        return []
    whole = purse.left + sum(purse.spent.values())
    spare = purse.left - seen.page  # exploring never takes the last page
    # A count finds no post, and a probe only some. Where reads are short, neither may take much.
    priced = purse.spent.get(PRICING, 0)
    counts = min(max(FEWEST_COUNTS, whole * (0.03 if paced.is_scarce else 0.06)) - priced, spare)
    pages = min(whole * PROBING_SHARE - purse.spent.get(PROBE, 0), spare) / seen.page
    probes = [*_untested(seen, surveyed), *_probes(seen, surveyed, paced)][:PROBES_A_CYCLE]
    probes = [probe for probe in probes if probe.query.clauses[0].key not in changing]
    actions: list[Action] = [*probes[: max(0, math.ceil(min(pages, len(probes))))]]
    least = 0.06 if paced.is_scarce else 0.015 if seen.can.counts else 0.025
    due = [p for p in analysis.proposals if p.promise >= least and _is_due(seen, surveyed, p)]
    most = min(PRICES_A_CYCLE, counts) if seen.can.counts else min(PROBES_A_CYCLE, pages)
    if due := due[: max(0, int(most))]:
        actions += _measure_traffic(seen, surveyed)
    for proposal in due:
        actions += _price(seen, surveyed, proposal)
    return actions


def least_gain(surveyed: Survey, paced: Pace) -> float:
    """The fewest on-topic posts for which a clause is worth a place."""
    return max(1, (0.05 if paced.is_scarce else 0.002) * float(surveyed.reference.topic.sum()))


def needs_larger_sample(found: Appraisal) -> bool:
    """Whether much would be bought on the word of few posts."""
    unread = found.margin.unread[found.busy].sum()
    return bool(len(found.margin.rows) < min(0.1 * unread, 30) and found.precision < 0.8)


def _is_due(seen: Observation, surveyed: Survey, proposal: Proposal) -> bool:
    """Whether it is new, or the topic has used it more since its last price than before."""
    record = seen.clauses.get(proposal.clause.key)
    if not record:
        return True
    priced = (
        record.counted.window.end if record.counted else max([0, *(s.end for s in record.covered)])
    )
    rows = seen.corpus.having(record.clause.terms)
    says, newer = surveyed.reference.says[rows], seen.corpus.times[rows] >= priced
    if record.origin == "seed's words" and seen.reach.end - priced > 3 * DAY:
        return True
    return not priced or bool(says[newer].sum() > 2 + says[~newer].sum())


def _price(seen: Observation, surveyed: Survey, proposal: Proposal) -> Iterator[Action]:
    clause = proposal.clause
    record = seen.clauses.get(clause.key) or ClauseRecord(clause, proposal.origin, seen.now)
    reason = f"proposed by {_PROPOSERS[proposal.origin]}, with promise {proposal.promise:.2f}"
    if clause.key not in seen.clauses:
        yield Change(record, Entry("proposed", reason, clause.key))
    if seen.can.counts:
        yield Tally(seen.query(clause), seen.countable, PRICING, reason)
    else:  # the time that one page spans gives the rate
        busy = Span(max(surveyed.reference.onset, seen.reach.start), seen.reach.end)
        for window in times.without(busy, record.covered)[-1:]:
            yield _probe(seen, surveyed, record, window, reason)


_PROPOSERS = {
    "graph": "the graph of on-topic posts",
    "seed's words": "the seed's own words",
    "part of the seed": "a word inside the seed",
    "discovery": "keyword discovery",
    "another source": "the topic's query on another source",
}


def _untested(seen: Observation, surveyed: Survey) -> Iterator[Read]:
    """A clause that came into the query with no trial gets one."""
    busy = Span(max(surveyed.reference.onset, seen.reach.start), seen.reach.end)
    for record in seen.active:
        if not (record.is_fixed or record.covered or record.counted) and busy.length > 0:
            yield _probe(seen, surveyed, record, busy, "it was added with no trial")


def _probes(seen: Observation, surveyed: Survey, paced: Pace) -> Iterator[Read]:
    timeline = surveyed.timeline
    # The larger a page's part of what is left, the less can be staked on a long shot.
    least = min(WORTH_PROBING + 4 * seen.page / max(seen.purse.left, 1), WORTH_PROBING_IF_SCARCE)
    hopeful = [
        found
        for found in surveyed.appraisals.values()
        if found.record.state == "candidate"
        and found.record.origin != TRAFFIC
        and found.precision >= (WORTH_PROBING_IF_SCARCE if paced.is_scarce else least)
        and found.gain >= least_gain(surveyed, paced)
        and (not found.record.covered or (needs_larger_sample(found) and found.precision > 0.25))
        and seen.allows(found.record.clause)
    ]
    for found in sorted(hopeful, key=lambda found: -found.gain * found.precision):
        unread = found.margin.unread * found.busy * timeline.share((seen.reach,))
        # Each probe looks at another part of the clause's life.
        share = 1 if unread.sum() < 15 else (0.7, 0.3, 0.95, 0.5)[len(found.record.covered) % 4]
        end = min(math.ceil(timeline.moment(unread, share)), seen.reach.end)
        busy = Span(max(surveyed.reference.onset, seen.reach.start), end)
        reason = f"it may add {found.gain:.0f} on-topic posts, at precision {found.precision:.2f}"
        for window in times.without(busy, found.record.covered)[-1:]:
            yield _probe(seen, surveyed, found.record, window, reason)


def _probe(
    seen: Observation, surveyed: Survey, record: ClauseRecord, window: Span, reason: str
) -> Read:
    """A page of the posts that no more trusted clause brings."""
    others = [found.record for found in surveyed.adopted]
    others = others[: others.index(record)] if record in others else others
    query = excluding(seen, seen.query(record.clause), others)
    return Read(query, window, seen.page, PROBE, reason)


def _measure_traffic(seen: Observation, surveyed: Survey) -> Iterator[Action]:
    """One everyday word gives the rhythm and the scale of ordinary traffic."""
    record = next((r for r in seen.clauses.values() if r.origin == TRAFFIC), None)
    if not record:
        corpus = seen.corpus
        used = np.argsort(-surveyed.reference.word_says, kind="stable")[:200]
        words = (corpus.words.names[column] for column in used)
        everyday = [w for w in words if len(w) > 2 and is_stop_word(w, corpus.lexicon)]
        clause = Clause((min(everyday[:3] or ["from"], key=corpus.lexicon.frequency),))
        if clause.key in seen.clauses or not seen.allows(clause):
            return
        record = ClauseRecord(clause, TRAFFIC, seen.now)
        yield Change(record)
    reason = "an everyday word shows the rhythm of ordinary traffic"
    if not seen.can.counts:
        if not record.covered:
            yield Read(seen.query(record.clause), seen.reach, seen.page, PROBE, reason)
    elif not record.counted or seen.reach.end - record.counted.window.end > 3 * DAY:
        yield Tally(seen.query(record.clause), seen.countable, PRICING, reason)
