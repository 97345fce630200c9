"""When to poll a post next, and when to stop. Each rule is a function of the readings so far."""

import math
from collections.abc import Sequence
from itertools import pairwise

from knowledge.policies.watch import Watch
from knowledge.store.watches import Reading
from knowledge.times import DAY, HOUR, MINUTE

# Fitted on every other cascade of benchmarks/engagement.py.
FIRST_WAIT = 12 * MINUTE
HEAD_START = 10 * MINUTE  # added to every age, so that the first minutes do not dominate
SHORT_MEMORY, LONG_MEMORY = 0.2, 0.7  # in natural logarithms of age
WAIT_AT_ONE_A_MINUTE = 46 * MINUTE  # for a post of the usual size
USUAL_SIZE, SIZE_POWER = 300, 0.2
STRAGGLERS = 0.9  # the pace that is expected of a post that has shown none
LEAST_PACE = 2.8
YOUNGEST_END = 6 * HOUR
LONGEST_WAIT, LONGEST_SILENCE = 1.5 * DAY, 2 * DAY
# With any weight on accumulation, Penza's score may never fall.
LONGEST_PENZA_WATCH = 30 * DAY


def next_wait(watch: Watch, posted_at: float, series: Sequence[Reading]) -> float | None:
    """Seconds from the last reading to the next poll, or None when activity has ended."""
    if watch.rule == "penza":
        return _penza(watch, posted_at, series)
    return _adaptive(watch, posted_at, series)


def first_wait(watch: Watch) -> float:
    """The age at which a new post is first polled."""
    return watch.every_minutes * MINUTE if watch.rule == "penza" else FIRST_WAIT


def reactions(watch: Watch, figures: Sequence[float]) -> float:
    """Comments, reposts and likes as one number."""
    return _weighted(watch.alpha, figures)


def _adaptive(watch: Watch, posted_at: float, series: Sequence[Reading]) -> float | None:
    """Attention fades about as one over a post's age, so a post's *pace* is its reactions for each
    e-fold of age. That is steady enough to average, and about what is still to come.

    For a given number of polls, the summed lag is least when waits go as one over the root of
    the rate. A large post's are stretched, so that it cannot take all the polls.
    """
    # Only the weights' ratios matter here.
    totals = [reactions(watch, reading.figures) / max(watch.alpha) for reading in series]
    ages = [max(reading.at - posted_at, 0) + HEAD_START for reading in series]
    recent = lasting = totals[0] / math.log(max(ages[0], HEAD_START + MINUTE) / HEAD_START)
    grew_at = ages[0]
    for (then, before), (age, total) in pairwise(zip(ages, totals, strict=True)):
        grew_at = age if total > before else grew_at
        if (step := math.log(age / then)) > 0:
            pace = max(total - before, 0) / step  # counts fall when likes are withdrawn
            recent = pace + (recent - pace) * math.exp(-step / SHORT_MEMORY)
            lasting = pace + (lasting - pace) * math.exp(-step / LONG_MEMORY)
    pace, age = (2 * recent + lasting) / 3, ages[-1]
    size = ((totals[-1] + 1) / USUAL_SIZE) ** SIZE_POWER
    # An old post's pace takes months to fade, so silence ends a watch too.
    is_silent = age - grew_at >= min(0.6 * age, LONGEST_SILENCE)
    if age > YOUNGEST_END and (pace < LEAST_PACE * size**2 or is_silent):
        return None
    each_minute = (pace + STRAGGLERS) / (age / MINUTE)
    wait = WAIT_AT_ONE_A_MINUTE * size / math.sqrt(each_minute)
    shortest = min(age / 10, HOUR)  # or a viral post would be polled every minute for days
    return float(min(max(wait, shortest), 2 * age, LONGEST_WAIT))


def _penza(watch: Watch, posted_at: float, series: Sequence[Reading]) -> float | None:
    """Equations 2 to 6 of "Алгоритмы поиска для сбора данных из социальных сетей" (Penza, 2021).

    Accumulation is the sum of earlier velocities, so its change, which the paper calls
    acceleration, is the previous velocity.
    """
    points = [(posted_at, 0.0), *((r.at, reactions(watch, r.figures)) for r in series)]
    accumulation = acceleration = score = peak = 0.0
    for (then, before), (at, total) in pairwise(points):
        velocity = (total - before) / max(at - then, MINUTE)
        score = _weighted(watch.beta, (accumulation, velocity, acceleration))
        peak = max(peak, score)
        accumulation, acceleration = accumulation + velocity, velocity
    # The paper leaves out a post that nobody ever reacts to, whose peak is zero.
    is_over = score < watch.gamma * peak if peak else series[-1].at - posted_at >= DAY
    if is_over or series[-1].at - series[0].at >= LONGEST_PENZA_WATCH:
        return None
    return watch.every_minutes * MINUTE


def _weighted(weights: Sequence[float], values: Sequence[float]) -> float:
    return sum(weight * value for weight, value in zip(weights, values, strict=True))
