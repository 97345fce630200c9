"""The one interface through which the loop sees any network.

A source declares what it can do, and Plan works from that declaration, never from its name. Each
call is one request: retries, budgets and cursors belong to the loop, so that a source can never
spend what was not reserved. Failures are the `SourceError`s of `knowledge.errors`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from knowledge.budget import Limit
from knowledge.query import Query, kind_of
from knowledge.records import Post
from knowledge.times import DAY, HOUR, MINUTE, Span

ALL_KINDS = frozenset({"word", "hashtag", "handle", "phrase", "author", "domain"})


@dataclass(frozen=True, slots=True)
class Capabilities:
    kinds: frozenset[str] = ALL_KINDS  # the kinds of term that it can search
    max_clauses: int = 1_000  # 1 where there is no OR
    max_terms: int = 1_000  # in a clause; 1 where there is no AND
    max_negations: int = 1_000  # 0 where there is no NOT
    grouping: bool = True  # whether a clause of several terms can stand beside others in an OR
    query_length: int = 512
    counts: bool = True
    lookup_size: int = 0  # ids in one look-up; 0 where there is none
    look_back: float = 7 * DAY
    delay: float = 0  # how long a new post takes to become searchable
    page_sizes: tuple[int, int] = (10, 100)  # the smallest and the largest
    read_price: float = 0  # the most, in dollars, that one post returned can cost
    count_price: float = 0
    repeats_free: bool = False  # whether a post is billed only once in a UTC day
    poll_waits: tuple[float, float] = (MINUTE, HOUR)  # the shortest and the longest
    end: float | None = None  # when a finite source runs out
    count_span: float = math.inf  # the longest window that one count can cover

    def reads_reposts(self, chosen: bool | None) -> bool:
        """As the policy has chosen, or else only where reads are free."""
        return self.read_price == 0 if chosen is None else chosen


@dataclass(frozen=True, slots=True)
class Page:
    posts: tuple[Post, ...]
    # The part of the window in which this page and those before it returned every match. It is
    # the whole window on the last page, and may be empty before that.
    covered: Span
    next_token: str | None = None  # None on the last page; good only for the same query and window
    # Dollars billed besides one read for each of `posts`, at `post_price` each.
    extra_dollars: float = 0
    post_price: float = 0
    unreadable: tuple[str, ...] = ()  # why each post that could not be parsed was left out
    deleted: tuple[str, ...] = ()  # ids of posts that the source reported deleted


@dataclass(frozen=True, slots=True)
class Lookup:
    posts: tuple[Post, ...]
    gone: tuple[str, ...]  # ids that are deleted or hidden
    dollars: float = 0
    # By post id: comments, reposts and likes so far.
    engagement: Mapping[str, tuple[int, int, int]] = field(default_factory=dict)


class Source(ABC):
    """Safe to call from several threads: every topic on a credential shares one instance."""

    name: str  # as in the policy
    platform: str  # posts are keyed by this and their id
    capabilities: Capabilities
    credential: str = ""  # names the account that pays, without revealing its secret
    cap: Limit | None = None  # on all that the credential spends

    def compile(self, query: Query) -> str:
        """The query in the source's own syntax."""
        return str(query)

    def accepts(self, query: Query) -> bool:
        """Whether the query is within what the source declares."""
        can = self.capabilities
        negated = [*query.without, *(term for clause in query.clauses for term in clause.without)]
        terms = [term for clause in query.clauses for term in clause.terms]
        plain = len(terms) == len(query.clauses) and len(negated) == len(query.without)
        return (
            0 < len(query.clauses) <= can.max_clauses
            and all(len(clause.terms) <= can.max_terms for clause in query.clauses)
            and len(negated) <= can.max_negations
            and (can.grouping or plain or len(query.clauses) == 1)
            and all(kind_of(term) in can.kinds for term in terms + negated)
            and len(self.compile(query)) <= can.query_length
        )

    @abstractmethod
    def search(self, query: Query, window: Span, size: int, token: str | None = None) -> Page:
        """At most `size` matches from the window, whose bounds are whole seconds.

        A live source also serves `from:` alone, with what `find_account` gave, whatever its kinds.
        """

    def count(self, query: Query, window: Span) -> dict[int, int]:
        """Matches by hour since the epoch. Only where `capabilities.counts` says so."""
        raise NotImplementedError

    def lookup(self, ids: Sequence[str]) -> Lookup:
        """The posts as they are now. Only up to `capabilities.lookup_size` of them."""
        raise NotImplementedError

    def find_post(self, name: str) -> str:
        """The id of a post that people know by `name`. It costs nothing."""
        return name

    def find_account(self, name: str) -> str:
        """What follows `from:` for an account that people know by `name`. It costs nothing."""
        return name

    def note_erased(self, ids: Sequence[str]) -> None:  # noqa: B027 (most report a deletion once)
        """The store has taken in these deletions, so no page need report them again."""

    def verify(self) -> None:  # noqa: B027 (a source with no account has nothing to check)
        """Check the credentials and the server's settings, at no cost."""

    def close(self) -> None:  # noqa: B027 (nor anything to release)
        """Release connections."""


def covered_down_to(window: Span, oldest: float) -> Span:
    """What a newest-first page has covered when more follow. Its last second may hold more."""
    return Span(min(max(oldest // 1 + 1, window.start), window.end), window.end)
