"""What holds between the daemons of one store."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
from sqlalchemy.exc import DBAPIError

from autonomic.chores.base import Chore
from autonomic.service import roster as roster_module
from autonomic.service.roster import Roster
from autonomic.service.schedule import Schedule
from knowledge.budget import Limit
from knowledge.errors import BudgetError, LeaseError, TemporaryError
from knowledge.query import Clause, Query
from knowledge.records import Cost
from knowledge.store import ledger, service_state
from knowledge.store.postgres import leases, locks
from knowledge.store.share import LeasedShare
from knowledge.times import DAY, HOUR, Span
from managed.sources.sharing import open_on
from tests.doubles import DOUBLES
from tests.service.scene import Pager, eventually, health, held, ids_of, policy, rows, steady
from tests.sources.stage import Clock

POLICY_OF_QUIET = "SELECT policy FROM topics WHERE topic = 'quiet'"


@pytest.fixture(autouse=True)
def _hurried(monkeypatch):
    monkeypatch.setattr(leases, "ROUND", 0.05)


@pytest.fixture
def double(stack):
    now = time.time()
    return stack.enter_context(DOUBLES["x"](steady(now - DAY, now - HOUR, HOUR), time.time))


@pytest.fixture
def start(stack, connect, double, tmp_path):
    def started(name, topics, settings=None, **rules):
        roster = stack.enter_context(closing(Roster(connect(name), Schedule(), time.time)))
        sources = {"x": double.settings(tmp_path, **settings or {})}
        roster.apply([policy(topic, sources=sources, **rules) for topic in topics])
        return roster

    return started


def settled(rosters, condition):
    eventually(lambda: [roster.look_round() for roster in rosters] and condition())


@pytest.mark.parametrize("seed", range(20))
def test_topics_spread_evenly_and_then_stay(seed):
    dice = random.Random(seed)
    daemons, topics = dice.sample(range(99), dice.randint(1, 6)), range(dice.randrange(40))
    wanters = dict.fromkeys(topics, daemons) | {100: daemons[:1]}
    holders = {topic: dice.choice([*daemons[:2], 999]) for topic in topics if dice.random() < 0.8}
    due = locks.spread(locks.Survey(wanters, holders))
    load = [Counter(due.values())[daemon] for daemon in daemons]
    assert all(due[topic] in wanters[topic] for topic in wanters)
    assert max(load) - min(load) <= 1
    assert locks.spread(locks.Survey(wanters, due)) == due


def test_a_daemon_that_lost_its_lock_neither_spends_nor_writes(
    stack, connect, postgres, monkeypatch
):
    monkeypatch.setattr(leases, "ROUND", DAY)  # so that it has not noticed
    database = connect()
    share = stack.enter_context(closing(LeasedShare(database)))
    share.want(["flood"])
    lease, account = share.kept["flood"], ledger.Account("flood", "x", "x")
    with account.reserving(database.under(lease), 0, "poll", Cost(1, 1)):
        postgres.execute(f"SELECT pg_terminate_backend({lease.pid}, 60000)")
    with pytest.raises(LeaseError), account.reserving(database.under(lease), 0, "poll", Cost(1, 1)):
        pytest.fail("the request was sent")
    share.want(["flood"])
    share.want(["flood"])
    assert share.kept["flood"] is not lease
    with pytest.raises(LeaseError), database.under(lease).write():
        pytest.fail("the old lease came back")
    assert rows(database, "SELECT reads FROM spend") == [(1,)]


def test_a_writer_frozen_within_a_statement_is_cut_off(stack, connect, monkeypatch):
    monkeypatch.setattr(locks, "WRITER_SILENCE", 0.2)
    database = connect()
    stack.enter_context(closing(LeasedShare(database)))
    with pytest.raises(DBAPIError), connect().write() as frozen:
        # It asks for more than the sockets hold, and reads none of it.
        driver = frozen.connection.driver_connection
        driver.pgconn.send_query(b"SELECT repeat('x', 99999) FROM generate_series(1, 9999)")
        with database.write() as connection:
            service_state.keep(connection, "", "written", value=True)
    assert rows(database, "SELECT name FROM service_state") == [("written",)]


def test_a_cap_holds_over_all_writers_and_a_reader_sees_one_moment(connect):
    cap, reader = Limit(100, "reads", "total"), connect()

    def spend(database):
        account = ledger.Account(database.folder.name, "x", "x", cap=cap)
        with suppress(BudgetError):
            while True:
                with database.write() as connection:
                    account.reserve(connection, 0, "poll", Cost(3, 0))

    with reader.read() as view, ThreadPoolExecutor(5) as pool:
        assert ledger.spent_by_credential(view, "x").reads == 0
        list(pool.map(spend, [connect(name) for name in "abcde"]))
        assert ledger.spent_by_credential(view, "x").reads == 0
    assert rows(reader, "SELECT sum(reads) FROM spend") == [(99,)]


@pytest.mark.parametrize(
    "cap", [{"dollars": 0.06}, {"dollars": 0.06, "per": "total"}, {"reads": 12, "per": "total"}]
)
def test_a_cap_that_only_another_daemon_names_holds_even_while_that_is_down(
    cap, start, connect, double
):
    database, frugal = connect(), start("frugal", ["quiet"], {"cap": cap}, seeds=["#quiet"])
    eventually(lambda: health(database, "quiet"))
    frugal.close()
    lavish = start("lavish", ["flood"])
    settled([lavish], lambda: "the cap on x" in lavish.alerts.standing.get("flood", ()))
    assert health(database) == "out of budget"
    assert 0 < double.meter.dollars <= 0.06 + ledger.ROUNDING
    lavish.close()
    raised = start("lavish", ["quiet"], seeds=["#quiet"])
    eventually(lambda: "1000" in str(rows(database, POLICY_OF_QUIET)))
    settled([raised, start("frugal", ["flood"])], lambda: held(database) == ids_of(double))


def test_a_rate_limit_and_a_refusal_hold_for_all(stack, connect, tmp_path):
    clock = Clock()
    double = stack.enter_context(DOUBLES["x"]([], clock))
    double.rate_headers = lambda *_: {}  # so that only the shared count can tell
    settings = policy(sources={"x": double.settings(tmp_path)}).sources.x
    one, other = (
        stack.enter_context(closing(open_on(connect(name), "x", settings, clock))) for name in "ab"
    )
    for _ in range(25):
        one.verify(), other.verify()
    with pytest.raises(TemporaryError, match="rate limit"):
        one.verify()
    assert (double.meter.requests, double.meter.limited) == (50, 0)
    double.script.append("429")
    for source in (one, other):
        with pytest.raises(TemporaryError, match="rate limit"):
            source.search(Query((Clause(("#flood",)),)), Span(clock.now - 99, clock.now - 60), 10)
    assert double.meter.requests == 51


def test_a_chore_moves_with_its_topic_and_never_runs_twice(start, monkeypatch):
    running, overlaps, lock = {}, [], threading.Lock()

    class Endless(Chore):
        name = "endless"
        is_wanted = staticmethod(lambda policy: True)

        def run(self, last_run):
            topic = self.place.policy.topic
            with lock:
                overlaps.extend({topic} & running.keys())
                running[topic] = self.place.database.folder.name
            eventually(self.place.should_stop)
            time.sleep(0.3)
            del running[topic]
            return 0

    monkeypatch.setattr(roster_module, "CHORES", [Endless])
    first = start("first", "abcd")
    eventually(lambda: len(running) == 4)
    second = start("second", "abcd")
    settled([first, second], lambda: Counter(list(running.values())) == {"first": 2, "second": 2})
    first.close()
    settled([second], lambda: list(running.values()) == ["second"] * 4)
    assert not overlaps


def test_a_topic_ends_only_when_its_last_daemon_drops_it(start, connect, double):
    database, away = connect(), start("away", ["other"])
    eventually(lambda: held(database, "other") == ids_of(double))
    away.close()
    both = [start("first", ["flood"]), start("second", ["flood"])]
    settled(both, lambda: held(database) == ids_of(double))
    both[0].apply([])
    settled(both, lambda: "flood" in both[1].alerts.standing)
    assert not rows(database, "SELECT * FROM journal WHERE event = 'ended'")
    both[1].apply([])
    settled(both, lambda: health(database) == "ended")
    assert health(database, "other") != "ended"


def test_a_problem_is_told_once_by_all_daemons_and_moves_with_its_topic(
    stack, start, connect, monkeypatch
):
    pager, database = stack.enter_context(Pager()), connect()
    stack.callback(pager.shutdown)
    monkeypatch.setenv("TOPICTRACK_ALERT_URLS", pager.url)

    def standing():
        with database.read() as connection:
            kept = service_state.recall(connection, "", "alerts") or [{}]
        return sum("flooded" in problems for problems in kept[0].values())

    both = [start("first", "ab"), start("second", "ab")]
    settled(both, lambda: [len(roster.alerts.standing) for roster in both] == [1, 1])
    for roster in both:
        roster.alert_all("flooded", "The cellar is.")
    eventually(lambda: standing() == 2)
    both[1].alert_all("flooded", None)
    eventually(lambda: standing() == 1)
    both[0].close()
    settled(both[1:], lambda: len(both[1].alerts.standing) == 2)
    assert pager.titles == ["flooded"]
    both[1].alert_all("flooded", None)
    eventually(lambda: standing() == 0)
    assert pager.titles == ["flooded", "recovered: flooded"]


def test_a_store_that_is_down_is_alerted_and_outlasted(stack, start, postgres, monkeypatch):
    pager = stack.enter_context(Pager())
    stack.callback(pager.shutdown)
    monkeypatch.setenv("TOPICTRACK_ALERT_URLS", pager.url)
    monkeypatch.setattr("knowledge.store.share.UNREACHED_AFTER", 0)
    roster, subject = start("first", ["flood"]), "the store cannot be reached"
    postgres.stop()
    try:
        settled([roster], lambda: roster.is_sound() and subject in pager.titles)
    finally:
        postgres.start()
    settled([roster], lambda: roster.is_sound() and f"recovered: {subject}" in pager.titles)
    assert pager.titles.count(subject) == 1
