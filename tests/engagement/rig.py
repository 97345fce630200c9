"""A topic that watches a network's double."""

from contextlib import closing

from sqlalchemy import text

from autonomic.chores.base import Workplace
from autonomic.chores.watching import Watching
from knowledge.errors import TemporaryError
from knowledge.policies.policy import Policy
from knowledge.records import Post, Verdict
from knowledge.store import posts, tracks
from knowledge.times import HOUR, Span
from managed.sources.registry import open_source
from tests.doubles import DOUBLES
from tests.sources.stage import FLOOD, NOW, pages


def post(number, at=NOW - 60, author="alice", words="#flood river"):
    return Post("test", str(number), at, f"{author}1", f"{words} n{number}", author)


class Rig:
    def __init__(self, stack, database, clock, kind, world, **options):
        self.database, self.clock = database, clock
        self.double = double = stack.enter_context(DOUBLES[kind](world, clock, **options))
        self.sources = {double.name: double.settings(database.folder)}
        self.ask({})
        source = open_source(double.name, self.policy.sources, database.folder, clock)
        self.source = stack.enter_context(closing(source))

    def ask(self, watch, **rules):
        """Put a policy in force, as a restart would."""
        given = {"topic": "flood", "seeds": ["#flood"], "sources": self.sources, "watch": watch}
        self.policy = Policy.model_validate(given | rules)
        name = self.double.name
        with self.database.write() as connection:
            tracks.begin(connection, self.policy, name, name, name, self.clock())
        return self

    def fading(self, sizes):
        """Each post's reactions, by its number, come ever more slowly, and end after six hours."""

        def reactions(post):
            share = min((self.clock() - post.created_at) / (6 * HOUR), 1) ** 0.4
            size = sizes.get(int(post.id), 0) * share
            return int(0.1 * size), int(0.3 * size), int(0.6 * size)

        self.double.reactions = reactions

    def deliver(self):
        """Give the topic what matches, as its loop would have."""
        window = Span(NOW - 20 * HOUR, self.clock() // 1)
        found = [
            p for page in pages(self.source, FLOOD, window, 40, self.clock) for p in page.posts
        ]
        with self.database.write() as connection:
            numbers = posts.save(connection, found).numbers
            catches = [posts.Catch(numbers[one.id], one, ["#flood"], True) for one in found]
            posts.hold(connection, "flood", self.source.name, self.clock(), catches)
            posts.judge(connection, "flood", [Verdict(one.number, 1, True) for one in catches])

    def run(self, seconds=0):
        """A new chore each time, so nothing rests on what it keeps in memory."""
        end = self.clock() + seconds
        place = Workplace(self.policy, self.database, {self.source.name: self.source}, self.clock)
        while True:
            try:
                wait = Watching(place).run(None)
            except TemporaryError as fault:
                wait = fault.retry_after or 5
            if wait is None or self.clock() + wait > end:
                self.clock.now = max(end, self.clock())
                return wait
            self.clock.sleep(wait)

    def rows(self, query):
        with self.database.read() as connection:
            return [tuple(row) for row in connection.execute(text(query))]

    def column(self, query):
        return [value for (value,) in self.rows(query)]

    @property
    def held(self):
        return set(self.column("SELECT id FROM verdicts JOIN posts ON number = post"))

    def ids(self, some):
        return {self.double.id_of(one) for one in some}
