"""How much of the budget may go now, given how much of the topic is still to come."""

import math
from dataclasses import dataclass

import numpy as np

from autonomic.analysis.proposals import includes
from autonomic.analysis.survey import Appraisal, Survey
from autonomic.analysis.timeline import Timeline
from autonomic.observation import Observation
from knowledge.language.corpus import Floats
from knowledge.store.clauses import SEED
from knowledge.times import DAY, HOUR

# The least chance that a read is on the topic for which it is made, when reads are plenty.
LEAST_YIELD = {"precision": 0.45, "balanced": 0.25, "recall": 0.15}
# When they are scarce the bar rises, up to a point. Past it the topic is sampled, since to drop
# good clauses would skew what is collected.
SCARCE_YIELDS = (0.4, 0.55, 0.7)
KEPT_SHARE = 0.1  # of the budget, at most
BLOCK = 6  # hours that are wanted or passed over together
RUNNING_STORY_AGE = 30 * DAY


@dataclass(frozen=True)
class Pace:
    fraction: float  # of the wanted posts that the budget reaches; above 1 when some is to spare
    wanted: dict[str, Floats]  # by clause: 1 in the hours that are worth reading, otherwise 0
    volume: Floats  # wanted posts by hour
    unread: Floats
    demand: tuple[float, float]  # reads wanted up to the period's end, and their yield

    @property
    def is_scarce(self) -> bool:
        return self.fraction < 1


def pace(seen: Observation, surveyed: Survey) -> Pace:
    least = LEAST_YIELD[seen.policy.lean]
    paced = _pace_at(seen, surveyed, least)
    for bar in (bar for bar in SCARCE_YIELDS if bar > least):
        if not paced.is_scarce:
            break
        choosier = _pace_at(seen, surveyed, bar)
        if choosier.demand[0] < 1:  # the better posts are all in, and what is left would be lost
            break
        paced = choosier
    return paced


def _pace_at(seen: Observation, surveyed: Survey, bar: float) -> Pace:
    timeline = surveyed.timeline
    in_reach = timeline.share((seen.reach,))
    wanted = {found.record.key: _wanted(seen, found, surveyed, bar) for found in surveyed.adopted}
    for seed in seen.seeds:  # a hashtag's bare word brings the same flood
        for record in seen.active:
            if not record.is_fixed and includes(record.clause, seed.clause):
                wanted[record.key] = wanted[record.key] * wanted[seed.key]
    volume, unread, gain = np.zeros((3, len(timeline)))
    for found in surveyed.adopted:
        volume += wanted[found.record.key] * found.margin.volume
        unread += wanted[found.record.key] * found.margin.unread * in_reach
        gain += wanted[found.record.key] * found.margin.volume * found.yields
    to_come = _forecast(seen, surveyed, volume)
    demand = (float(unread.sum() + to_come), float((gain.sum() + 0.5) / (volume.sum() + 1)))
    left = _share_of_purse(seen, demand, bar)
    if left >= demand[0]:
        return Pace(left / max(demand[0], 1e-9) + 1e-9, wanted, volume, unread, demand)
    # Fill every day to one level, as water would, and keep that level for the hours to come.
    # However little is forecast, the days ahead keep a page now and then.
    whole = seen.purse.left + sum(seen.purse.spent.values())
    kept = min(seen.page * _time_ahead(seen) / DAY, KEPT_SHARE * whole)
    low, high = 0.0, 1.0
    for _ in range(12):
        level = (low + high) / 2
        needed = owed(timeline, volume, unread, level).sum() + max(level * to_come, kept)
        low, high = (level, high) if needed <= left else (low, level)
    return Pace(low, wanted, volume, unread, demand)


def owed(timeline: Timeline, volume: Floats, unread: Floats, level: float) -> Floats:
    """By hour, the reads that bring each day up to that share of its posts.

    A page falls within an hour or two, so hour by hour a sampled day would still look unread.
    """
    posts, open_posts = np.bincount(timeline.days, volume), np.bincount(timeline.days, unread)
    lacking = np.clip(level * posts - (posts - open_posts), 0, open_posts)
    return np.asarray(unread * (lacking / (open_posts + 1e-9))[timeline.days])


def _wanted(seen: Observation, found: Appraisal, surveyed: Survey, bar: float) -> Floats:
    record, edges = found.record, surveyed.timeline.edges[:-1]
    # With too few reads for everything, even a seed waits in the hours that bots have taken over.
    may_wait = record.origin == SEED and bar > LEAST_YIELD[seen.policy.lean]
    if record.is_fixed and not may_wait:
        return np.ones(len(edges))
    blocks = (edges // (BLOCK * HOUR) - edges[0] // (BLOCK * HOUR)).astype(int)
    blocks = 2 * blocks + found.busy  # the topic's onset parts the block that it falls in
    posts = found.margin.volume + 1e-3
    good = np.bincount(blocks, posts * found.yields) >= bar * np.bincount(blocks, posts)
    in_life = edges < (math.inf if record.is_active else record.retired_at or 0)
    return np.asarray(good[blocks] * in_life, float)


def _time_ahead(seen: Observation) -> float:
    return 0 if seen.ended else min(max(seen.purse.until - seen.reach.end, 0), 365 * DAY)


def _forecast(seen: Observation, surveyed: Survey, volume: Floats) -> float:
    """Posts to come before the purse is renewed.

    A running story keeps its rate. Attention to an event fades as one over its age, but until the
    rate has been seen to fall, part of the budget is kept in case it holds for a week.
    """
    ahead = _time_ahead(seen)
    if not ahead:
        return 0
    reference, timeline = surveyed.reference, surveyed.timeline
    age = max(seen.reach.end - reference.onset, HOUR)
    is_event = reference.suddenness > 0.5
    recent = int(min(age / HOUR, 24 if is_event else 72))
    rate = volume[-recent:].sum() / (timeline.lengths[-recent:].sum() * HOUR)
    age = max(age, DAY / 2 if is_event else RUNNING_STORY_AGE)
    fading = age * math.log1p(ahead / age)
    peak = np.convolve(volume, np.ones(recent)).max()
    holding = max(2 * volume[-recent:].sum() / max(peak, 1e-9) - 1, 0)
    return float(rate * max(fading, 0.6 * holding * min(ahead, 7 * DAY)))


def _share_of_purse(seen: Observation, demand: tuple[float, float], bar: float) -> float:
    """Tracks on one limit share it by demand, and those whose reads yield more get more."""
    reads, precision = demand
    rivals = seen.purse.rivals
    if not rivals or seen.purse.left >= reads + sum(wanted for wanted, _ in rivals):
        return seen.purse.left - sum(wanted for wanted, _ in rivals)
    mine = (reads + 1) * precision**3
    return seen.purse.left * mine / (mine + sum(wanted * good**3 for wanted, good in rivals))
