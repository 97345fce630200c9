"""What has been spent. The most that a request can cost is reserved before it is sent."""

import math
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, func, select

from knowledge.budget import Limit
from knowledge.errors import BudgetError, SourceError
from knowledge.records import Cost
from knowledge.store import caps
from knowledge.store.database import Database, insert
from knowledge.store.schema import spend
from knowledge.times import DAY

ROUNDING = 1e-9  # dollars are summed as floats
_AMOUNTS = ("reads", "dollars", "repeat_reads", "repeat_dollars")
_ADD = insert(spend).on_conflict_do_update(
    index_elements=list(spend.primary_key),
    set_={name: spend.c[name] + insert(spend).excluded[name] for name in _AMOUNTS},
)
_SUMS = select(*(func.coalesce(func.sum(spend.c[name]), 0) for name in _AMOUNTS)).where(
    spend.c.day >= bindparam("since")
)
_OF_TOPIC = _SUMS.where(spend.c.topic == bindparam("owner"))
_OF_CREDENTIAL = _SUMS.where(spend.c.credential == bindparam("owner"))

TrackedHere = Callable[[], Collection[str]]  # the topics of one of the daemons that share a store


@dataclass(frozen=True, slots=True)
class Account:
    """Who pays for a request, and the limits that it is held to."""

    topic: str
    source: str
    credential: str
    budget: Limit | None = None  # the topic's, over all its sources
    cap: Limit | None = None  # the credential's, over all its topics and commands
    tracked_here: TrackedHere | None = None  # `cap` stands for these topics; others name their own

    def left(self, connection: Connection, now: float) -> list[tuple[Limit, float]]:
        """Each limit, with what remains of it in its own unit."""
        remains = []
        if self.budget:
            spent = spent_by_topic(connection, self.topic, self.budget.period(now).start)
            remains.append((self.budget, self.budget.amount - getattr(spent, self.budget.unit)))
        for cap in self._caps(connection):
            spent = spent_by_credential(connection, self.credential, cap.period(now).start)
            remains.append((cap, cap.amount - getattr(spent, cap.unit)))
        return remains

    def _caps(self, connection: Connection) -> list[Limit]:
        """The lowest of each unit and period. Another daemon may bring one at any moment."""
        named = [self.cap] if self.cap else []
        if named and self.tracked_here:
            named += [
                cap.limit for cap in caps.of_others(connection, self.source, self.tracked_here())
            ]
        highest_first = sorted(named, key=lambda cap: -cap.amount)
        return list({(cap.unit, cap.per): cap for cap in highest_first}.values())

    def spent_on(self, connection: Connection, purpose: str, limit: Limit, now: float) -> float:
        """How much of one of this account's limits has gone to a purpose in the current period."""
        used: ColumnElement[Any] = spend.c[limit.unit]
        payer = spend.c.topic == self.topic
        if limit is not self.budget:  # a cap also counts the repeats that should be free
            payer = spend.c.credential == self.credential
            used += spend.c[f"repeat_{limit.unit}"]
        this_period = spend.c.day >= limit.period(now).start // DAY
        total = select(func.sum(used)).where(payer, spend.c.purpose == purpose, this_period)
        return connection.scalar(total) or 0

    def reserve(self, connection: Connection, now: float, purpose: str, most: Cost) -> None:
        """Book `most` as spent, or refuse. A crash before `settle` leaves it booked."""
        for limit, left in self.left(connection, now):
            if getattr(most, limit.unit) > max(left, 0) + ROUNDING:
                raise BudgetError(f"{self.source}: the request might exceed the limit of {limit}")
        self._add(connection, now, purpose, (*most, 0, 0))

    @contextmanager
    def reserving(self, database: Database, now: float, purpose: str, most: Cost) -> Iterator[None]:
        """Commit a reservation round a request, and lift it if that fails with no charge."""
        with database.write() as connection:
            self.reserve(connection, now, purpose, most)
        try:
            yield
        except SourceError as fault:
            if not fault.maybe_billed:
                with database.write() as connection:
                    self.settle(connection, now, purpose, most, Cost())
            raise

    def settle(
        self,
        connection: Connection,
        reserved_at: float,
        purpose: str,
        reserved: Cost,
        billed: Cost,
        repeats: Cost = Cost(),  # noqa: B008 (immutable)
    ) -> None:
        """Replace a reservation with what was billed."""
        change = (billed.reads - reserved.reads, billed.dollars - reserved.dollars)
        self._add(connection, reserved_at, purpose, (*change, *repeats))

    def _add(
        self, connection: Connection, at: float, purpose: str, amounts: tuple[float, ...]
    ) -> None:
        row = {"credential": self.credential, "topic": self.topic, "source": self.source}
        when = {"day": int(at // DAY), "purpose": purpose}
        connection.execute(_ADD, {**row, **when, **dict(zip(_AMOUNTS, amounts, strict=True))})


def spent_by_topic(connection: Connection, topic: str, since: float = 0) -> Cost:
    reads, dollars, _, _ = connection.execute(_OF_TOPIC, _within(topic, since)).one()
    return Cost(reads, dollars)


def spent_by_credential(connection: Connection, credential: str, since: float = 0) -> Cost:
    """The most that the credential can have been billed."""
    sums = connection.execute(_OF_CREDENTIAL, _within(credential, since)).one()
    return Cost(sums[0] + sums[2], sums[1] + sums[3])


def _within(owner: str, since: float) -> dict[str, object]:
    return {"owner": owner, "since": math.floor(since / DAY)}
