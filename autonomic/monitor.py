"""Monitor: from what the sources returned, and what the store holds, to an observation."""

import math
from collections.abc import Sequence

from sqlalchemy import Connection

from autonomic.observation import Observation, Purse
from autonomic.track import Track
from knowledge.language.corpus import LENT, CorpusBuilder
from knowledge.query import Clause
from knowledge.records import Post
from knowledge.store import orders, stories, surroundings, watches
from knowledge.store.posts import Catch
from knowledge.times import DAY, HOUR, MINUTE, Span

WORKING_SET = 20_000  # older posts keep their last verdict, so that a cycle's cost is bounded
FIRST_LOOK_BACK = 7 * DAY  # for a topic with no start, on a source that remembers more
LENDING_EVERY = 6 * HOUR
# Loading trains the classifiers again, and a firehose reports deletions all the time.
DROPPING_EVERY = 10 * MINUTE


class Monitor:
    def __init__(self, track: Track) -> None:
        self._track = track
        self._builder: CorpusBuilder | None = None
        self._held: set[int] = set()
        self._loaded_at = 0.0
        self._lent = 0
        self._checked_at = math.inf

    def observe(self, *, settled: bool) -> Observation:
        track, now = self._track, self._track.clock()
        policy, can = track.policy, track.source.capabilities
        ends = [can.end, policy.end and policy.end.timestamp()]
        end = min((end for end in ends if end), default=None)
        start = (
            policy.start.timestamp() if policy.start else track.memory.began_at - FIRST_LOOK_BACK
        )
        # A live request takes a while, and must still be inside the look-back when it arrives.
        forgotten = now - can.look_back + (0 if can.end else min(5 * MINUTE, can.look_back / 10))
        latest = math.floor(min(now - can.delay, end or math.inf))
        reach = Span(min(math.ceil(max(start, forgotten)), latest), latest)
        with track.database.read() as connection:
            elsewhere = surroundings.clauses_elsewhere(connection, *track.name)
            builder = self._working_set(connection, now, bool(elsewhere))
            standing = orders.standing(
                connection, policy, track.source.name, track.memory.last_order
            )
            track.horizon = min(builder.corpus.since, track.memory.accounted_until)
            return Observation(
                now=now,
                policy=policy,
                can=can,
                accepts=track.source.accepts,
                reach=reach,
                end=end,
                settled=settled,
                corpus=builder.corpus,
                clauses={  # an order, such as a rollback, may name any of them
                    key: record
                    for key, record in track.clauses.items()
                    if standing.pending or not track.is_spent(record)
                },
                purse=self._purse(connection, now, end),
                memory=track.memory,
                labels=orders.labels(connection, policy.topic),
                orders=standing.pending,
                pinned=standing.pinned,
                banned=standing.banned,
                paused=standing.paused,
                elsewhere=elsewhere,
                other_topics=surroundings.overlaps(connection, policy.topic) if settled else {},
                keywords=tuple(
                    stories.keywords(connection, policy.topic) if policy.discovery else ()
                ),
            )

    def _working_set(self, connection: Connection, now: float, has_peers: bool) -> CorpusBuilder:
        track, builder = self._track, self._builder
        if track.policy.watch:  # a chore brings the posts of watched accounts
            track.arrivals += watches.unjudged(connection, *track.name)
        # What the topic's other sources found is lent early and often, then seldom.
        wait = LENDING_EVERY if self._lent >= surroundings.MOST_LENT else 10 * MINUTE
        is_stale = has_peers and now - self._loaded_at > wait
        is_stale |= not builder or len(self._held) > WORKING_SET
        is_due = is_stale or now - self._loaded_at >= DROPPING_EVERY
        erased = self._newly_erased(connection, now) if is_due else set()
        arrivals = [catch for catch in track.arrivals if catch.number not in erased]
        if builder and not is_stale and self._held.isdisjoint(erased):
            self._take(builder, arrivals)
        else:
            catches, since = surroundings.working_set(connection, *track.name, WORKING_SET * 3 // 4)
            lent = [*track.policy.examples, *surroundings.texts_elsewhere(connection, *track.name)]
            builder = CorpusBuilder(since, builder.corpus.generation + 1 if builder else 0)
            builder.add([(LENT, Post("", "", 0, "", text), ()) for text in lent])
            self._builder, self._held, self._loaded_at, self._lent = builder, set(), now, len(lent)
            self._take(builder, [*catches, *arrivals])
        track.arrivals.clear()
        return builder

    def _newly_erased(self, connection: Connection, now: float) -> set[int]:
        """An erasure is dated when it starts, and may be committed much later."""
        since, self._checked_at = min(self._checked_at, now) - HOUR, now
        return set(surroundings.erased(connection, since))

    def _take(self, builder: CorpusBuilder, catches: Sequence[Catch]) -> None:
        new = {c.number: c for c in reversed(catches) if c.number not in self._held}
        self._held.update(new)
        terms = {key: Clause.parse(key).terms for c in new.values() for key in c.clauses[:1]}
        builder.add(
            [(n, c.post, terms[c.clauses[0]] if c.clauses else ()) for n, c in sorted(new.items())]
        )

    def _purse(self, connection: Connection, now: float, end: float | None) -> Purse:
        account, price = self._track.account, self._track.source.capabilities.read_price
        purses = []
        for limit, left in account.left(connection, now):
            if limit.unit == "dollars" and not price:
                continue
            period = limit.period(now)
            spent = surroundings.reads_by_purpose(connection, *self._track.name, period.start)
            rivals = surroundings.demands(connection, account, on_cap=limit is not account.budget)
            reads = math.floor(max(left, 0) / (price if limit.unit == "dollars" else 1) + 1e-6)
            until = min(period.end, end or math.inf)
            purses.append(Purse(reads, until, spent, rivals))
        if not purses:
            return Purse(math.inf, end or math.inf, {})
        # Pace by the limit that allows the slowest spending, within what the others have left.
        slowest = min(
            purses, key=lambda purse: purse.left / min(max(purse.until - now, 1), 365 * DAY)
        )
        return slowest._replace(left=min(purse.left for purse in purses))
