"""The chores that erase: what is past its retention period, and posts that were deleted."""

from autonomic.chores.base import Chore
from knowledge.errors import SourceError
from knowledge.policies.policy import Policy
from knowledge.times import DAY, HOUR
from managed import purge


class Retention(Chore):
    name = "retention"

    @staticmethod
    def is_wanted(policy: Policy) -> bool:
        return bool(_periods(policy))

    def run(self, last_run: float | None) -> float:
        purge.retain(self.place.database, self.place.policy, self.place.clock())
        # A run passes over all the topic's posts, so a long period is checked less often.
        return min(min(_periods(self.place.policy)) * DAY / 24, 6 * HOUR)


def _periods(policy: Policy) -> list[float]:
    return [days for part in (policy, policy.web) if part and (days := part.retention_days)]


class Purging(Chore):
    name = "purge"

    @staticmethod
    def is_wanted(policy: Policy) -> bool:
        return policy.purge is not None

    def run(self, last_run: float | None) -> float:
        place, rule = self.place, self.place.policy.purge
        assert rule
        faults = []
        for source in place.sources.values():
            account = place.account(source)
            with place.database.read() as connection:
                is_due = purge.is_due(connection, account, rule, place.clock())
            if is_due and source.capabilities.lookup_size:
                try:
                    purge.sweep(
                        place.database, source, account, rule.share, place.clock, place.should_stop
                    )
                except SourceError as fault:  # the other sources still get their sweep
                    faults.append(fault)
        if faults:
            raise faults[0]
        return min(rule.every_days * DAY / 4, HOUR)
