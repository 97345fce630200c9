"""The real loop on a real store, over a simulated stream that keeps its own bill."""

from functools import cache

from sqlalchemy import select

import daemon
from console.exports import Selection, records
from knowledge.policies.policy import Policy
from knowledge.store import ledger, schema
from knowledge.store.database import Database
from knowledge.times import DAY
from managed.clock import VirtualClock
from managed.sources import simulated
from managed.sources.replay import ReplaySource


@cache
def small_simulation():
    return simulated.simulate(topic_posts=800, other_posts=9_000)


class MeteredSource(ReplaySource):
    """Bills as the yardstick's README says, with no help from the ledger."""

    def __init__(self, posts, clock, like=None):
        super().__init__(posts, clock, like)
        self.paid, self.counts, self.queries, self.clock = set(), 0, [], clock

    def search(self, query, window, size, token=None):
        page = super().search(query, window, size, token)
        self.paid |= {(post.id, self.clock() // DAY) for post in page.posts}
        self.queries.append(query)
        return page

    def count(self, query, window):
        self.counts += 1
        return super().count(query, window)

    @property
    def billed(self):
        return len(self.paid) + self.counts


class Run:
    def __init__(self, folder, posts, *, reads=2_500, per="total", like=None, now=None, **policy):
        budget = {"reads": reads, "per": per} if reads else None
        settings = {"topic": "flood", "seeds": [simulated.SEED], "budget": budget, **policy}
        self.policy = Policy.model_validate(settings)
        self.clock = VirtualClock(now or simulated.START)
        self.source = MeteredSource(posts, self.clock, like)
        self.database = Database(folder, durable=False)
        self.restart()

    def restart(self):
        self.loop = daemon.wire(self.policy, self.source, self.database, self.clock)
        return self

    def until(self, moment):
        """Run up to the last rest before `moment`."""
        for number, outcome in enumerate(daemon.run_to_end(self.loop, self.clock)):
            assert number < 500, "the loop does not come to rest"
            self.outcome = outcome
            if outcome.wait and self.clock.now + outcome.wait > moment:
                break
        return self

    def finish(self):
        return self.until(float("inf"))

    def rows(self, table, **where):
        with self.database.read() as connection:
            return connection.execute(select(table).filter_by(**where)).all()

    def journal(self, event):
        return self.rows(schema.journal, event=event)

    def write(self, table, **row):
        with self.database.write() as connection:
            connection.execute(table.insert(), {"topic": self.policy.topic, "at": 0, **row})

    def posts(self, verdict="delivered"):
        with self.database.read() as connection:
            return list(records(connection, Selection(self.policy.topic, verdict)))

    def ids(self, verdict="delivered"):
        return {post["id"] for post in self.posts(verdict)}

    def quality(self, on_topic):
        """True precision and recall."""
        hits = len(self.ids() & on_topic)
        return hits / max(len(self.ids()), 1), hits / len(on_topic)

    @property
    def query(self):
        return {row.key for row in self.rows(schema.clauses, state="active")}

    @property
    def reads(self):
        with self.database.read() as connection:
            return ledger.spent_by_topic(connection, self.policy.topic).reads
