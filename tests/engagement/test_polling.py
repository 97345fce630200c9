"""Watching posts, through the chore, on each network's double."""

import pytest

from knowledge.store import schema
from knowledge.store.erasure import expire
from knowledge.times import DAY, HOUR, iso
from tests.engagement.rig import post
from tests.sources.stage import NOW

NETWORKS = ["x", "bluesky", "jetstream", "mastodon", "vk"]
LAST_READING = "SELECT comments, reposts, likes FROM readings ORDER BY at DESC LIMIT 1"
WATCHED = "SELECT subject FROM watches WHERE state != 'passed' AND kind = 'post'"


def named(topic, some, **settings):
    return {"posts": sorted(topic.ids(some)), "popular": 0, **settings}


@pytest.mark.parametrize("kind", NETWORKS)
def test_a_named_post_is_followed_until_its_activity_ends(rig, kind):
    one = post(1)
    topic = rig(kind, [one])
    topic.fading({1: 1_000})
    topic.ask(named(topic, [one])).run(1.5 * DAY)
    assert topic.rows(LAST_READING) == [(100, 300, 600)]
    assert 8 < len(topic.rows("SELECT at FROM readings")) < 40
    assert topic.column("SELECT event FROM journal ORDER BY number") == ["watching", "watch ended"]
    assert topic.rows("SELECT relevant FROM verdicts") == [(True,)]
    requests = topic.double.meter.requests
    topic.run(3 * HOUR)
    assert topic.double.meter.requests == requests


def test_the_papers_rule_polls_on_the_hour(rig):
    one = post(1)
    topic = rig("x", [one])
    topic.fading({1: 1_000})
    topic.ask(named(topic, [one], rule="penza")).run(DAY)
    moments = topic.column("SELECT at FROM readings")
    assert [round((at - NOW) / HOUR) for at in moments] == list(range(9))


@pytest.mark.parametrize("kind", ["bluesky", "jetstream"])
def test_a_link_may_name_its_author_by_handle(rig, kind):
    topic = rig(kind, [post(1, author="alice.test")])
    topic.ask({"posts": ["https://bsky.app/profile/alice.test/post/k0"]}).run()
    assert topic.rows(LAST_READING) == [(1, 2, 3)]


def test_mastodon_needs_no_token_for_its_own_posts(rig):
    one = post(1)
    topic = rig("mastodon-tags", [one, post(2)])
    link = f"{topic.double.url}/@alice/{topic.double.status_at(1)['id']}"
    topic.ask({"posts": [link, "https://elsewhere.test/statuses/2"]}).run()
    assert topic.held == topic.ids([one])
    (note,) = topic.column("SELECT note FROM watches WHERE state = 'failing'")
    assert "needs a token" in note


@pytest.mark.parametrize("kind", ["x", "bluesky", "mastodon", "vk"])
def test_posts_that_prove_popular_after_they_were_fetched_are_watched(rig, kind):
    world = [post(number, NOW - 200 - number, f"user{number}") for number in range(30)]
    topic = rig(kind, world)
    topic.double.reactions = lambda post: (0, 0, 0)
    topic.deliver()
    topic.fading({3: 900, 7: 400, 9: 60})
    topic.ask(True).run(3 * HOUR)
    assert set(topic.column(WATCHED)) == topic.ids([world[3], world[7]])
    (reads,) = topic.column("SELECT sum(reads + repeat_reads) FROM spend")
    assert reads == len(topic.rows("SELECT at FROM readings")) + 28  # the others, once each


def test_a_short_budget_goes_to_the_posts_that_looked_best_when_fetched(rig):
    world = [post(number, NOW - 2 * HOUR - number, f"user{number}") for number in range(60)]
    topic = rig("bluesky", world)
    topic.fading({41: 900, 55: 500})
    topic.deliver()
    topic.ask(True, budget={"reads": 400, "per": "day"}).run()
    assert set(topic.column(WATCHED)) == topic.ids([world[41], world[55]])
    assert topic.column("SELECT reads FROM spend") == [2]


def test_no_more_are_watched_than_the_policy_allows(rig):
    world = [post(number, NOW - 2 * HOUR, f"user{number}") for number in range(10)]
    topic = rig("x", world)
    topic.fading({number: 500 + 100 * number for number in range(10)})
    topic.deliver()
    topic.ask({"most": 3}).run(HOUR)
    assert set(topic.column(WATCHED)) == topic.ids(world[-3:])
    topic.ask({"popular": 0}).run()
    assert topic.column("SELECT DISTINCT state FROM watches") == ["ended"]


@pytest.mark.parametrize("seed", range(3))
def test_the_share_holds_whatever_fails(rig, seed):
    world = [post(n, NOW - 2 * HOUR + 400 * n, f"user{n % 3}") for n in range(60)]
    topic = rig("x", world, fail=0.25, seed=seed, faults=("429", "5xx", "reset", "truncated"))
    topic.fading(dict.fromkeys(range(60), 2_000))
    topic.deliver()
    topic.double.meter.dollars = 0
    topic.double._billed.clear()
    watch = {"posts": sorted(topic.ids(world[:5])), "accounts": ["user1"], "share": 0.2}
    topic.ask(watch, budget={"dollars": 1}, end=iso(NOW + DAY)).run(12 * HOUR)
    (booked,) = topic.column("SELECT sum(dollars) FROM spend WHERE purpose = 'watch'")
    assert 0 < topic.double.meter.dollars <= booked + 1e-9 <= 0.2 + 2e-9


def test_a_post_is_billed_once_a_day_where_the_network_does_so(rig):
    one = post(1)
    topic = rig("x", [one])
    topic.fading({1: 1_000})
    topic.ask(named(topic, [one])).run(HOUR)
    assert len(topic.rows("SELECT at FROM readings")) > 3
    assert topic.column("SELECT dollars FROM spend") == [pytest.approx(topic.double.meter.dollars)]
    assert topic.column("SELECT reads FROM spend") == [1]


def test_polls_wait_for_the_next_days_budget(rig):
    one = post(1)
    topic = rig("bluesky", [one])
    topic.fading({1: 1_000})
    topic.ask(named(topic, [one]), budget={"reads": 30, "per": "day"}).run(DAY)
    assert topic.column("SELECT reads FROM spend") == [3, 3]
    assert topic.column("SELECT count(*) FROM journal WHERE event = 'watch put off'") == [2]


def test_a_deleted_post_is_erased_with_its_series(rig):
    one = post(1, words="#flood secret")
    topic = rig("x", [one])
    topic.ask(named(topic, [one])).run(HOUR)
    topic.double.delete(one)
    topic.run(6 * HOUR)
    assert topic.rows("SELECT text FROM posts") == [("",)]
    assert topic.rows("SELECT * FROM readings") == []
    assert topic.rows("SELECT state, note FROM watches") == [
        ("ended", "the post was deleted or hidden")
    ]


def test_retention_reaches_a_named_post(rig):
    one = post(1)
    topic = rig("x", [one])
    topic.ask(named(topic, [one])).run(HOUR)
    with topic.database.write() as connection:
        assert expire(connection, "flood", 0.01, topic.clock()) == 1
    topic.run(DAY)
    assert topic.rows("SELECT * FROM readings") == []
    assert topic.column("SELECT note FROM watches") == ["the post was erased"]


def test_a_post_that_is_not_there_stops_nothing_and_is_tried_again(rig):
    now, later = post(1), post(2, NOW + HOUR)
    topic = rig("x", [now, later])
    topic.ask(named(topic, [now, later])).run(HOUR)
    assert topic.held == topic.ids([now])
    topic.run(7 * HOUR)
    assert topic.held == topic.ids([now, later])


def test_the_list_follows_the_policy(rig):
    one = post(1)
    topic = rig("x", [one])
    states = []
    for watch in (named(topic, [one]), named(topic, []), named(topic, [one])):
        topic.ask(watch).run(60)
        states += topic.column("SELECT state FROM watches")
    assert states == ["watching", "ended", "watching"]


def test_nothing_is_asked_outside_the_topics_time_or_in_a_pause(rig):
    one = post(1)
    topic = rig("x", [one])
    assert topic.ask(named(topic, [one]), start=iso(NOW + DAY)).run() == DAY
    assert topic.ask(named(topic, [one]), end=iso(NOW)).run() is None
    with topic.database.write() as connection:
        connection.execute(schema.topics.update().values(paused=True))
    topic.ask(named(topic, [one])).run(600)
    assert topic.double.meter.requests == 0
