"""`topictrack run` in a process of its own, reading from one cluster and publishing to another."""

import json
import subprocess
import sys
import time
from contextlib import closing

from autonomic.service.roster import Roster
from autonomic.service.schedule import Schedule
from console.data_commands import purge_posts
from knowledge.store import tracks
from tests.doubles.kafka import KafkaDouble, as_message
from tests.service.scene import eventually, held, policy, rows, steady
from tests.service.test_daemon import COMMAND, Daemon
from tests.sources.stage import post


def hurried(ahead):
    """The command, with short waits between tries, and its clock set ahead by some seconds."""
    script = f"""
import functools, time
import autonomic.loop, autonomic.chores.publishing, console.main, daemon
autonomic.loop.FIRST_BACK_OFF = autonomic.chores.publishing.EVERY = 0.1
daemon.serve = functools.partial(daemon.serve, clock=lambda: time.time() + {ahead})
console.main.main()
"""
    return sys.executable, "-c", script


def write_policy(folder, firehose, **rules):
    sources = {"kafka": firehose.settings(folder)}
    file = folder / "flood.yaml"
    rules = {"seeds": ["#flood"], "strategy": "seed-only", "sources": sources, **rules}
    file.write_text(json.dumps({**rules, "discovery": False}))
    return file


def test_an_outage_and_a_kill_lose_nothing(stack, tmp_path, database, cluster, pager):
    now = time.time()
    firehose = stack.enter_context(KafkaDouble(steady(now - 900, now - 60, 20)))
    file = write_policy(tmp_path, firehose, kafka={"brokers": cluster.brokers, "timeout": 0.5})
    cluster.stop()
    first = stack.enter_context(Daemon(file, store=database.folder, program=hurried(0)))
    eventually(lambda: len(rows(database, "SELECT post FROM outbox")) == len(firehose.posts))
    eventually(lambda: pager.titles == ["flood: kafka fails"])
    eventually(lambda: "kafka fails" in str(rows(database, "SELECT value FROM service_state")))
    first.kill()
    first.finish()

    late = post(1_000, now - 500)  # stamped within time that was read before the kill
    firehose.add([late, post(1_001, time.time() - 20)])
    cluster.start()
    second = stack.enter_context(Daemon(file, store=database.folder, program=hurried(120)))
    wanted = {one.id for one in firehose.posts}
    eventually(lambda: held(database) == wanted)
    eventually(
        lambda: len(rows(database, "SELECT 1 FROM published WHERE score > 0")) == len(wanted)
    )
    eventually(lambda: len(pager.titles) > 1)
    assert second.stop() == 0
    assert {one.value["id"] for one in cluster.heard("topictrack.posts")} == wanted
    assert [one.value["clauses"] for one in cluster.heard("topictrack.queries")] == [["#flood"]]
    assert pager.titles == ["flood: kafka fails", "recovered: flood: kafka fails"]


def test_one_daemon_reads_two_feeds_whose_ids_are_the_same(stack, tmp_path, database):
    firehose, at, policies = stack.enter_context(KafkaDouble()), time.time() - 60, []
    for name in ("north", "south"):
        firehose.publish(name, [(0, at, as_message(post(1, at, f"#flood {name}")))])
        sources = {"kafka": firehose.settings(tmp_path, topic=name)}
        policies.append(policy(name, sources=sources))
    stack.enter_context(closing(Roster(database, Schedule(), time.time))).apply(policies)
    texts = "SELECT topic, text FROM verdicts JOIN posts ON post = number ORDER BY topic"
    eventually(lambda: len(rows(database, texts)) == 2)
    assert rows(database, texts) == [("north", "#flood north"), ("south", "#flood south")]


def test_check_verifies_the_source_and_previews_its_rate(stack, tmp_path):
    now = time.time()
    firehose = stack.enter_context(KafkaDouble(steady(now - 3_600, now, 10)))
    command = [COMMAND, "check", write_policy(tmp_path, firehose), "--store", tmp_path / "store"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=90, check=False)
    assert done.returncode == 0, done.stderr
    assert "kafka:firehose: the source answers" in done.stdout
    assert "flood on kafka: about 8," in done.stdout


def test_purge_passes_over_a_source_that_has_no_look_ups(stack, tmp_path, database, capsys):
    file = write_policy(tmp_path, stack.enter_context(KafkaDouble()))
    with database.write() as connection:
        tracks.begin(connection, policy(), "kafka", "x", "kafka", 0)
    purge_posts([file], database.folder)
    assert capsys.readouterr().out == "flood: kafka cannot be asked about deleted posts\n"
