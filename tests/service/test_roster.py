"""Many topics side by side, on the real schedule, with a clock that runs fast."""

import threading
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from autonomic.chores.base import Chore
from autonomic.service import jobs
from autonomic.service import roster as roster_module
from autonomic.service.roster import Roster
from autonomic.service.schedule import Schedule
from autonomic.strategies import STRATEGIES
from knowledge.errors import InputError
from knowledge.store import schema
from knowledge.times import DAY, HOUR, iso
from managed.sources.sharing import agreed_settings
from tests.doubles import DOUBLES
from tests.service.scene import eventually, health, held, ids_of, policy, rows, steady
from tests.sources.stage import Clock


class Hurried(Schedule):
    """Short waits pass at once, and long ones never: what needs a wake-up must get one."""

    def moment_after(self, wait):
        return super().moment_after(wait / 100 if wait <= 60 else DAY)


@pytest.fixture
def clock():
    return Clock(time.time() // 1)


@pytest.fixture
def network(stack, clock, tmp_path):
    def opened(kind, posts=None, **changes):
        posts = posts or steady(clock.now - DAY, clock.now - HOUR, HOUR)
        double = stack.enter_context(DOUBLES[kind](posts, clock))
        return {double.name: double.settings(tmp_path, **changes)}, double

    return opened


@pytest.fixture
def start(stack, database, clock, pager):
    def started(*policies):
        roster = stack.enter_context(closing(Roster(database, Hurried(), clock)))
        roster.apply(policies)
        return roster

    return started


def rested(database, topic="flood"):
    query = "SELECT count(*) FROM tracks WHERE topic = :topic AND due_at > cycled_at + 60"
    return rows(database, query, topic=topic)[0][0]


def test_topics_share_one_source_and_pay_once(start, network, database):
    x, double = network("x")
    start(*(policy(f"topic {number}", sources=x) for number in range(6)))
    eventually(lambda: all(held(database, f"topic {n}") == ids_of(double) for n in range(6)))
    assert [request.path for request in double.requests].count("/2/usage/tweets") == 1
    assert rows(database, "SELECT sum(reads + repeat_reads) FROM spend") == [(len(double.posts),)]


def test_a_hanging_source_holds_up_no_other_even_in_its_topic(start, network, database):
    x, hanging = network("x", timeout=600)
    release = threading.Event()
    hanging.answer = lambda _: release.wait() and {}
    mastodon, double = network("mastodon-tags")
    stuck = [policy(f"stuck {number}", sources=x) for number in range(20)]
    start(*stuck, policy(sources=x | mastodon))
    try:
        eventually(lambda: held(database) == ids_of(double))
    finally:
        release.set()


def test_a_bug_is_alerted_and_retried(start, network, database, pager, monkeypatch):
    working, is_fixed = STRATEGIES["seed-only"], threading.Event()

    def analyze(seen, earlier):
        if seen.policy.topic == "flood" and not is_fixed.is_set():
            raise KeyError("words of a post")
        return working.analyze(seen, earlier)

    monkeypatch.setitem(STRATEGIES, "seed-only", working._replace(analyze=analyze))
    x, double = network("x")
    start(policy(sources=x), policy("other", sources=x))
    eventually(lambda: pager.titles and health(database) == "retrying")
    is_fixed.set()
    eventually(lambda: held(database) == held(database, "other") == ids_of(double))
    eventually(lambda: len(pager.alerts) == 2)
    assert pager.titles == ["flood on x has stopped", "recovered: flood on x has stopped"]
    assert "words of a post" not in str([pager.alerts, rows(database, "SELECT * FROM journal")])


def test_a_hung_loop_stops_the_watchdog_and_no_other_topic(
    start, network, database, pager, monkeypatch
):
    working, release, is_hung = STRATEGIES["every-hashtag"], threading.Event(), threading.Event()

    def analyze(*given):
        is_hung.set()
        release.wait()
        return working.analyze(*given)

    monkeypatch.setitem(STRATEGIES, "every-hashtag", working._replace(analyze=analyze))
    monkeypatch.setattr("autonomic.service.schedule.LONGEST_TURN", 0.1)
    x, double = network("x")
    roster = start(policy("hung", sources=x, strategy="every-hashtag"), policy(sources=x))
    try:
        eventually(lambda: is_hung.is_set() and held(database) == ids_of(double))
        assert roster.is_sound()
        monkeypatch.setattr(roster_module, "HUNG_AFTER", 0)
        assert not roster.is_sound()
        eventually(lambda: pager.titles == ["a job hangs"])
    finally:
        release.set()


def test_a_closed_feed_is_parked_alerted_once_and_tried_again(
    start, network, database, pager, clock
):
    mastodon, double = network("mastodon-tags")
    double.feeds = "disabled"
    topics = policy(sources=mastodon), policy("other", sources=mastodon)
    first = start(*topics)
    eventually(lambda: health(database) == health(database, "other") == "parked" and pager.alerts)
    first.close()
    roster = start(*topics)
    eventually(lambda: len(roster._parked()) == 2)
    assert "closed its hashtag timelines" in pager.alerts[0]["message"]
    double.feeds, clock.now = "public", clock.now + 10
    roster.retry_parked()
    eventually(lambda: held(database) == ids_of(double) and len(pager.alerts) > 1)
    subject = f"mastodon:{double.url.removeprefix('http://')} needs attention"
    assert pager.titles == [subject, f"recovered: {subject}"]


def test_a_new_token_in_its_file_is_taken_up(start, network, database, tmp_path):
    x, double = network("x")
    double.secret = "the-new-token"
    roster = start(policy(sources=x))
    eventually(roster._parked)
    (tmp_path / "x.secret").write_text(double.secret)
    roster.look_round()
    eventually(lambda: held(database) == ids_of(double))


def test_an_outage_is_alerted_when_the_pager_is_back(start, network, pager, clock, monkeypatch):
    monkeypatch.setattr("autonomic.loop.LONGEST_BACK_OFF", 4)
    x, double = network("x")
    double.fail, double.faults, pager.status = 1, ["5xx"], 503
    start(policy(sources=x))

    def time_passes():
        clock.now += jobs.DOWN_AFTER / 10
        return pager.refused

    eventually(time_passes)
    pager.status = 200
    eventually(lambda: pager.titles == ["x is down"])
    double.fail, clock.now = 0, clock.now + 10
    eventually(lambda: pager.titles == ["x is down", "recovered: x is down"])


def test_a_cap_near_its_end_is_alerted(start, network, pager, clock):
    x, _ = network("x", cap={"reads": 20, "per": "total"})
    start(policy(sources=x, end=iso(clock.now - 600)))
    eventually(lambda: pager.titles == ["the cap on x"])


@pytest.mark.sqlite
def test_nothing_is_bought_on_a_full_disk(start, network, database, pager, monkeypatch):
    x, double = network("x")
    with monkeypatch.context() as full:
        full.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=2**20))
        start(policy(sources=x)).is_sound()
        eventually(lambda: set(pager.titles) == {"the disk is filling", "flood on x has stopped"})
        assert double.meter.requests == 0
    eventually(lambda: held(database) == ids_of(double))


def test_orders_labels_and_pauses_wake_a_resting_topic(start, network, database, clock):
    x, double = network("x", steady(clock.now - DAY, clock.now - HOUR, HOUR, "#rain"))
    roster = start(policy(sources=x))

    def say(statement):
        with database.write() as connection:
            connection.execute(statement)
        roster.look_round()

    eventually(lambda: rested(database))
    say(schema.topics.update().values(paused=True))
    eventually(lambda: health(database) == "paused")
    say(schema.orders.insert().values(topic="flood", at=0, kind="pin", subject="#rain"))
    eventually(lambda: rows(database, "SELECT 1 FROM clauses WHERE key = '#rain'"))
    assert not held(database)
    say(schema.topics.update().values(paused=False))
    eventually(lambda: held(database) == ids_of(double) and rested(database))
    (before,) = rows(database, "SELECT cycled_at FROM tracks")
    clock.now += 1
    say(schema.labels.insert().values(topic="flood", post=1, relevant=False, random=False, at=1))
    eventually(lambda: rows(database, "SELECT cycled_at FROM tracks") > [before])


def test_a_reload_ends_a_removed_topic_and_keeps_the_cap(start, network, database, clock):
    x, _ = network("x", cap={"reads": 30, "per": "month"})
    roster = start(policy(sources=x))
    eventually(lambda: rested(database))
    roster.apply([policy("renamed", seeds=["river"], sources=x)])
    eventually(lambda: roster.look_round() or health(database) == "ended")
    eventually(lambda: rested(database, "renamed"))
    assert 10 <= rows(database, "SELECT sum(reads + repeat_reads) FROM spend")[0][0] <= 30


def test_a_refused_reload_changes_nothing(start, network, monkeypatch):
    monkeypatch.delenv("VK_TOKEN", raising=False)
    x, _ = network("x")
    roster = start(policy(sources=x))
    with pytest.raises(InputError, match="VK_TOKEN"):
        roster.apply([policy("other", sources={**x, "vk": {"url": "http://127.0.0.1:9"}})])
    assert [one.topic for one in roster.policies] == ["flood"]


def test_topics_on_one_credential_get_the_lowest_cap_and_must_otherwise_agree():
    def on_x(topic, dollars, per="month", **more):
        return policy(topic, sources={"x": {"cap": {"dollars": dollars, "per": per}, **more}})

    (agreed,) = agreed_settings([on_x("a", 9), on_x("b", 5), on_x("c", 7, timeout=50)]).values()
    assert (agreed.cap.dollars, agreed.timeout) == (5, 50)
    for odd, key in ((on_x("b", 9, "day"), "cap"), (on_x("b", 9, token_env="TWO"), "token_env")):
        with pytest.raises(InputError, match=f"'a' and 'b'.*sources.x.{key}"):
            agreed_settings([on_x("a", 9), odd])


def test_a_chore_fails_alone_and_keeps_its_schedule_over_a_restart(
    start, network, database, pager, clock, monkeypatch
):
    runs = []

    class Digest(Chore):
        name = "digest"
        is_wanted = staticmethod(lambda _: True)

        def run(self, last_run):
            if not pager.alerts:
                raise ValueError
            runs.append(last_run)
            return DAY

    monkeypatch.setattr(roster_module, "CHORES", [Digest])
    x, double = network("x")
    first, began = start(policy(sources=x)), clock.now
    eventually(lambda: held(database) == ids_of(double) and len(pager.alerts) == 2)
    assert pager.titles == ["flood: digest fails", "recovered: flood: digest fails"]
    first.close()
    clock.now += HOUR
    second = start(policy(sources=x))
    eventually(lambda: rows(database, "SELECT cycled_at FROM tracks") == [(clock.now,)])
    second.close()
    clock.now += DAY
    start(policy(sources=x))
    eventually(lambda: len(runs) > 1)
    assert runs == [None, began]


def test_purging_and_retention_run_by_themselves(start, network, database, clock):
    x, double = network("x")
    topic = policy(sources=x, purge={"every_days": 1}, retention_days=3)

    def days_later(days):
        clock.now += days * DAY
        return closing(start(topic))

    def kept():
        return rows(database, "SELECT count(*) FROM posts WHERE deleted_at IS NULL")[0][0]

    with days_later(0):
        eventually(lambda: kept() == len(double.posts))
    double.delete(double.posts[0])
    with days_later(2):
        eventually(lambda: kept() == len(double.posts) - 1)
    with days_later(2):
        eventually(lambda: kept() == 0)
