"""The chores that erase: posts past their retention period, and posts that were deleted."""

from autonomic.chore import Chore
from knowledge import journal
from knowledge.erasure import expire
from knowledge.errors import SourceError
from knowledge.expiry_store import archives_of
from knowledge.policy import Policy
from knowledge.records import Entry
from knowledge.times import DAY, HOUR
from managed import purge


class Retention(Chore):
    name = "retention"

    @staticmethod
    def is_wanted(policy: Policy) -> bool:
        return policy.retention_days is not None

    def run(self, last_run: float | None) -> float:
        policy, now = self.place.policy, self.place.clock()
        assert policy.retention_days
        with self.place.database.write() as connection:
            holders = (policy.topic, *archives_of(connection, policy.topic))
            days = policy.retention_days
            if expired := sum(expire(connection, holder, days, now) for holder in holders):
                reason = f"{expired:,} posts were past the retention period"
                journal.record(connection, policy.topic, "", now, [Entry("expired", reason)])
        # A run passes over all the topic's posts, so a long period is checked less often.
        return min(policy.retention_days * DAY / 24, 6 * HOUR)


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
