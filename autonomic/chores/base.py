"""A chore is a topic's scheduled side job. The daemon runs those listed in `registry`.

Each runs on a thread of its own, never twice at once. One that raises is logged, alerted and tried
again with back-off, and stops nothing else.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from autonomic.track import account_of
from knowledge.policies.policy import Policy
from knowledge.store.database import Database
from knowledge.store.ledger import Account, TrackedHere
from knowledge.store.orders import is_paused
from knowledge.times import MINUTE
from managed.sources.base import Source


@dataclass(frozen=True)
class Workplace:
    """All that a topic's chores work with."""

    policy: Policy
    database: Database
    sources: Mapping[str, Source]  # the topic's, by name; open, and shared with other topics
    clock: Callable[[], float]
    should_stop: Callable[[], bool] = lambda: False  # long work asks between its steps
    # `alert(subject, problem)` tells the operator once; `alert(subject, None)`, that it is over.
    alert: Callable[[str, str | None], None] = lambda subject, problem: None
    tracked_here: TrackedHere | None = None  # None where the daemon has the store to itself

    def account(self, source: Source) -> Account:
        """What a request to the source is reserved on and billed to."""
        return account_of(self.policy, source, self.tracked_here)

    @property
    def has_ended(self) -> bool:
        return self.policy.end is not None and self.clock() >= self.policy.end.timestamp()

    def time_off(self) -> float:
        """Seconds for which to collect nothing, since the topic is paused or has yet to start."""
        if self.policy.start and (early := self.policy.start.timestamp() - self.clock()) > 0:
            return early
        with self.database.read() as connection:
            return MINUTE if is_paused(connection, self.policy.topic) else 0


class Chore(ABC):
    name: str  # in logs and alerts; its schedule is stored under it

    def __init__(self, place: Workplace) -> None:
        self.place = place

    @staticmethod
    @abstractmethod
    def is_wanted(policy: Policy) -> bool:
        """Whether a topic with this policy has the chore at all."""

    @abstractmethod
    def run(self, last_run: float | None) -> float | None:
        """Do the work, and return the seconds to the next run, or None to rest until a restart.

        The schedule and `last_run` survive restarts. A changed policy makes the chore due at once.
        """
