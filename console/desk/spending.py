"""What a topic has spent, and how long its budget will last."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from sqlalchemy import Connection, func, select

from console.desk.caps import tightest
from console.desk.topics import Topic
from console.desk.volume import Series
from console.desk.wording import Moment, amount
from knowledge.budget import Limit
from knowledge.plurals import counted
from knowledge.records import Cost
from knowledge.store import caps, ledger
from knowledge.store.schema import spend, tracks
from knowledge.times import DAY, Span

PACE_DAYS = 7


@dataclass(frozen=True, slots=True)
class Allowance:
    """A limit, and the use of it in its current period."""

    name: str  # "budget", or a source's cap
    limit: Limit
    spent: float
    days_left: float | None  # at the recent pace; None if nothing is being spent
    renews_at: Moment | None
    lasts_to_end: bool  # at that pace, to the policy's `end`
    repeats: float = 0  # of `spent`: posts read again within a day, which a cap counts to be safe

    @property
    def share(self) -> float:
        return min(self.spent / self.limit.amount, 1)

    @property
    def outlook(self) -> str:
        renewal = [f"renewed on {str(self.renews_at)[:10]}"] if self.renews_at else []
        if self.days_left is None:
            return ", ".join(renewal)
        days = "under a day" if self.days_left < 1 else counted(self.days_left, "day")
        left = "enough to the end" if self.lasts_to_end else f"{days} left"
        return ", ".join([f"{left} at this pace" if self.days_left else "used up", *renewal])

    @property
    def caveat(self) -> str:
        """Why a cap's figure is above the bill."""
        if not self.repeats:
            return ""
        return f"with {amount(self.repeats, self.limit.unit)} for repeats that should be free"

    def __str__(self) -> str:
        used = f"{amount(self.spent, self.limit.unit)} of {self.limit}"
        return "; ".join(filter(None, (used, self.caveat, self.outlook)))


@dataclass(frozen=True, slots=True)
class Spending:
    reads: int
    dollars: float
    allowances: list[Allowance]


def spending(connection: Connection, topic: Topic, now: float, *, has_ended: bool) -> Spending:
    mine = connection.execute(
        select(*tracks.c["source", "credential", "began_at"]).filter_by(topic=topic.name)
    ).all()
    # The ledger keeps whole days, so the pace is taken from the start of one.
    began = min((track.began_at for track in mine), default=now)
    lately = max(began, (now // DAY - PACE_DAYS) * DAY)
    end = topic.policy.get("end")
    to_go = (Moment.parse(end) - now) / DAY if end else math.inf

    def allowance(name: str, limit: Limit, spent_since: Callable[[float], Cost]) -> Allowance:
        period = limit.period(now)
        spent = getattr(spent_since(period.start), limit.unit)
        # A first cycle buys days of history in a minute, which is no pace.
        daily = getattr(spent_since(lately), limit.unit) * DAY / max(now - lately, DAY)
        days = round(max(limit.amount - spent, 0) / daily, 2) if daily and not has_ended else None
        renewal = None if has_ended or math.isinf(period.end) else Moment(period.end)
        return Allowance(name, limit, spent, days, renewal, bool(days and days >= to_go))

    allowances = []
    if budget := topic.policy.get("budget"):
        by_topic = partial(ledger.spent_by_topic, connection, topic.name)
        allowances.append(allowance("budget", caps.stored_limit(budget), by_topic))
    for source, credential, _ in mine:
        if own := caps.named_in(topic.name, topic.settings_of(source)):
            others = [] if has_ended else caps.of_others(connection, source, {topic.name})
            limit = tightest(connection, credential, [own, *others], now).limit
            by_all = partial(ledger.spent_by_credential, connection, credential)
            cap = allowance(f"cap on {source}", limit, by_all)
            allowances.append(replace(cap, repeats=_repeats(connection, credential, limit, now)))
    return Spending(*ledger.spent_by_topic(connection, topic.name), allowances)


def _repeats(connection: Connection, credential: str, cap: Limit, now: float) -> float:
    total = select(func.sum(spend.c[f"repeat_{cap.unit}"])).filter_by(credential=credential)
    return connection.scalar(total.where(spend.c.day >= cap.period(now).start // DAY)) or 0


def by_purpose(connection: Connection, topic: str) -> list[Any]:
    """Rows of source, purpose, reads and dollars, the largest first."""
    reads, dollars = (func.sum(spend.c[name]).label(name) for name in ("reads", "dollars"))
    sums = select(spend.c.source, spend.c.purpose, reads, dollars).where(spend.c.topic == topic)
    return list(connection.execute(sums.group_by("source", "purpose").order_by(reads.desc())))


def series(connection: Connection, topic: str) -> Series | None:
    """Reads by day and purpose."""
    bars: dict[Moment, Counter[str]] = {}
    for row in connection.execute(select(spend).filter_by(topic=topic)):
        bars.setdefault(Moment(row.day * DAY), Counter())[row.purpose] += row.reads
    return Series(Span(min(bars), max(bars) + DAY), DAY, bars) if bars else None
