"""One loop against the networks' doubles, in simulated time."""

import random
from dataclasses import replace
from types import SimpleNamespace

import pytest

import daemon
from autonomic import fetching, monitor
from autonomic.planning import backlog
from autonomic.service import symptoms
from knowledge import troubles
from knowledge.budget import Limit
from knowledge.errors import TemporaryError
from knowledge.policies.sources import Sources
from knowledge.query import Clause
from knowledge.secrets import remember
from knowledge.store import clauses, erasure, ledger
from knowledge.store.clauses import ClauseRecord
from knowledge.times import DAY, HOUR, MINUTE, Span, iso
from knowledge.troubles import Troubles
from managed.sources import pacing
from managed.sources.base import Capabilities, Page, Source
from managed.sources.registry import open_source
from managed.sources.simulated import ONSET, SEED, simulate
from tests.doubles import DOUBLES
from tests.doubles.x import problem
from tests.service.scene import held, ids_of, policy, rows, steady
from tests.sources.stage import FLOOD, WINDOW, Clock, post

NOW = 1_780_000_000 // DAY * DAY + 2 * HOUR


@pytest.fixture
def clock(monkeypatch):
    clock = Clock(NOW)
    monkeypatch.setattr(pacing, "time", SimpleNamespace(sleep=clock.sleep))
    return clock


@pytest.fixture
def network(stack, clock, tmp_path):
    def opened(kind, posts, **changes):
        double = stack.enter_context(DOUBLES[kind](posts, clock))
        settings = Sources(**{double.name: double.settings(tmp_path, **changes)})
        source = open_source(double.name, settings, tmp_path, clock)
        stack.callback(source.close)
        return source, double

    return opened


@pytest.fixture
def wire(database, clock):
    return lambda source, **rules: daemon.wire(policy(**rules), source, database, clock)


def settle(loop):
    for _ in range(200):
        if (outcome := loop.cycle()).wait != 0:
            return outcome
    pytest.fail("the loop spins")


def run_for(loop, clock, seconds, step=6 * HOUR):
    """As if every wait were `step`, which keeps days short."""
    for _ in range(seconds // step):
        settle(loop)
        loop._due_at = clock.now = clock.now + step
    return settle(loop)


def gaps(database):
    return rows(database, 'SELECT start, "end", cause FROM gaps ORDER BY start')


def assert_held_or_in_a_gap(database, double, until):
    stored, missing = held(database), gaps(database)
    for one in (one for one in double.posts if one.created_at < until):
        in_gap = any(start <= one.created_at < end for start, end, _ in missing)
        assert (double.id_of(one) in stored) != in_gap


@pytest.mark.parametrize("kind", DOUBLES)
def test_downtime_is_backfilled_on_every_network(kind, network, wire, clock, database):
    source, double = network(kind, steady(NOW - HOUR, NOW + 3 * HOUR, 150))
    settle(wire(source, start=iso(NOW - HOUR)))
    clock.now += 4 * HOUR
    settle(wire(source, start=iso(NOW - HOUR)))
    assert held(database) == ids_of(double)
    assert gaps(database) == []


def test_a_gap_names_the_failure_and_then_the_downtime(network, wire, clock, database):
    source, double = network("x", steady(NOW - DAY, NOW + 12 * DAY, 3 * HOUR))
    loop = wire(source)
    settle(loop)
    double.revoked = True
    clock.now += 20 * MINUTE
    loop._due_at = clock.now
    assert run_for(loop, clock, 2 * DAY).health == "parked"
    clock.now, double.revoked = NOW + 12 * DAY, False
    settle(wire(source))
    (_, failed_until, first), (_, end, second) = gaps(database)
    assert (first, second) == (troubles.FAILURE, troubles.DOWNTIME)
    assert failed_until == pytest.approx(NOW + 2 * DAY, abs=2 * HOUR)
    assert end == pytest.approx(NOW + 5 * DAY, abs=HOUR)
    assert_held_or_in_a_gap(database, double, clock.now)


def test_a_start_beyond_the_look_back_is_a_gap(network, wire, database):
    source, double = network("x", steady(NOW - 9 * DAY, NOW - HOUR, 5 * HOUR))
    settle(wire(source, start=iso(NOW - 9 * DAY)))
    assert gaps(database)[0][::2] == (NOW - 9 * DAY, backlog.TOO_OLD)
    assert_held_or_in_a_gap(database, double, NOW)


@pytest.mark.parametrize("kind", ["x", "mastodon-tags"])
def test_an_outage_larger_than_the_working_set_loses_nothing(
    kind, network, wire, clock, database, monkeypatch
):
    monkeypatch.setattr(monitor, "WORKING_SET", 80)
    posts = steady(NOW - HOUR, NOW + 2 * DAY, 300)
    source, double = network(kind, posts + steady(NOW, NOW + 2 * DAY, 900, "#rain", 1_000))
    settle(wire(source, pinned=["#rain"]))
    clock.now += 2 * DAY + HOUR
    settle(wire(source, pinned=["#rain"]))
    assert held(database) == ids_of(double)
    assert rows(database, "SELECT count(*) FROM verdicts WHERE score IS NULL") == [(0,)]
    assert gaps(database) == []


def test_a_sample_is_a_gap_with_an_endless_look_back_and_cursors_stay_short(
    network, wire, clock, database, monkeypatch
):
    monkeypatch.setattr(monitor, "WORKING_SET", 80)
    source, double = network("x", steady(NOW - HOUR, NOW + 20 * DAY, 600), archive=True)
    loop = wire(source, budget={"reads": 45, "per": "day"}, start=iso(NOW - HOUR))
    run_for(loop, clock, 20 * DAY)
    assert {cause for _, _, cause in gaps(database)} == {troubles.BUDGET}
    assert len(gaps(database)) > 20 > len(loop.track.clauses["#flood"].covered)
    assert 400 < double.meter.reads <= 21 * 45


def test_a_cap_alone_paces_a_topic(network, wire, clock, database):
    """The topic would cost $3.60 a day."""
    posts = steady(NOW - HOUR, NOW + 8 * DAY, 120)
    source, double = network("x", posts, cap={"dollars": 5, "per": "total"})
    loop = wire(source, end=iso(NOW + 8 * DAY))
    run_for(loop, clock, 9 * DAY)
    assert 4 < double.meter.dollars <= 5
    assert rows(database, "SELECT max(created_at) FROM posts")[0][0] > NOW + 5 * DAY


def test_what_one_topic_bought_is_free_for_another_on_a_later_day(network, wire, clock, database):
    posts = steady(NOW - DAY, NOW - HOUR, 500) + steady(NOW - DAY, NOW, 4_000, "#rain", 1_000)
    source, double = network("x", posts)
    settle(wire(source, topic="first"))
    clock.now += DAY
    settle(wire(source, seeds=["#flood", "#rain"]))
    assert held(database) == set(map(double.id_of, posts))
    assert double.meter.reads == len(posts)
    with database.read() as connection:
        assert ledger.spent_by_topic(connection, "flood").reads == sum(
            "#rain" in p.text for p in posts
        )


@pytest.mark.parametrize(
    "narrower",
    [
        {"languages": ["de"]},
        {"reposts": False},
        {"seeds": ["#other"], "pinned": ["#flood -river"]},
    ],
)
def test_a_narrower_purchase_does_not_pass_for_the_whole(narrower, network, wire, database):
    posts = [
        replace(one, language="en", repost_of="1") for one in steady(NOW - DAY, NOW - 99, HOUR)
    ]
    source, double = network("x", posts)
    settle(wire(source, **{"topic": "first", "reposts": True, **narrower}))
    settle(wire(source, reposts=True))
    assert held(database) == set(map(double.id_of, posts))


def test_posts_found_by_an_authors_name_count_as_that_clauses(network, wire, database):
    source, _ = network("x", steady(NOW - DAY, NOW - HOUR, HOUR, "plain words"))
    settle(wire(source, seeds=["#flood", "from:user3"]))
    assert set(rows(database, "SELECT clause, by_seed FROM verdicts")) == {("from:user3", 1)}


def test_erased_posts_leave_the_working_set_together(network, wire, clock, database):
    source, double = network("x", steady(NOW - DAY, NOW - HOUR, HOUR))
    loop = wire(source)
    settle(loop)
    for gone in double.posts[:3]:
        with database.write() as connection:
            erasure.erase(connection, source.platform, [double.id_of(gone)], clock())
        settle(loop)
    clock.now += monitor.DROPPING_EVERY
    settle(loop)
    assert len(loop.seen.corpus) == len(double.posts) - 3
    assert loop.seen.corpus.generation == 1


def test_a_post_erased_on_its_way_never_joins_the_working_set(network, wire, clock, database):
    source, double = network("x", steady(NOW - DAY, NOW - HOUR, HOUR))
    loop = wire(source)
    while not loop.track.arrivals:
        loop.cycle()
    gone = loop.track.arrivals[0]
    with database.write() as connection:
        erasure.erase(connection, source.platform, [gone.post.id], clock())
    clock.now += 2 * HOUR
    settle(loop)
    assert gone.number not in loop.seen.corpus.numbers
    assert len(loop.seen.corpus) == len(double.posts) - 1


def test_old_candidates_are_forgotten(network, wire, database, monkeypatch):
    monkeypatch.setattr(monitor, "WORKING_SET", 20)
    source, _ = network("x", steady(NOW - DAY, NOW - HOUR, HOUR))
    settle(wire(source))
    ages = {"old": 30 * DAY, "new": DAY}
    records = [ClauseRecord(Clause((word,)), "graph", NOW - age) for word, age in ages.items()]
    with database.write() as connection:
        clauses.save(connection, "flood", "x", records)
    settle(wire(source))
    assert rows(database, "SELECT key FROM clauses ORDER BY key") == [("#flood",), ("new",)]


def test_a_refused_seed_gets_another_try(network, wire, database):
    source, double = network("x", steady(NOW - DAY, NOW - HOUR, HOUR))
    double.script.append(problem(400, "invalid-request"))
    assert settle(wire(source)).health == "parked"
    settle(wire(source))
    assert len(held(database)) == len(double.posts)


def test_a_flaky_source_is_not_backed_off_like_a_dead_one(network, wire, clock):
    source, double = network("x", steady(NOW - DAY, NOW - HOUR, 40))
    loop = wire(source, seeds=["#flood", "from:user1"])
    double.script.extend([None, "5xx"] * 8)
    waits = [o.wait for o in (loop.cycle() for _ in range(12)) if o.health == "retrying"]
    assert len(waits) > 4
    assert max(waits) <= 8
    double.script.clear()
    double.fail, double.faults = 1, ["5xx"]
    clock.now += 2 * HOUR
    assert max(loop.cycle().wait for _ in range(12)) > 5 * MINUTE


def test_posts_are_read_while_counts_wait_for_their_rate_limit(network, wire, clock, database):
    world = simulate(150, 1_000)
    clock.now = ONSET + DAY
    source, double = network("x", world.posts)

    def limited(*_):
        raise double.throttled(clock.now + 900)

    double._count = limited
    loop = wire(source, seeds=[SEED], strategy="autonomic", reposts=True)
    assert "rate limit" in settle(loop).summary
    clock.now += DAY
    settle(loop)
    due = [one for one in world.posts if SEED in one.text and one.created_at < clock.now - 60]
    assert held(database) >= set(map(double.id_of, due))


@pytest.mark.parametrize("kind", ["x", "bluesky", "mastodon", "vk"])
def test_the_query_grows_on_a_failing_network(kind, network, wire, clock, database):
    world = simulate(300, 2_000)
    clock.now = ONSET + DAY
    source, double = network(
        kind, world.posts, **({"calls_per_month": 10**7} if kind == "vk" else {})
    )
    double.fail, double.faults = 0.3, ["429", "5xx", "reset", "truncated", "expired"]
    loop = wire(source, seeds=[SEED], strategy="autonomic", reposts=True)
    due = {
        double.id_of(p) for p in world.posts if SEED in p.text and p.created_at < clock.now - 200
    }
    for _ in range(100):
        clock.now += loop.cycle().wait
        if held(database) > due and len(loop.seen.active) > 1:
            return
    pytest.fail("the loop stayed with its seed")


class Treadmill(Source):
    """Always has another page, and never covers anything."""

    name = credential = platform = "treadmill"
    capabilities = Capabilities(counts=False, read_price=0.005)

    def __init__(self, posts_on):
        self.posts_on, self.requests, self.served = posts_on, 0, 0

    def search(self, query, window, size, token=None):
        self.requests += 1
        posts = tuple(post(number, window.end - 1) for number in self.posts_on(self.served, size))
        self.served += len(posts)
        return Page(posts, Span(window.end, window.end), "more")


@pytest.mark.parametrize(
    "posts_on", [lambda *_: (), lambda _, size: range(size), lambda n, size: range(n, n + size)]
)
def test_endless_pages_neither_spin_nor_drain_the_budget(posts_on, wire):
    source = Treadmill(posts_on)
    outcome = settle(wire(source))
    assert outcome.health == "retrying"
    assert source.requests < 30
    assert source.served <= 50 + fetching.MOST_OVER_PAID + 10
    assert outcome.wait >= (HOUR if source.served else 1)


def test_a_secret_in_a_fault_reaches_neither_summary_nor_journal(wire, database):
    def fail(*_):
        raise TemporaryError(f"the server said {remember('a-t0ken-in-a-fault')}")

    settle(wire(Treadmill(fail)))
    written = rows(database, "SELECT summary FROM tracks UNION SELECT reason FROM journal")
    assert ("the server said [secret]",) in written
    assert "t0ken" not in str(written)


def test_vks_quota_outlives_the_process(network):
    first, _ = network("vk", [], calls_per_month=130)
    first.search(FLOOD, WINDOW, 10)
    second, double = network("vk", [], calls_per_month=130)
    with pytest.raises(TemporaryError, match="rate limit"):
        second.search(FLOOD, WINDOW, 10)
    assert double.meter.requests == 0


def test_silence_is_unusual_only_against_the_topics_own_lulls(network, wire, clock):
    by_day = [one for one in steady(NOW - 3 * DAY, NOW, 900) if one.created_at % DAY < 16 * HOUR]
    source, _ = network("x", by_day + steady(NOW + 2 * DAY, NOW + 3 * DAY, HOUR, first=1_000))
    loop, heard = wire(source), []
    for hours in (12, 36, 50):
        clock.now = NOW + hours * HOUR
        settle(loop)
        heard.append(symptoms.silence(loop.seen) is not None)
    assert heard == [False, True, False]


def test_a_daily_budget_that_ends_with_its_day_is_no_news():
    daily, midnight = Limit(100, "reads", "day"), NOW // DAY * DAY
    assert "5% is left" in symptoms.near_end(daily, 5, midnight + 9 * HOUR)
    assert symptoms.near_end(daily, 5, midnight + 23 * HOUR) is None
    assert symptoms.near_end(daily, 50, midnight + 9 * HOUR) is None


@pytest.mark.parametrize("seed", range(20))
def test_blame_divides_a_span_without_loss(seed):
    chance, past, at = random.Random(seed), Troubles(), 0
    for _ in range(chance.randrange(1_500)):
        at += chance.choice([1, 10 * MINUTE, HOUR])
        past = past.then(at, chance.choice([troubles.NONE, *troubles.OUTAGES]))
    missed = Span(*sorted(chance.sample(range(at + 2), 2)))
    parts = [span for span, _ in past.blame(missed, DAY)]
    assert [missed.start, *(p.end for p in parts)] == [*(p.start for p in parts), missed.end]
    assert len(past.turns) <= troubles.MOST_TURNS
