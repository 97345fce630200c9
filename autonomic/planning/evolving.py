"""Changing the query: clauses are adopted and retired on their marginal yield."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from autonomic.actions import Change
from autonomic.analysis.proposals import includes
from autonomic.analysis.survey import DOUBTFUL, Appraisal, Survey
from autonomic.observation import Observation
from autonomic.planning.exploring import least_gain, needs_larger_sample
from autonomic.planning.pacing import LEAST_YIELD, Pace
from knowledge.records import Entry
from knowledge.store.clauses import TRAFFIC, ClauseRecord
from knowledge.times import DAY

ADOPTION_MARGIN = 0.15  # over the yield at which a clause is retired, so that none flickers
MARGIN_A_DOUBLING = 0.1
FEWEST_VOICES = 4  # for a clause that has brought nothing yet: a pasted tag has many posts
MOST_CLAUSES = 40
RECENT_HOURS = 12


def evolve(seen: Observation, surveyed: Survey, paced: Pace) -> Iterator[Change]:
    least = LEAST_YIELD[seen.policy.lean]
    room = MOST_CLAUSES - len(seen.active)
    for found in sorted(surveyed.appraisals.values(), key=lambda a: -a.gain * a.precision):
        record = found.record
        if record.is_fixed or record.origin == TRAFFIC:
            continue
        if record.is_active:
            change = (
                _covered(seen, record)
                or _withdrawn(seen, found, least)
                or _retired(seen, found, least)
            )
            yield from filter(None, [change])
        elif room > 0 and _is_worth_adopting(seen, surveyed, paced, found):
            room -= 1
            yield _adopted(seen, found)


def adopt(seen: Observation, record: ClauseRecord, reason: str, **details: float) -> Change:
    since = seen.now if record.adopted_at is None else record.adopted_at
    active = replace(record, state="active", adopted_at=since, retired_at=None)
    return Change(active, Entry("adopted", reason, record.key, dict(details)))


def retire(seen: Observation, record: ClauseRecord, reason: str, **details: float) -> Change:
    retired = replace(record, state="retired", retired_at=seen.reach.end)
    return Change(retired, Entry("retired", reason, record.key, dict(details)))


def withdraw(
    seen: Observation, record: ClauseRecord, reason: str, event: str = "retired"
) -> Change:
    """Retire a clause that was a mistake: it is not backfilled, and its posts lend no trust."""
    retired = replace(record, state="retired", adopted_at=None, retired_at=seen.reach.end)
    return Change(retired, Entry(event, reason, record.key))


def _recent_yield(found: Appraisal) -> float:
    posts = found.margin.volume[-RECENT_HOURS:] + 1e-3
    return float(posts @ found.yields[-RECENT_HOURS:] / posts.sum())


def _is_worth_adopting(seen: Observation, surveyed: Survey, paced: Pace, found: Appraisal) -> bool:
    # A clause that dwarfs the topic could take the whole budget, so it needs better evidence.
    size = (found.margin.volume[found.busy].sum() + 1) / (surveyed.reference.topic.sum() + 10)
    record, bar = found.record, LEAST_YIELD[seen.policy.lean] + ADOPTION_MARGIN
    bar += MARGIN_A_DOUBLING * np.clip(np.log2(size), 0, 2) * (record.origin != "seed's words")
    if record.state == "suggested" or not seen.allows(record.clause):
        return False
    if any(includes(other.clause, record.clause) for other in seen.active):
        return False
    if record.retired_at and seen.reach.end - record.retired_at < DAY / 2:
        return False
    if record.adopted_at is not None:
        return _recent_yield(found) >= bar and not _is_spent(seen, found)
    if found.margin.observed.sum() < 1:  # so far it costs nothing, and its time may come
        shared = found.margin.shared
        is_used = surveyed.reference.says[shared].sum() >= FEWEST_VOICES
        return bool(
            found.precision >= 0.5 and is_used and surveyed.scores[shared].mean() >= DOUBTFUL
        )
    is_sure = bool(record.covered) and len(found.margin.rows) > 0 and not needs_larger_sample(found)
    return is_sure and found.precision >= bar and found.gain >= least_gain(surveyed, paced)


def _adopted(seen: Observation, found: Appraisal) -> Change:
    figures = {"precision": round(found.precision, 2), "gain": round(found.gain)}
    reason = (
        f"{found.precision:.0%} of the posts that only it brings look on the topic "
        f"({len(found.margin.rows)} read), and it adds about {found.gain:.0f}"
    )
    if not len(found.margin.rows):
        reason = f"all {len(found.margin.shared)} of its posts so far are the query's own"
    record = replace(found.record, precision=found.precision)
    if seen.policy.new_terms == "suggest" and record.adopted_at is None:
        entry = Entry("suggested", reason, record.key, dict(figures))
        return Change(replace(record, state="suggested"), entry)
    return adopt(seen, record, reason, **figures)


def _withdrawn(seen: Observation, found: Appraisal, least: float) -> Change | None:
    if found.precision < least / 2 and len(found.margin.rows) >= 5:
        reason = f"only {found.precision:.0%} of the posts that it alone brings look on the topic"
        return withdraw(seen, found.record, reason)
    return None


def _retired(seen: Observation, found: Appraisal, least: float) -> Change | None:
    recent = _recent_yield(found)
    if recent < least and found.margin.volume[-RECENT_HOURS:].sum() >= 2:
        reason = f"only {recent:.0%} of what it alone brought lately looks on the topic"
        return retire(seen, found.record, reason, recent_yield=round(recent, 2))
    if _is_spent(seen, found):
        return retire(seen, found.record, "it has brought nothing of its own for two weeks")
    return None


def _covered(seen: Observation, record: ClauseRecord) -> Change | None:
    for wider in seen.active:
        is_sound = (wider.precision or 0) >= DOUBTFUL and not wider.clause.without
        if (
            wider is not record
            and is_sound
            and wider.covered
            and includes(wider.clause, record.clause)
        ):
            return retire(seen, record, f"{wider.key} brings all that it does")
    return None


def _is_spent(seen: Observation, found: Appraisal) -> bool:
    is_old = seen.now - (found.record.adopted_at or seen.now) > 14 * DAY
    return is_old and found.margin.volume[-14 * 24 :].sum() < 0.5
