"""One topic on one source, with all that its four phases share."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

from knowledge.errors import TemporaryError
from knowledge.policies.policy import Policy
from knowledge.query import Clause
from knowledge.store import clauses, tracks
from knowledge.store.clauses import TRAFFIC, ClauseRecord
from knowledge.store.database import Database
from knowledge.store.ledger import Account, TrackedHere
from knowledge.store.posts import Catch
from knowledge.store.tracks import Memory
from knowledge.times import DAY
from managed.sources.base import Source


@dataclass
class Track:
    """`clauses` and `memory` mirror the store. Only Execute changes them, after it commits."""

    policy: Policy
    source: Source
    database: Database
    clock: Callable[[], float]
    tracked_here: TrackedHere | None = None
    clauses: dict[str, ClauseRecord] = field(init=False)
    memory: Memory = field(init=False)
    arrivals: list[Catch] = field(default_factory=list)  # stored, and not yet seen by Monitor
    answers: int = 0  # requests that the source has served
    put_off: TemporaryError | None = None  # the rate limit that this cycle's counts have met
    horizon: float = 0  # earlier time is accounted for, and has left the working set

    def __post_init__(self) -> None:
        source = self.source
        with self.database.write() as connection:
            self.memory = tracks.begin(
                connection,
                self.policy,
                source.name,
                source.platform,
                source.credential,
                self.clock(),
            )
            self.clauses = clauses.load(connection, *self.name)
        # A refusal may have been the source's own passing fault: the user's terms get a new try.
        fixed = {Clause((seed,)).key for seed in self.policy.seeds}
        fixed |= {Clause.parse(pin).key for pin in self.policy.pinned}
        refused = tuple(key for key in self.memory.refused if key not in fixed)
        self.memory = replace(self.memory, refused=refused)

    def is_spent(self, record: ClauseRecord) -> bool:
        """Whether the clause is out of the query, and all that is known of it is long past."""
        if record.state not in ("candidate", "retired") or record.origin == TRAFFIC:
            return False
        ends = [span.end for span in record.covered[-1:]]
        ends += [record.counted.window.end] if record.counted else []
        last = max(record.proposed_at, record.retired_at or 0, *ends)
        return last + 7 * DAY < self.horizon and str(record.clause) not in self.memory.sound_query

    @property
    def name(self) -> tuple[str, str]:
        return self.policy.topic, self.source.name

    @cached_property
    def account(self) -> Account:
        return account_of(self.policy, self.source, self.tracked_here)


def account_of(policy: Policy, source: Source, tracked_here: TrackedHere | None = None) -> Account:
    budget = policy.budget.limit if policy.budget else None
    if budget and budget.unit == "dollars" and not source.capabilities.read_price:
        budget = None  # money does not limit a free source
    return Account(policy.topic, source.name, source.credential, budget, source.cap, tracked_here)
