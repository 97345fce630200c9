"""What Monitor hands to Analyze and Plan: one track at one moment, as frozen data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from knowledge.bans import is_banned
from knowledge.language.corpus import Corpus
from knowledge.policies.policy import Policy
from knowledge.query import Clause, Query, can_be_typed
from knowledge.store.clauses import SEED, ClauseRecord
from knowledge.store.orders import Label, Order
from knowledge.store.schema import LONGEST_KEY
from knowledge.store.tracks import Memory
from knowledge.times import Span
from managed.sources.base import Capabilities


class Purse(NamedTuple):
    """The tightest limit on a track, in reads. With no limit, `left` and `until` are infinite."""

    left: float
    until: float  # when it is renewed, or the topic ends
    spent: Mapping[str, int]  # by this track in the same period, for each purpose
    rivals: tuple[tuple[float, float], ...] = ()  # the demands of tracks that share the limit


@dataclass(frozen=True)
class Observation:
    now: float
    policy: Policy
    can: Capabilities
    accepts: Callable[[Query], bool]
    reach: Span  # what can be searched now
    end: float | None  # of the topic, or of a finite source
    settled: bool  # the last cycle found nothing to ask for
    corpus: Corpus
    clauses: Mapping[str, ClauseRecord]
    purse: Purse
    memory: Memory
    labels: Mapping[int, Label]  # by post number
    orders: tuple[Order, ...]  # not yet carried out
    pinned: tuple[str, ...]
    banned: frozenset[str]
    paused: bool
    elsewhere: Mapping[str, ClauseRecord]  # the topic's clauses on its other sources
    other_topics: Mapping[str, float]  # the share of this topic's posts that each also delivers
    keywords: tuple[tuple[str, float], ...] = ()  # from discovery, with their shares of the voices

    @property
    def ended(self) -> bool:
        """Whether no newer posts will come."""
        return self.end is not None and self.reach.end >= self.end // 1

    @property
    def page(self) -> int:
        """The fewest posts that are worth a request."""
        return min(max(self.can.page_sizes[0], 10), self.can.page_sizes[1])

    @property
    def countable(self) -> Span:
        """The newest part of the reach that one count can cover."""
        return Span(max(self.reach.start, self.reach.end - self.can.count_span), self.reach.end)

    @cached_property
    def active(self) -> list[ClauseRecord]:
        return [record for record in self.clauses.values() if record.is_active]

    @cached_property
    def seeds(self) -> list[ClauseRecord]:
        return [record for record in self.active if record.origin == SEED]

    def query(self, *clauses: Clause, without: tuple[str, ...] = ()) -> Query:
        """The clauses under the policy's filters."""
        reposts = self.can.reads_reposts(self.policy.reposts)
        return Query(clauses, without, self.policy.languages, reposts)

    def bans(self, clause: Clause) -> bool:
        return is_banned(clause, self.banned)

    def can_keep(self, clause: Clause) -> bool:
        """Whether the source can run the clause, and the store can give it back unchanged."""
        terms = (*clause.terms, *clause.without)
        fits = len(clause.key.encode()) <= LONGEST_KEY
        return fits and all(map(can_be_typed, terms)) and self.accepts(self.query(clause))

    def allows(self, clause: Clause) -> bool:
        """Whether the loop may add the clause of its own accord."""
        return (
            not self.bans(clause)
            and clause.key not in (*self.memory.barred, *self.memory.refused)
            and self.can_keep(clause)
        )
