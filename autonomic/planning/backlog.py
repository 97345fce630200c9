"""The part of planning that loses nothing silently: catching up, and recording gaps.

Plan works on the time that the working set spans. After an outage or a surge, unread time can lie
further back than that and still be within the source's reach. It is read here if the budget
allows; what is not read, or has left the reach, becomes a gap with its cause.
"""

from collections.abc import Iterator
from dataclasses import replace

from autonomic.actions import BACKFILL, Action, Change, Gap, Plan, Read, Tally
from autonomic.observation import Observation
from autonomic.planning.reading import pack
from knowledge import times, troubles
from knowledge.store.clauses import ClauseRecord
from knowledge.times import MINUTE, Span, Spans
from knowledge.troubles import Troubles

BITE = 2_000
SHORTEST_SAMPLING_GAP = 5 * MINUTE  # a sample leaves many short ones, which weights account for
TOO_OLD = "it was older than the source could search when tracking began"


def with_backlog(seen: Observation, plan: Plan, past: Troubles) -> Plan:
    """The plan, with its backlog and its gaps."""
    if not seen.seeds:  # they are adopted in the first cycle
        return plan
    start = seen.policy.start
    accounted = seen.memory.accounted_until or (start.timestamp() if start else seen.reach.start)
    actions: list[Action] = [action for action in plan.actions if not isinstance(action, Gap)]
    behind = Span(max(accounted, seen.reach.start), seen.corpus.since // 1 + 1)
    backlog = _backlog(seen, behind, past)
    spare = seen.purse.left - plan.memory.demand[0]
    is_busy = any(isinstance(action, Change | Read | Tally) for action in actions)
    if backlog and not is_busy and not seen.paused:
        if spare >= seen.page:
            actions += _catching_up(seen, backlog, int(min(spare, BITE)))
            plan = replace(plan, health="ok", summary="catching up on older posts")
        else:
            backlog, past = [], past.after(seen.now, troubles.BUDGET)
    lost_until = seen.reach.start if backlog else max(seen.reach.start, behind.end)
    if seen.ended and not (is_busy or backlog or seen.paused):
        lost_until = seen.reach.end
    lost_until = max(lost_until, accounted)
    actions += _gaps(seen, Span(accounted, lost_until), past)
    memory = replace(plan.memory, accounted_until=lost_until)
    return replace(plan, actions=tuple(actions), memory=memory)


def _backlog(seen: Observation, behind: Span, past: Troubles) -> list[tuple[ClauseRecord, Span]]:
    """What each clause lacks of that time, oldest first.

    The loop's own clauses pass over poor hours on purpose, so they are owed only the time that
    the seeds lack too, or that an outage took.
    """
    if behind.length <= 0:
        return []
    outages = [span for span, cause in past.spells() if cause in troubles.OUTAGES]
    owed = times.union([*outages, *_missed(seen, behind)])
    not_owed = times.without(behind, owed)
    lacking = [
        (record, span)
        for record in seen.active
        for span in times.without(
            behind, times.union([*record.covered, *(() if record.is_fixed else not_owed)])
        )
    ]
    # Seeds come last, since what they lack shows the others what is owed.
    return sorted(lacking, key=lambda pair: (pair[1].start, pair[0].is_fixed))


def _catching_up(
    seen: Observation, backlog: list[tuple[ClauseRecord, Span]], most: int
) -> Iterator[Read]:
    window = backlog[0][1]
    lacking = [
        r.clause for r, span in backlog if span.start <= window.start < window.end <= span.end
    ]
    reason = "this time is unread, and still within the source's reach"
    yield Read(next(pack(seen, lacking)), window, most, BACKFILL, reason)


def _missed(seen: Observation, window: Span) -> Spans:
    return times.union(span for seed in seen.seeds for span in times.without(window, seed.covered))


def _gaps(seen: Observation, leaving: Span, past: Troubles) -> Iterator[Gap]:
    """What the seeds have not covered, of time that will not be read any more."""
    first_reach = seen.memory.began_at - seen.can.look_back
    wanted_since = max(seed.adopted_at or 0 for seed in seen.seeds)
    for missed in _missed(seen, leaving):
        if missed.start < first_reach and seen.policy.start:
            yield Gap(Span(missed.start, min(missed.end, first_reach)), TOO_OLD)
        rest = Span(max(missed.start, first_reach), missed.end)
        for span, cause in past.blame(rest, seen.can.look_back):
            if cause == troubles.BUDGET:
                if span.length >= SHORTEST_SAMPLING_GAP or span == leaving:
                    yield Gap(span, cause)
            elif cause:
                was_short = past.current == troubles.BUDGET and span.end > seen.reach.start
                yield Gap(span, f"{cause}, and {troubles.BUDGET} later" if was_short else cause)
            elif span.end > wanted_since:  # the far edge of a first look-back slips by at once
                yield Gap(span, "the source did not deliver it")
