"""Limits on spending."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from knowledge.plurals import counted
from knowledge.times import DAY, Span

Unit = Literal["reads", "dollars"]
Period = Literal["day", "month", "total"]


@dataclass(frozen=True, slots=True)
class Limit:
    """At most `amount` in each UTC day, in each UTC calendar month, or in all."""

    amount: float
    unit: Unit
    per: Period

    def period(self, now: float) -> Span:
        if self.per == "total":
            return Span(0, math.inf)
        if self.per == "day":
            return Span(now // DAY * DAY, (now // DAY + 1) * DAY)
        today = datetime.fromtimestamp(now, UTC)
        first = datetime(today.year, today.month, 1, tzinfo=UTC)
        return Span(first.timestamp(), (first + timedelta(days=32)).replace(day=1).timestamp())

    def __str__(self) -> str:
        amount = f"${self.amount:,.2f}" if self.unit == "dollars" else counted(self.amount, "read")
        return f"{amount} in all" if self.per == "total" else f"{amount} a {self.per}"
