"""Watching authors and groups, through the chore, on each network's double."""

import pytest

import daemon
from knowledge.times import DAY, HOUR, MINUTE
from tests.engagement.rig import post
from tests.sources.stage import NOW

ALICE = {
    "x": "https://x.com/Alice",
    "bluesky": "@alice.test",
    "jetstream": "https://bsky.app/profile/alice.test",
    "mastodon-tags": "@alice",
    "vk": "vk.com/alice",
}


@pytest.mark.parametrize("kind", ALICE)
def test_an_accounts_new_posts_are_held_and_watched(rig, kind):
    name = "alice.test" if "alice.test" in ALICE[kind] else "alice"
    new = [post(n, NOW + 60 + 5 * n, name, "no hashtag") for n in range(110)]  # over a page
    others = [
        post(200, NOW - HOUR, name),
        post(201, NOW + 99, "bob"),
        post(202, NOW + 3_000, "bob"),
    ]
    topic = rig(kind, new + others)
    topic.ask({"accounts": [ALICE[kind]], "popular": 0}).run()
    topic.clock.sleep(HOUR)
    topic.run(MINUTE)
    assert topic.held == topic.ids(new)
    assert topic.column("SELECT count(DISTINCT post) FROM readings") == [len(new)]


@pytest.mark.parametrize("pinned", [0, 1])
def test_a_pinned_post_does_not_hide_a_groups_wall(rig, pinned):
    world = [post(0, NOW - DAY), *(post(n, NOW + n) for n in range(1, 150))]
    topic = rig("vk", world)
    topic.double.pinned = [world[pinned]]
    group = topic.double.id_of(world[0]).partition("_")[0].replace("-", "https://vk.com/club")
    topic.ask({"accounts": [group]}).run(HOUR)
    assert topic.held == topic.ids(world[1:])


def test_a_burst_that_outruns_the_budget_is_finished_later(rig):
    world = [post(n, NOW + 10 + n) for n in range(50)]
    topic = rig("x", world)
    topic.ask({"accounts": ["alice"], "popular": 0}, budget={"reads": 400, "per": "day"}).run(HOUR)
    assert len(topic.held) == 40
    topic.clock.sleep(DAY)
    topic.run()
    assert topic.held == topic.ids(world)


def test_a_silent_account_is_asked_ever_less_often(rig):
    topic = rig("x", [post(1)])
    topic.ask({"accounts": ["alice"]}).run(12 * HOUR)
    assert 12 <= topic.double.meter.requests <= 18


@pytest.mark.parametrize("kind", ["bluesky", "mastodon-tags", "vk"])
def test_an_unknown_account_is_reported_once_and_stops_no_other(rig, kind):
    suffix = ".test" if kind == "bluesky" else ""
    one = post(1, NOW + 60, f"zoe{suffix}")
    topic = rig(kind, [one])
    topic.ask({"accounts": [f"nobody{suffix}", f"zoe{suffix}"]}).run(13 * HOUR)
    assert topic.held == topic.ids([one])
    failed = topic.column("SELECT subject FROM journal WHERE event = 'watch failed'")
    assert failed == [f"nobody{suffix}"]


@pytest.mark.parametrize("kind", ["x", "bluesky", "mastodon-tags", "vk"])
def test_an_author_who_proves_popular_is_followed_for_a_week(rig, kind):
    hits = [post(n, NOW - 2 * HOUR - n, "carol" if n < 3 else "dave") for n in range(5)]
    soon, late = post(10, NOW + HOUR, "carol", "lunch"), post(11, NOW + 8 * DAY, "carol", "tea")
    topic = rig(kind, [*hits, soon, late, post(12, NOW + HOUR, "dave", "dinner")])
    topic.fading(dict.fromkeys(range(5), 500))
    topic.deliver()
    topic.ask(True).run(3 * HOUR)
    topic.clock.sleep(7 * DAY)
    topic.run()
    topic.clock.sleep(2 * DAY)
    topic.run()
    assert topic.held == topic.ids([*hits, soon])
    assert topic.column("SELECT state FROM watches WHERE kind = 'account'") == ["ended"]
    if kind == "x":  # elsewhere a post's id spells out its author
        assert "carol" not in str(topic.rows("SELECT * FROM watches, journal"))


def test_the_running_loop_judges_what_an_account_brings(rig):
    seeded = [post(n, NOW - 600 - n, f"user{n}") for n in range(20)]
    topic = rig("x", [*seeded, post(50, NOW + 60, words="a recipe for soup")])
    topic.ask({"accounts": ["alice"]}, strategy="seed-only")
    loop = daemon.wire(topic.policy, topic.source, topic.database, topic.clock)
    for _ in range(2):
        while loop.cycle().wait == 0:
            pass
        topic.run(20 * MINUTE)
    assert topic.rows("SELECT count(*), count(score) FROM verdicts") == [(21, 21)]
