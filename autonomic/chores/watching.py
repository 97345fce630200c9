"""The chore that watches posts and accounts for engagement."""

from contextlib import suppress

from sqlalchemy import func

from autonomic.chores.base import Chore
from knowledge.errors import BudgetError, SourceError
from knowledge.policies.policy import Policy
from knowledge.store.schema import watches
from managed.engagement import choosing, collecting, polling
from managed.engagement.lookout import Lookout

LONGEST_REST = polling.SCREENING_EVERY


class Watching(Chore):
    name = "watch"

    @staticmethod
    def is_wanted(policy: Policy) -> bool:
        return policy.watch is not None

    def run(self, last_run: float | None) -> float | None:
        if self.place.has_ended:
            return None
        if wait := self.place.time_off():
            return wait
        now = self.place.clock()
        due, faults = [now + LONGEST_REST], []
        for lookout in self._lookouts():
            try:
                _do_round(lookout)
            except SourceError as fault:  # the other sources still get their round
                faults.append(fault)
            with self.place.database.read() as connection:
                soonest, ahead = func.min(watches.c.due_at), watches.c.due_at > now
                due.append(lookout.watchlist.figure(connection, soonest, ahead) or due[0])
        if faults:
            raise faults[0]
        return max(min(due) - self.place.clock(), 1)

    def _lookouts(self) -> list[Lookout]:
        """One for each platform: Bluesky's search and its firehose show the same posts."""
        place, policy = self.place, self.place.policy
        assert policy.watch
        able = [source for source in place.sources.values() if source.capabilities.lookup_size]
        shared = (policy, policy.watch, place.database)
        return [
            Lookout(*shared, source, place.account(source), place.clock, place.should_stop)
            for source in {source.platform: source for source in reversed(able)}.values()
        ]


def _do_round(lookout: Lookout) -> None:
    choosing.revise(lookout)
    # Another track may take what was left, between the reckoning and the reservation.
    with suppress(BudgetError):
        try:
            collecting.collect(lookout)
        finally:  # each account costs a request, and a rate limit there must not stop the polls
            polling.poll(lookout)
        if lookout.watch.popular:
            polling.screen(lookout)
