"""One topic on one source, with all that its four phases share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from knowledge import clauses, tracks
from knowledge.clauses import ClauseRecord
from knowledge.database import Database
from knowledge.ledger import Account
from knowledge.policy import Policy
from knowledge.posts import Catch
from knowledge.tracks import Memory
from managed.sources.base import Source


@dataclass
class Track:
    """`clauses` and `memory` mirror the store. Only Execute changes them, after it commits."""

    policy: Policy
    source: Source
    database: Database
    clock: Callable[[], float]
    clauses: dict[str, ClauseRecord] = field(init=False)
    memory: Memory = field(init=False)
    arrivals: list[Catch] = field(default_factory=list)  # stored, and not yet seen by Monitor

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

    @property
    def name(self) -> tuple[str, str]:
        return self.policy.topic, self.source.name

    @cached_property
    def account(self) -> Account:
        return account_of(self.policy, self.source)


def account_of(policy: Policy, source: Source) -> Account:
    budget = policy.budget.limit if policy.budget else None
    if budget and budget.unit == "dollars" and not source.capabilities.read_price:
        budget = None  # money does not limit a free source
    return Account(policy.topic, source.name, source.credential, budget, source.cap)
