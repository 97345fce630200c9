import json
import random
import re
from collections import Counter
from contextlib import closing

import pytest
from sqlalchemy import select

import daemon
from console.desk import labelling, posts, steering, terms, topics
from knowledge.errors import InputError
from knowledge.policies.policy import Policy
from knowledge.store import orders, schema
from knowledge.store.database import Database
from managed.clock import VirtualClock
from managed.sources import simulated
from managed.sources.replay import ReplaySource


def stored(database, *columns):
    with database.read() as connection:
        return [tuple(row) for row in connection.execute(select(*columns))]


def test_each_intervention_is_ordered_and_journalled(tracker, run, database):
    assert "none is running" in run("pin", "Bridge  -Toll")
    with tracker():
        assert "retires sandbags. This applies at the tracker's next" in run("ban", "#Sandbags")
    for command in (["unpin", "bridge"], ["unban", "GIVEAWAY"], ["rollback", "1"], ["pause"]):
        run(*command)
    assert stored(database, schema.topics.c.paused) == [(True,)]
    run("resume")
    run("suggest", "--accept", "levee")
    assert stored(database, *schema.orders.c["kind", "subject"]) == [
        *[("pin", "bridge -toll"), ("ban", "#sandbags"), ("unpin", "bridge")],
        *[("unban", "giveaway"), ("rollback", "1"), ("accept", "levee")],
    ]
    assert [json.loads(line)["event"] for line in run("log", "--json", "-n", 8).splitlines()] == [
        *["pinned", "banned", "unpinned", "unbanned"],
        *["rollback ordered", "paused", "resumed", "accepted"],
    ]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["ban", "#FLOOD"], "is a seed"),
        (["ban", "bridge"], "unpin it first"),
        (["ban", "giveaway"], "banned already"),
        (["ban", "#a, #b"], "several terms"),
        (["ban", "?!"], "nothing to search for"),
        (["pin", "#flood"], "is a seed"),
        (["pin", "bridge"], "pinned already"),
        (["pin", "giveaway phone"], "unban it first"),
        (["pin", "rain OR hail"], "not one clause"),
        (["pin", '"rain'], "not closed"),
        (["pin", "rain -rain"], "both have and lack"),
        (["pin", ""], "give a hashtag"),
        (["pin", "a" * 501], "at most 500"),
        (["unpin", "sandbags"], "not pinned; the pins are: bridge"),
        (["unban", "sandbags"], "not banned; the bans are: giveaway"),
        (["rollback", "9"], "no version '9'"),
        (["rollback", "3"], "already"),
        (["resume"], "not paused"),
        (["suggest", "--reject", "sandbags"], "the suggestions are: levee"),
        (["suggest", "--accept", "levee", "--reject", "levee"], "not waiting"),
    ],
)
def test_what_makes_no_sense_is_refused_and_changes_nothing(run, database, command, cause):
    run("pin", "bridge")
    with pytest.raises(InputError, match=cause):
        run(*command)
    assert stored(database, schema.orders.c.subject) == [("bridge",)]


def test_a_rollback_can_be_undone_before_the_loop_has_seen_it(run):
    assert "To undo it, roll back to version 3" in run("rollback", "1")
    assert "back to version 3;" in run("rollback", "3")


def test_a_suggestion_has_examples_and_is_listed_until_answered(run):
    [one] = json.loads(run("suggest", "--json"))
    assert (one["reason"], one["examples"][0]["id"]) == ("it adds about 40", "106")
    run("suggest", "--reject", "Levee")
    assert "No term is waiting" in run("suggest")


def test_the_real_loop_obeys(tmp_path):
    policy = Policy(topic="demo", seeds=(simulated.SEED,), new_terms="suggest")
    clock = VirtualClock(simulated.START)
    with closing(Database(tmp_path, durable=False)) as database:
        loop = daemon.wire(policy, ReplaySource(simulated.simulate().posts, clock), database, clock)

        def query_after(kind, subject=""):
            with database.write() as connection:
                topic = topics.find(connection, None)
                steering.steer(connection, topic, kind, subject, clock.now)
            loop.cycle()
            with database.read() as connection:
                return set(terms.versions(connection, "demo")[-1].clauses) - {simulated.SEED}

        for _ in daemon.run_to_end(loop, clock):
            with database.read() as connection:
                if waiting := steering.unanswered(connection, topics.find(connection, None)):
                    break
        suggested = waiting[0].key
        assert query_after("accept", suggested) == {suggested}
        assert query_after("pin", "ferry -toll") == {suggested, "ferry -toll"}
        assert query_after("rollback", "1") == {"ferry -toll"}
        query_after("unpin", "ferry")
        assert query_after("ban", "ferry") == set()
        query_after("pause")
        assert loop.cycle().health == "paused"


def test_a_random_label_hides_the_score_and_overrules_at_once(run, database):
    text = run("label", "-n", 9, typed="what\n" + "N\n" * 9)
    assert "No delivered post is left" in text and "Random labels: 5, on the topic: 0." in text
    assert not re.search(r"0\.\d\d|\x1b", text.partition("Random labels")[0])
    assert set(stored(database, *schema.labels.c["relevant", "random"])) == {(False, True)}
    assert json.loads(run("status", "--json", code=3))["topics"][0]["posts"]["delivered"] == 0


def test_teaching_asks_about_the_least_certain_distinct_texts(run, database):
    text = run("label", "--teach", typed="y\nb\nn\ns\ny\nq\n")
    asked = re.findall(r"^  (.*)", text, re.MULTILINE)
    golf, levee, sao_paulo = (
        "RT @alice: sandbags are no use in golf",
        "the levee",
        "Sandbags wanted",
    )
    assert len(asked) == 6
    assert all(map(str.startswith, asked, [golf, levee, golf, levee, sao_paulo]))
    with database.read() as connection:
        assert orders.labels(connection, "flood") == {4: (False, False), 3: (True, False)}


def test_a_label_clears_quarantine_and_keeps_its_use(database):
    with database.write() as connection:
        labelling.label(connection, "flood", 8, True, "chosen", 0)
        labelling.label(connection, "flood", 1, True, "random", 0)
        labelling.label(connection, "flood", 1, False, "chosen", 0)
        cleared, changed = (posts.by_number(connection, "flood", number) for number in (8, 1))
    assert (cleared.verdict, cleared.score, cleared.quarantine) == ("delivered", 1, None)
    assert (changed.verdict, changed.score, changed.label) == ("rejected", 0, "random")


def test_draws_are_uniform_however_the_posts_crowd_in_time(database):
    crowd = schema.verdicts.update().where(schema.verdicts.c.post <= 5)
    with database.write() as connection:
        connection.execute(crowd.values(created_at=7_200))
        dice = random.Random(1)
        draws = (
            labelling.next_post(connection, "flood", "random", set(), dice) for _ in range(500)
        )
        drawn = Counter(post.id for post in draws)
    assert drawn.keys() == {"101", "102", "103", "104", "106"}
    assert all(70 < count < 130 for count in drawn.values())
