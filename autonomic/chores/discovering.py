"""The chore that finds a topic's sub-stories and keywords."""

from functools import cached_property
from typing import TYPE_CHECKING

from autonomic.chores.base import Chore
from knowledge.policies.policy import Policy
from knowledge.times import MINUTE

if TYPE_CHECKING:
    from managed.discovery.stream import Stream

EVERY = 10 * MINUTE
FEWEST_NEW = 20
GROWTH = 0.5


class Discovering(Chore):
    name = "discovery"
    _had = 0

    @staticmethod
    def is_wanted(policy: Policy) -> bool:
        return policy.discovery

    def run(self, last_run: float | None) -> float:
        self._stream.catch_up(self.place.clock(), self.place.should_stop)
        return EVERY

    def run_in_replay(self, delivered: int, *, last: bool) -> None:
        """A replay's clock is no measure of work, so run each time the topic has grown."""
        if (last and delivered) or delivered - self._had >= max(FEWEST_NEW, GROWTH * self._had):
            self._had = delivered
            self.run(None)

    @cached_property
    def _stream(self) -> "Stream":
        from managed.discovery.stream import Stream  # gensim is slow to load

        return Stream(self.place.database, self.place.policy.topic)
