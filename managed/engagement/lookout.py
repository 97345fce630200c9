"""One topic's watch on one source: what it may spend, and how it records what happens."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import Connection, select

from knowledge.policies.policy import Policy
from knowledge.policies.watch import Watch
from knowledge.query import Searchable
from knowledge.records import Cost, Entry, Post
from knowledge.store import journal, posts, schema
from knowledge.store.database import Database
from knowledge.store.ledger import ROUNDING, Account
from knowledge.store.posts import Catch
from knowledge.store.schema import topics
from knowledge.store.watches import ENDED, FAILING, NAMED, POPULAR, POST, Watched, Watchlist
from knowledge.times import DAY, HOUR
from managed.sources.base import Source

PURPOSE = "watch"
RETRY_AFTER = 6 * HOUR
ADVANCE = 0.1  # of a period's share, which may be spent at its very start
NO_BUDGET, PUT_OFF = "it waits for budget", "watch put off"


@dataclass(frozen=True)
class Lookout:
    policy: Policy
    watch: Watch
    database: Database
    source: Source
    account: Account
    clock: Callable[[], float]
    should_stop: Callable[[], bool]

    @cached_property
    def watchlist(self) -> Watchlist:
        return Watchlist(self.policy.topic, self.source.platform)

    def due_after(self, moment: float, wait: float) -> float:
        """On a grid of the source's shortest wait, so that polls share their requests."""
        step = self.source.capabilities.poll_waits[0]
        return math.ceil((moment + wait) / step) * step

    def affordable(self, origin: str, part: float = 1) -> float:
        """How many posts may be read now, out of `part` of the watch's share of each limit.

        What the policy names may use the share at once. The rest is paced over the period.
        """
        most, now, account = math.inf, self.clock(), self.account
        with self.database.read() as connection:
            for limit, left in account.left(connection, now):
                start, end = limit.period(now)
                share = part * self.watch.share * limit.amount
                if origin == POPULAR:
                    share *= self._elapsed(connection, start, end, now)
                allowed = min(left, share - account.spent_on(connection, PURPOSE, limit, now))
                if each := self.source.capabilities.read_price if limit.unit == "dollars" else 1:
                    most = min(most, max(allowed + ROUNDING / 2, 0) // each)
        return most

    def cost_of(self, reads: int) -> Cost:
        return Cost(reads, reads * self.source.capabilities.read_price)

    def settle(
        self, connection: Connection, at: float, found: Sequence[Post], reserved: Cost, bill: Cost
    ) -> list[Catch]:
        """Store what a request brought, and pay for it. Posts that were erased are left out."""
        saved = posts.save(connection, found, int(at // DAY))
        free = self.cost_of(saved.repeats if self.source.capabilities.repeats_free else 0)
        billed = Cost(bill.reads - free.reads, bill.dollars - free.dollars)
        self.account.settle(connection, at, PURPOSE, reserved, billed, free)
        return [
            Catch(number, post, (), any(map(Searchable(post).has, self.policy.seeds)))
            for post in found
            if (number := saved.numbers.get(post.id))
        ]

    def tell(self, connection: Connection, event: str, reason: str, subject: str = "") -> None:
        entries = [Entry(event, reason, subject)]
        journal.record(connection, self.policy.topic, self.source.name, self.clock(), entries)

    def end(self, connection: Connection, watched: Watched, reason: str) -> None:
        self.watchlist.change(connection, watched, state=ENDED, due_at=None, note=reason)
        self.tell(connection, "watch ended", reason, _subject_of(watched))

    def fail(self, connection: Connection, watched: Watched, reason: str) -> None:
        """What the policy names is tried again, since it may come back."""
        if watched.origin != NAMED:
            self.end(connection, watched, reason)
            return
        later = self.due_after(self.clock(), RETRY_AFTER)
        self.watchlist.change(connection, watched, state=FAILING, due_at=later, note=reason)
        if watched.state != FAILING:
            self.tell(connection, "watch failed", reason, watched.subject)

    def put_off(self, waiting: Sequence[Watched]) -> None:
        """They stay due, and are polled as soon as the budget allows. The journal says so daily."""
        if untold := [watched for watched in waiting if watched.note != NO_BUDGET]:
            with self.database.write() as connection:
                for watched in untold:
                    self.watchlist.change(connection, watched, note=NO_BUDGET)
                told = select(schema.journal).filter_by(topic=self.policy.topic, event=PUT_OFF)
                today = schema.journal.c.at >= self.clock() // DAY * DAY
                if not connection.execute(told.where(today).limit(1)).first():
                    reason = f"its {self.watch.share:.0%} of the budget is spent for now"
                    self.tell(connection, PUT_OFF, reason)

    def _elapsed(self, connection: Connection, start: float, end: float, now: float) -> float:
        began = select(topics.c.created_at).filter_by(topic=self.policy.topic)
        start = max(start, connection.scalar(began) or start)
        end = min(end, self.policy.end.timestamp() if self.policy.end else end)
        return min(ADVANCE + (now - start) / max(end - start, 1), 1)


def _subject_of(watched: Watched) -> str:
    """For the journal, which names an account only if the policy does."""
    is_plain = watched.kind == POST or watched.origin == NAMED
    return str(watched.subject) if is_plain else f"the author of {watched.subject}"
