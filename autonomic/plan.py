"""Plan: from an observation and its analysis to actions, each with a reason. It changes nothing."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from autonomic.actions import CENSUS, Action, Change, Plan, Read, Tally
from autonomic.analyze import Analysis
from autonomic.observation import Observation
from autonomic.planning.mending import mend
from autonomic.planning.noticing import notice
from autonomic.planning.pacing import Pace, pace
from autonomic.planning.reading import pack, reads
from autonomic.planning.steering import steer
from knowledge.plurals import counted
from knowledge.times import DAY, HOUR

# A strategy's part in planning: the changes to the query, and the requests that inform them.
Evolve = Callable[[Observation, Analysis, Pace], Iterable[Action]]

DORMANT_WAIT = 6 * HOUR
CENSUS_EVERY = 3 * DAY


def plan(seen: Observation, analysis: Analysis, evolve: Evolve) -> Plan:
    steered, memory = steer(seen)
    if steered or memory != seen.memory:
        return Plan(tuple(steered), memory, 0, "ok", "following the policy and the operator")
    if seen.paused:
        return Plan((), memory, seen.can.poll_waits[0], "paused", "paused by the operator")
    if not seen.seeds:
        return Plan((), memory, None, "parked", "this source cannot search for any of the seeds")
    mending, memory = mend(seen, analysis)
    news, memory = notice(replace(seen, memory=memory), analysis)
    seen = replace(seen, memory=memory)
    if any(isinstance(action, Change) for action in mending):
        return Plan((*mending, *news), memory, 0, "ok", "mending the query")
    paced = pace(seen, analysis.survey)
    actions = list(evolve(seen, analysis, paced))
    # A clause that changes now is read in the next cycle, once it has been appraised anew.
    changing = {action.record.key for action in actions if isinstance(action, Change)}
    if census := [] if actions else list(_census(seen, analysis, paced)):
        actions += census  # first, or the last pages would leave no read for it
    else:
        planned = reads(seen, analysis.survey, paced, exploring=bool(actions))
        actions += [read for read in planned if not _only_for(read, changing)]
    actions = list(_affordable(seen, actions))
    is_short = paced.is_scarce or seen.purse.left < seen.page
    memory = replace(memory, is_short=is_short, demand=paced.demand)
    health, summary = _summary(seen, paced, actions)
    return Plan((*mending, *news, *actions), memory, _wait(seen, analysis), health, summary)


def _only_for(read: Read, keys: set[str]) -> bool:
    return all(clause.key in keys for clause in read.query.clauses)


def _census(seen: Observation, analysis: Analysis, paced: Pace) -> Iterator[Tally]:
    """Count the whole query while it is sampled, so that its posts can be weighted."""
    censuses = seen.memory.censuses
    last = censuses[-1].count.window.end if censuses else seen.memory.began_at
    is_due = seen.reach.end - last >= (1 if seen.ended else CENSUS_EVERY)
    spare = seen.purse.left >= 1 and seen.purse.left != seen.page  # never the only page
    if is_due and paced.is_scarce and seen.can.counts and spare:
        # A clause that is read only in its good hours would add posts that no sample stands for.
        in_reach = analysis.survey.timeline.share((seen.countable,))
        sampled = [
            found.record.clause
            for found in analysis.survey.adopted
            if (posts := found.margin.volume * in_reach) @ paced.wanted[found.record.key]
            >= 0.7 * posts.sum()
        ]
        reason = "the topic is sampled, and its posts need weights"
        for query in islice(pack(seen, sampled), 1):  # none, if bots have taken over the only seed
            yield Tally(query, seen.countable, CENSUS, reason)


def _affordable(seen: Observation, actions: list[Action]) -> Iterator[Action]:
    """The actions that the purse can pay for, leaving one read for a last census."""
    is_last_period = seen.end is not None and seen.purse.until >= seen.end
    spare = seen.purse.left - (seen.can.counts and is_last_period and not seen.ended)
    for action in actions:
        if isinstance(action, Read):
            if spare < seen.page:
                continue
            # Less than a page could never be spent, so it goes with the read before it.
            most = max(action.most, seen.page)
            action = replace(action, most=int(spare) if spare - most < seen.page else most)
            spare -= action.most
        elif isinstance(action, Tally) and action.purpose != CENSUS:
            if spare < 1:
                continue
            spare -= 1
        yield action


def _wait(seen: Observation, analysis: Analysis) -> float | None:
    """Poll as often as the topic grows enough to be worth another look."""
    if seen.ended:
        return None if seen.settled else 0
    shortest, longest = seen.can.poll_waits
    reference = analysis.survey.reference
    age = max((seen.reach.end - reference.onset) / HOUR, 1)
    recent = int(min(age, 12))
    hourly = (reference.topic[-recent:].sum() + 0.5) / recent
    hours = min(np.clip(0.5 * reference.topic.sum(), 10, 1_000) / hourly, age)
    # Someone is waiting for a live source: there a minute stands for a recording's hour.
    wait = float(np.clip(hours * shortest, shortest, longest))
    if seen.memory.dormant:
        wait = max(longest, min(DORMANT_WAIT, seen.can.look_back / 4))
    wait = min(wait, max(seen.purse.until - seen.now, shortest))  # a renewed budget is not missed
    return min(wait, seen.end + seen.can.delay - seen.now) if seen.end else wait


def _summary(seen: Observation, paced: Pace, actions: list[Action]) -> tuple[str, str]:
    """The track's health, and one sentence on what the cycle does."""
    if not actions and seen.ended:
        return "ended", "the topic has reached its end"
    if seen.purse.left < seen.page:
        return "out of budget", "too little of the budget is left for a page"
    if seen.memory.fell_back_at is not None:
        return "degraded", "precision stayed under the policy's floor: reading only seeds and pins"
    if seen.memory.dormant:
        return "idle", "the topic has died down: polling rarely"
    kinds = (
        ("counting", Tally, "query", "queries"),
        ("reading", Read, "window", "windows"),
        ("changing", Change, "clause", "clauses"),
    )
    doing = ", ".join(
        f"{verb} {counted(count, *nouns)}"
        for verb, kind, *nouns in kinds
        if (count := sum(isinstance(action, kind) for action in actions))
    )
    query = f"{counted(len(seen.active), 'clause')} in the query"
    sampling = f", sampling {paced.fraction:.0%}" if paced.is_scarce else ""
    return "ok", f"{doing or 'up to date'}; {query}{sampling}"
