"""Self-healing and self-protection, as changes to the query and to what the track remembers."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from autonomic.actions import Change
from autonomic.analyze import Analysis
from autonomic.observation import Observation
from autonomic.planning.evolving import withdraw
from knowledge.language.corpus import Rows
from knowledge.query import Clause, spell
from knowledge.records import Entry
from knowledge.store.clauses import PIN, ClauseRecord
from knowledge.store.tracks import Memory
from knowledge.times import DAY, HOUR

FALL = 0.1  # in estimated precision, that calls for a rollback
PATIENCE = 6 * HOUR  # under the policy's floor, before falling back to the seeds
FALL_BACK_FOR = 3 * DAY  # unless the operator steps in first
PARDONS_KEPT = 100
ROOM = 0.7  # of a query's length, that a clause and its negations may take


def mend(seen: Observation, analysis: Analysis) -> tuple[list[Change | Entry], Memory]:
    memory, quality = seen.memory, analysis.quality
    for record in (record for record in seen.active if record.origin != PIN):
        if term := _wrongly_negated(seen, analysis, record):
            pardoned = (*memory.pardoned, term)[-PARDONS_KEPT:]
            return [_widened(seen, record, term)], replace(memory, pardoned=pardoned)
    if not quality or not quality.is_grounded:
        return [], memory
    precision, floor = quality.precision.estimate, seen.policy.precision_floor
    if memory.fell_back_at is not None:
        if seen.now - memory.fell_back_at < FALL_BACK_FOR or precision < floor:
            return [], memory
        entry = Entry("resumed expansion", f"estimated precision is back at {precision:.2f}")
        return [entry], replace(memory, fell_back_at=None, poor_since=None, sound_precision=0)
    if precision < memory.sound_precision - FALL and (culprit := _culprit(seen, analysis)):
        reason = (
            f"estimated precision fell from {memory.sound_precision:.2f} to {precision:.2f}, and "
            f"of the clauses added since, this brought the most doubtful posts"
        )
        change = withdraw(seen, seen.clauses[culprit], reason, "rolled back")
        return [change], replace(memory, barred=(*memory.barred, culprit))
    if precision >= floor:
        # A slow slide must not become the new normal at once.
        if precision >= memory.sound_precision - FALL / 4 or not _culprit(seen, analysis):
            query = tuple(record.key for record in seen.active)
            memory = replace(memory, sound_query=query, sound_precision=precision)
        return [], replace(memory, poor_since=None)
    if seen.now - (memory.poor_since or seen.now) < PATIENCE:
        return [], replace(memory, poor_since=memory.poor_since or seen.now)
    reason = f"estimated precision, {precision:.2f}, has stayed under the floor of {floor:.2f}"
    changes = [withdraw(seen, record, reason) for record in seen.active if not record.is_fixed]
    entry = Entry("fell back", f"{reason}: only seeds and pins are read, and no terms are tried")
    return [*changes, entry], replace(memory, fell_back_at=seen.now)


def protect(seen: Observation, analysis: Analysis) -> Iterator[Change]:
    """Stop paying for an attack: each clause negates what marks the most posts for its length."""
    recent = seen.corpus.times > seen.reach.end - 3 * DAY
    markers = [m for m in analysis.threats.markers if m.term not in seen.memory.pardoned]
    for record in (record for record in seen.active if markers and record.origin != PIN):
        paid = np.zeros(len(seen.corpus), bool)
        paid[seen.corpus.matching(record.clause)] = True
        paid &= recent
        clause = record.clause
        for marker in sorted(markers, key=lambda m: -paid[m.rows].sum() / len(m.term)):
            narrower = Clause(clause.terms, (*clause.without, marker.term))
            fits = len(str(narrower)) <= ROOM * seen.can.query_length
            if paid[marker.rows].sum() >= 4 and fits and seen.can_keep(narrower):
                clause = narrower
                paid[marker.rows] = False
        if added := clause.without[len(record.clause.without) :]:
            reason = f"{', '.join(map(spell, added))}: quarantined posts are no longer paid for"
            entry = Entry("narrowed", reason, record.key, {"clause": str(clause)})
            yield Change(replace(record, clause=clause), entry)


def _wrongly_negated(seen: Observation, analysis: Analysis, record: ClauseRecord) -> str | None:
    for term in record.clause.without:
        rows = _own_posts_with(seen, term)
        if len(rows) and analysis.relevant[rows].mean() > 0.8:
            return term
    return None


def _widened(seen: Observation, record: ClauseRecord, term: str) -> Change:
    """Undo a negation, and read again since the term first came. The term is not negated again:
    those reads change the evidence, so the two steps could take turns, at a price each time.
    """
    first = float(seen.corpus.times[_own_posts_with(seen, term)].min() // 1)
    wider = Clause(record.clause.terms, tuple(t for t in record.clause.without if t != term))
    entry = Entry("widened", f"posts with {spell(term)} proved on the topic", record.key)
    return Change(record.restated(wider, first), entry)


def _own_posts_with(seen: Observation, term: str) -> Rows:
    rows = seen.corpus.having([term])
    return np.asarray(rows[~seen.corpus.lent[rows]])


def _culprit(seen: Observation, analysis: Analysis) -> str | None:
    """The doubtful clause, new since quality last held, that delivers the most wrong posts."""
    wrong = {}
    for found in analysis.survey.adopted:
        record, rows = found.record, found.margin.rows
        if record.is_active and not record.is_fixed and record.key not in seen.memory.sound_query:
            doubt = 1 - analysis.scores[rows[analysis.relevant[rows]]]
            if doubt.sum() >= 5 and doubt.mean() > 0.3:
                wrong[record.key] = float(doubt.sum())
    return max(wrong, key=wrong.__getitem__, default=None)
