"""What the operator should hear of. Each function gives a problem in a sentence, or None."""

import math
import shutil
from pathlib import Path

import numpy as np
from sqlalchemy.exc import DBAPIError

from autonomic.observation import Observation
from knowledge.budget import Limit
from knowledge.errors import TopictrackError
from knowledge.query import Clause
from knowledge.times import DAY, HOUR, iso

MEGABYTE = 2**20
LOW_DISK, FULL_DISK = 500 * MEGABYTE, 50 * MEGABYTE
NEAR_END = 0.1  # of a limit
FEWEST_FOR_A_RHYTHM = 50  # posts


def silence(seen: Observation) -> str | None:
    """The seeds have found nothing for three times their longest recent lull, or an hour."""
    corpus = seen.corpus
    rows = np.concatenate([corpus.matching(seed.clause) for seed in seen.seeds])
    moments = np.unique(corpus.times[rows[~corpus.lent[rows]]])
    moments = moments[(moments <= seen.now) & (moments > moments.max(initial=0) - 3 * DAY)]
    if len(moments) < FEWEST_FOR_A_RHYTHM:
        return None
    # Only time that was read can be called silent, and a sample leaves most of it unread.
    latest = [seed.covered[-1] for seed in seen.seeds if seed.covered]
    start = max([moments[-1], *(span.start for span in latest)])
    quiet = min((span.end for span in latest), default=0) - start
    if quiet < max(3 * np.diff(moments).max(), HOUR):
        return None
    return f"The seeds have found no post since {iso(moments[-1])}, which is unusually long."


def near_end(limit: Limit, left: float, now: float) -> str | None:
    share, period = max(left, 0) / limit.amount, limit.period(now)
    # A daily limit is paced to be used up as the day ends, which is no news.
    is_as_planned = limit.per == "day" and (period.end - now) / DAY < 2.5 * NEAR_END
    if share > NEAR_END or is_as_planned:
        return None
    renewal = "" if period.end == math.inf else f" It is renewed at {iso(period.end)}."
    return f"Of {limit}, {share:.0%} is left.{renewal}"


def refused_seeds(seen: Observation) -> str | None:
    lacking = [seed for seed in seen.policy.seeds if Clause((seed,)).key in seen.memory.refused]
    return f"The source refuses to search for {', '.join(lacking)}." if lacking else None


def low_disk(folder: Path, least: int = LOW_DISK) -> str | None:
    free = shutil.disk_usage(folder).free
    return f"The store's disk has {free // MEGABYTE} MB free." if free < least else None


def breakdown(error: Exception) -> str:
    """Without the words of an unforeseen error, which may quote a post or a secret."""
    if isinstance(error, TopictrackError):
        return str(error)
    if isinstance(error, DBAPIError):
        return f"The store cannot be used: {error.orig}."
    if isinstance(error, OSError) and error.strerror:
        return f"The system refused an operation: {error.strerror}."
    return f"topictrack failed with {type(error).__name__}: the log has the details."
