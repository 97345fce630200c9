"""The chore that runs a policy's rules for outdated information, each on its schedule."""

from datetime import UTC, datetime

from dateutil.relativedelta import relativedelta

from autonomic.chores.base import Chore
from knowledge.policies.expiry import Rule
from knowledge.policies.policy import Policy
from knowledge.store.expiry_reports import finished_runs
from knowledge.times import DAY
from managed.expiry.runs import run_rule

# Each period, and the most days that it can have.
_PERIODS = {
    "daily": (relativedelta(days=1), 1),
    "weekly": (relativedelta(weeks=1), 7),
    "monthly": (relativedelta(months=1), 31),
    "yearly": (relativedelta(years=1), 366),
}


def next_run(rule: Rule, ran: tuple[float, float] | None) -> float | None:
    """When a rule is due, given its first and last runs. Runs that were missed make one."""
    if ran is None:
        return rule.start.timestamp() if rule.start else 0
    if rule.schedule == "once":
        return None
    first, last = ran
    start = rule.start or datetime.fromtimestamp(first, UTC)
    period, days = _PERIODS[rule.schedule]
    # Counting from the start keeps the hour, and brings a rule of the 31st back to the 31st.
    count = max(int((last - start.timestamp()) / DAY // days), 0)
    while (due := (start + period * count).timestamp()) <= last + 1:
        count += 1
    return due


class Expiring(Chore):
    name = "outdated information"

    @staticmethod
    def is_wanted(policy: Policy) -> bool:
        return bool(policy.outdated)

    def run(self, last_run: float | None) -> float | None:
        place = self.place
        # A rule that fails holds up the later ones, which may delete what it was to archive.
        for rule in place.policy.outdated:
            due = self._due(rule)
            if due is not None and due <= place.clock() and not place.should_stop():
                self._run(rule)
        dues = [due for rule in place.policy.outdated if (due := self._due(rule)) is not None]
        return max(min(dues) - place.clock(), 0) if dues else None

    def _due(self, rule: Rule) -> float | None:
        with self.place.database.read() as connection:
            return next_run(rule, finished_runs(connection, self.place.policy.topic, rule.key))

    def _run(self, rule: Rule) -> None:
        place = self.place
        report = run_rule(
            place.database, place.policy.topic, rule, place.clock(), place.should_stop
        )
        if rule.action == "notify" and not rule.dry_run and (report.found or report.complete):
            news = f"{report}. See `topictrack expiry-report {report.number}`."
            subject = f"{report.topic}: new outdated items ({rule.label})"
            place.alert(subject, news if report.found else None)
