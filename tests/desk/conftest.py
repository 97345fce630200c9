import os
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from typer.testing import CliRunner

from console.main import app
from knowledge.policies.policy import Policy
from knowledge.query import Clause
from knowledge.records import Cost, Entry, Post, Verdict
from knowledge.store import clauses, journal, posts, schema, tracks
from knowledge.store.clauses import ClauseRecord
from knowledge.store.database import Database
from knowledge.store.ledger import Account
from knowledge.store.share import LeasedShare
from knowledge.times import DAY, HOUR, Span
from managed.lock import only_one

MARKUP = '<img src=x onerror="document.title=1"> [bold]red[/bold] \x1b[31m\x9b \u202eevil\r\nline'
# id, text, the clause that fetched it, score
POSTS = [
    ("101", "#flood the river is over the bridge", "#flood", 0.99),
    ("102", f"#flood {MARKUP}", "#flood", 0.9),
    ("103", "Sandbags wanted in São Paulo", "sandbags", 0.8),
    ("104", "RT @alice: sandbags are no use in golf", "sandbags", 0.49),
    ("105", "sandbags are no use in golf", "sandbags", 0.48),
    ("106", "the levee is holding", "levee", 0.7),
    ("107", "a ferry timetable", "ferry", 0.05),
    ("108", "#flood win a phone", "#flood", 0.95),
]


@pytest.fixture
def database(tmp_path):
    """A topic that has run for two days: five posts delivered, two rejected, one quarantined."""
    now = time.time()
    began = now - 2 * DAY
    settings = {"topic": "flood", "seeds": ["#flood"], "budget": {"reads": 1000}}
    policy = Policy.model_validate({**settings, "new_terms": "suggest", "banned": ["giveaway"]})
    track = ("flood", "bluesky")
    with closing(Database(tmp_path / "store", durable=False)) as database:
        with database.write() as connection:
            tracks.begin(connection, policy, "bluesky", "bluesky", "key", began)
            nodes = [
                {"id": value, "voices": 5, "promise": 3, "specificity": 1}
                for value in ("#flood", "levee", "from:<b>alice</b>")
            ]
            graph = {
                "nodes": nodes,
                "edges": [{"source": "#flood", "target": "levee", "weight": 2}],
            }
            tracks.update(connection, *track, cycled_at=now, due_at=now + 60, graph=graph)
            for hour, (id_, text, clause, score) in enumerate(POSTS):
                post = Post("bluesky", id_, began + hour * HOUR, "did:plc:alice", text, "alice")
                number = posts.save(connection, [post]).numbers[id_]
                catch = posts.Catch(number, post, [clause], "#flood" in text)
                posts.hold(connection, *track, began, [catch])
                quarantine = "many accounts posted it at once" if id_ == "108" else None
                weight = 2.5 if id_ == "103" else 1
                verdict = Verdict(number, score, score >= 0.49, quarantine, weight)
                posts.judge(connection, "flood", [verdict])
            _add_query(connection, track, began)
            Account(*track, "key").reserve(connection, now, "poll", Cost(200, 1.0))
            tracks.add_gap(
                connection, *track, Span(began + 9 * HOUR, began + 11 * HOUR), "an outage"
            )
            figures = {"precision": [0.9, 0.8, 0.95], "recall": [0.6, 0.4, 0.75], "delivered": 5}
            where = {"topic": "flood", "source": "bluesky", "at": now, "note": "thin evidence"}
            connection.execute(schema.quality.insert(), where | figures)
        yield database


def _add_query(connection, track, began):
    known = [
        ("#flood", "seed", "active"),
        ("sandbags", "graph", "active"),
        ('"from:Alice Smith"', "graph", "active"),
        ("ferry", "graph", "retired"),
        ("levee", "graph", "suggested"),
        ("this", "traffic", "candidate"),
    ]
    records = [ClauseRecord(Clause.parse(c), origin, began, state) for c, origin, state in known]
    clauses.save(connection, *track, records)
    history = [
        (["#flood"], Entry("adopted", "it is a seed", "#flood")),
        (["#flood", "ferry", "sandbags"], Entry("adopted", "its posts look right", "sandbags")),
        (
            ["#flood", "sandbags", '"from:Alice Smith"'],
            Entry("retired", "its voices say @bob and from:Alice Smith instead", "ferry"),
        ),
    ]
    for hour, (query, entry) in enumerate(history):
        clauses.add_version(connection, *track, began + hour * HOUR, query, entry.reason)
        journal.record(connection, *track, began + hour * HOUR, [entry])
    later = [
        Entry("probed", "it may add posts", "levee"),
        Entry("suggested", "it adds about 40", "levee"),
        Entry("rival story", "it could be a topic of its own", "#golf"),
    ]
    journal.record(connection, *track, began + DAY, later)


@pytest.fixture
def tracker(database):
    """A context in which the store takes a tracker to be running."""

    @contextmanager
    def tracker():
        if not database.is_shared:
            with only_one(database.folder):
                yield
            return
        with closing(LeasedShare(database)) as share:
            share.want(["flood"])
            yield

    return tracker


@pytest.fixture
def run(database):
    """Run a command on the store, for its output. A refusal is raised."""

    def run(*arguments, typed=None, code=0):
        command = [*map(str, arguments), "--store", str(database.folder)]
        result = CliRunner().invoke(app, command, input=typed, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.stdout

    return run


@pytest.fixture
def spawn(database):
    """A command on the store as a real process, ended on leaving."""

    @contextmanager
    def spawn(*arguments, **variables):
        command = [Path(sys.executable).with_name("topictrack"), *arguments]
        environment = os.environ | variables | {"TOPICTRACK_STORE": str(database.folder)}
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as child:
            try:
                yield child
            finally:
                child.terminate()

    return spawn
