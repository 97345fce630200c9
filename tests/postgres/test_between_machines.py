"""What one daemon has bought or learned serves the others."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import daemon
from console.store_commands import copy_store
from knowledge.query import Clause, Query
from knowledge.store.database import Database
from knowledge.store.location import Location, Server
from knowledge.store.share import LeasedShare
from knowledge.times import DAY, HOUR, Span
from managed.sources.base import Capabilities
from managed.sources.sharing import open_on
from tests.doubles import DOUBLES
from tests.doubles.kafka import KafkaDouble
from tests.service.scene import held, ids_of, policy, rows, steady
from tests.sources.stage import FLOOD, NOW, Clock, ids_in, pages, post
from tests.tracking.rig import Run, small_simulation


class Unshared(dict):
    """As between processes, whose threads' locks are nothing to each other."""

    def setdefault(self, _, lock):
        return lock


def test_a_clause_that_two_daemons_want_is_bought_once(stack, connect, tmp_path, monkeypatch):
    monkeypatch.setattr("autonomic.fetching._buying", Unshared())
    clock, both = Clock(), threading.Barrier(2)
    double = stack.enter_context(DOUBLES["x"](steady(NOW - DAY, NOW - HOUR, HOUR), clock))
    answer = double.answer
    double.answer = lambda request: time.sleep(0.5) or answer(request)
    sources = {"x": double.settings(tmp_path)}

    def track(topic, database):
        rules = policy(topic, sources=sources)
        with (
            closing(LeasedShare(database)) as share,
            closing(open_on(database, "x", rules.sources.x, clock)) as source,
        ):
            share.want([topic])
            loop = daemon.wire(rules, source, database.under(share.kept[topic]), clock)
            both.wait(60)
            while loop.cycle().wait == 0:
                pass

    databases = [connect("a"), connect("b")]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(track, "ab", databases))
    assert held(databases[0], "a") == held(databases[0], "b") == ids_of(double)
    assert rows(databases[0], "SELECT sum(reads + repeat_reads) FROM spend") == [(23,)]


def test_any_machine_can_look_up_mastodons_posts(stack, connect, url, tmp_path):
    posts = steady(NOW - 4 * HOUR, NOW - HOUR, HOUR)
    double = stack.enter_context(DOUBLES["mastodon-tags"](posts, Clock()))
    settings = policy(sources={"mastodon": double.settings(tmp_path)}).sources.mastodon

    def read(database, *span):
        with closing(open_on(database, "mastodon", settings, Clock())) as source:
            source.search(Query((Clause(("#flood",)),)), Span(*span), 40)

    read(Database(tmp_path / "old"), NOW - DAY, NOW - 3.5 * HOUR)
    copy_store(str(tmp_path / "old"), url)
    read(connect("first"), NOW - 2.5 * HOUR, NOW)
    double.delete(posts[0]), double.delete(posts[2])
    with closing(open_on(connect("second"), "mastodon", settings, Clock())) as source:
        gone = source.lookup(sorted(ids_of(double))).gone
    assert set(gone) == {double.id_of(posts[0]), double.id_of(posts[2])}


def test_a_late_message_in_kafka_is_read_by_the_next_machine(stack, connect, tmp_path):
    clock, double = Clock(), stack.enter_context(KafkaDouble([post(0, NOW - 50)]))
    settings = policy(sources={"kafka": double.settings(tmp_path)}).sources.kafka

    def read(machine, *span):
        with closing(open_on(connect(machine), "kafka", settings, clock)) as source:
            return ids_in(pages(source, FLOOD, Span(*span)))

    assert read("first", NOW - 100, NOW - 10) == ["0"]
    double.add([post(4, NOW - 40)])
    clock.sleep(120)
    assert read("second", NOW - 10, NOW + 110) == ["4"]


def test_a_firehose_adopts_no_clause_too_long_for_an_index(url, tmp_path):
    tag = " #" + random.Random(1).randbytes(4_000).hex()
    stream = [
        replace(post, text=post.text + tag) if number % 2 and "#" in post.text else post
        for number, post in enumerate(small_simulation().posts)
    ]
    store = Location(tmp_path, Server(url))
    run = Run(store, stream, like=Capabilities(query_length=100_000))
    assert run.finish().outcome.health == "ended"
