"""What a topic has spent, and how long its budget will last."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, func, select

from console.desk.topics import Topic
from console.desk.volume import Series
from console.desk.wording import Moment, amount, counted
from knowledge import ledger
from knowledge.budget import Limit
from knowledge.schema import spend, tracks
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

    @property
    def share(self) -> float:
        return min(self.spent / self.limit.amount, 1)

    @property
    def outlook(self) -> str:
        renewal = [f"renewed on {str(self.renews_at)[:10]}"] if self.renews_at else []
        if self.days_left is None:
            return ", ".join(renewal)
        days = "under a day" if self.days_left < 1 else counted(self.days_left, "day")
        return ", ".join([f"{days} left at this pace" if self.days_left else "used up", *renewal])

    def __str__(self) -> str:
        used = f"{amount(self.spent, self.limit.unit)} of {self.limit}"
        return f"{used}; {self.outlook}" if self.outlook else used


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
    limits: list[tuple[str, Any, Any, str]]
    limits = [("budget", topic.policy.get("budget"), ledger.spent_by_topic, topic.name)]
    for track in mine:
        settings = topic.policy.get("sources", {}).get(track.source) or {}
        name = f"cap on {track.source}"
        limits.append((name, settings.get("cap"), ledger.spent_by_credential, track.credential))
    allowances = []
    for name, stored, spent_by, owner in limits:
        if not stored:
            continue
        unit: Any = "reads" if stored["dollars"] is None else "dollars"
        limit = Limit(stored[unit], unit, stored["per"])
        period = limit.period(now)
        spent = getattr(spent_by(connection, owner, period.start), unit)
        # A first cycle buys days of history in a minute, which is no pace.
        daily = getattr(spent_by(connection, owner, lately), unit) * DAY / max(now - lately, DAY)
        days = round(max(limit.amount - spent, 0) / daily, 2) if daily and not has_ended else None
        renewal = None if has_ended or math.isinf(period.end) else Moment(period.end)
        allowances.append(Allowance(name, limit, spent, days, renewal))
    return Spending(*ledger.spent_by_topic(connection, topic.name), allowances)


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
