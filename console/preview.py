"""What a topic's seeds and pins are likely to bring and to cost, for `topictrack check`."""

import math
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import select

from autonomic.track import account_of
from console.desk.wording import amount
from knowledge.budget import Limit
from knowledge.errors import InputError
from knowledge.plurals import counted
from knowledge.policies.policy import Policy
from knowledge.query import Query
from knowledge.records import Cost
from knowledge.store.database import Database
from knowledge.store.ledger import Account
from knowledge.store.schema import tracks
from knowledge.times import DAY, HOUR, MINUTE, Span, iso
from managed.sources.base import Source

PURPOSE = "check"
SAMPLE = 40  # posts; where there are no counts, the time that they span gives the rate
# People start tracking when something has just happened, and a week's mean would hide that.
RECENT = (DAY, 3 * HOUR)
SURGE = 3  # times the rate of the longer stretch, which is more than the time of day explains
FEWEST_POSTS = 10  # that make a surge


class Volume(NamedTuple):
    daily: float  # posts
    basis: float  # the seconds over which that was measured
    weekly_mean: float  # posts a day, over all the time that was seen


def most_for_one(source: Source) -> Cost:
    """The most that the preview of one query can cost."""
    can = source.capabilities
    return Cost(1, can.count_price) if can.counts else Cost(SAMPLE, SAMPLE * can.read_price)


def preview_of(policy: Policy, source: Source, queries: Sequence[Query], database: Database) -> str:
    can, now, account = source.capabilities, time.time(), account_of(policy, source)
    end = math.floor(min(now - can.delay, policy.end.timestamp() if policy.end else now))
    window = Span(math.ceil(max(end - 7 * DAY, now - can.look_back)), end)
    if window.length <= 0:
        raise InputError(f"it ended before the oldest post that {source.name} can find.")
    measure = _count if can.counts else _sample
    volume = measure(source, queries, window, account, database)
    cost = f"{amount(volume.daily * can.read_price, 'dollars')} a day" if can.read_price else "free"
    lines = [
        f"{policy.topic} on {source.name}: about {counted(volume.daily, 'post')} a day, {cost}.",
        f"  That is the rate of the last {_duration(volume.basis)}.",
    ]
    if not volume.daily:
        lines.append("  Nothing matched: check the spelling of the seeds.")
    if policy.reposts is None and not can.reads_reposts(None):
        lines.append("  Reposts are left out, as they cost money: `reposts: true` reads them.")
    start = policy.start.timestamp() if policy.start else now - 7 * DAY
    with database.read() as connection:
        remains = account.left(connection, now)
        tracked = select(tracks).filter_by(topic=policy.topic, source=source.name)
        is_new = connection.execute(tracked).first() is None
    past = max(end - max(start, now - can.look_back), 0) if is_new else 0
    if past:
        lines.append(f"  The first run also reads the last {_duration(past)}.")
    # The week's posts may nearly all have come since `start`.
    backlog = min(volume.daily * past, volume.weekly_mean * max(past, window.length)) / DAY
    for limit, left in remains:
        price = can.read_price if limit.unit == "dollars" else 1
        rate = volume.daily * price
        runs_out = now + max(left - backlog * price, 0) / rate * DAY if rate else math.inf
        name = "The budget" if limit is account.budget else "The cap"
        lines.append(f"  {name} of {limit} {_outlook(policy, limit, now, runs_out)}.")
    return "\n".join(lines)


def _count(
    source: Source, queries: Sequence[Query], window: Span, account: Account, database: Database
) -> Volume:
    hours = Counter[int]()
    for query in queries:
        with account.reserving(database, time.time(), PURPOSE, most_for_one(source)):
            hours.update(source.count(query, window))
    return _latest_rate(hours, window)


def _latest_rate(hours: Mapping[int, int], window: Span) -> Volume:
    mean = sum(hours.values()) * DAY / window.length
    volume = Volume(mean, window.length, mean)
    for stretch in RECENT:
        first = int(window.end - stretch) // HOUR
        posts = sum(count for hour, count in hours.items() if hour >= first)
        seconds = window.end - first * HOUR
        if posts >= FEWEST_POSTS and posts * DAY / seconds > SURGE * volume.daily:
            volume = Volume(posts * DAY / seconds, seconds, mean)
    return volume


def _sample(
    source: Source, queries: Sequence[Query], window: Span, account: Account, database: Database
) -> Volume:
    daily, basis, most = 0.0, window.length, most_for_one(source)
    for query in queries:
        now = time.time()
        with account.reserving(database, now, PURPOSE, most):
            page = source.search(query, window, SAMPLE)
        with database.write() as connection:
            billed = Cost(len(page.posts), len(page.posts) * page.post_price)
            account.settle(connection, now, PURPOSE, most, billed)
        daily += len(page.posts) * DAY / max(page.covered.length, 1)
        basis = min(basis, page.covered.length)
    return Volume(daily, basis, daily)


def _duration(seconds: float) -> str:
    units = {"day": DAY, "hour": HOUR, "minute": MINUTE}
    name = next((name for name, unit in units.items() if seconds >= 2 * unit), "second")
    return counted(seconds / units.get(name, 1), name)


def _outlook(policy: Policy, limit: Limit, now: float, runs_out: float) -> str:
    end = policy.end.timestamp() if policy.end else now + 3_650 * DAY
    if runs_out >= min(limit.period(now).end, end):
        return "is enough at this rate"
    return f"would run out on {iso(runs_out)[:10]}, so the topic will be sampled to make it last"
