"""When to poll and to stop, and how a policy says what to watch."""

import random

import pytest

from benchmarks import engagement
from knowledge.errors import InputError
from knowledge.policies.file import load_policy
from knowledge.policies.policy import Policy
from knowledge.policies.watch import Watch
from knowledge.store.watches import Reading
from knowledge.times import DAY, HOUR, MINUTE
from managed.engagement.rules import LONGEST_WAIT, first_wait, next_wait


def hourly(*totals):
    return [Reading(hour * HOUR, (total, 0, 0)) for hour, total in enumerate(totals, 1)]


def test_the_real_cascades_are_followed_within_the_targets():
    if not engagement.CASCADES.exists():
        pytest.skip("the cascades in ../shared/data are absent")
    held_out = engagement.load(engagement.CASCADES)[1::2]
    missed, lag, polls = engagement.score(engagement.RULES["adaptive"], held_out)
    assert missed <= 0.01 and lag <= 40 and polls <= 20


@pytest.mark.parametrize(
    ("beta", "totals", "goes_on"),
    [
        ((0, 1, 0), (100, 110), True),
        ((0, 1, 0), (100, 109), False),
        ((0, 1, 1), (100, 100), True),  # the "acceleration" is the hour before
        ((0, 1, 1), (100, 100, 100), False),
        ((1, 0, 0), (100, 100, 100, 100), True),  # the accumulation never falls
    ],
)
def test_the_papers_rule_stops_below_gamma_of_its_peak(beta, totals, goes_on):
    watch = Watch(rule="penza", beta=beta, gamma=0.0999)
    assert next_wait(watch, 0, hourly(*totals)) == (HOUR if goes_on else None)


@pytest.mark.parametrize("rule", ["adaptive", "penza"])
def test_alpha_says_which_reactions_count(rule):
    only_likes_go_on = [Reading(hour * HOUR, (50, 50, 50 * hour)) for hour in range(1, 30)]
    assert next_wait(Watch(rule=rule), 0, only_likes_go_on)
    assert next_wait(Watch(rule=rule, alpha=(1, 1, 0)), 0, only_likes_go_on) is None


def test_a_revival_brings_the_next_poll_forward():
    fading = (100, 130, 140, 145, 147)
    calm, revived = (next_wait(Watch(), 0, hourly(*fading, last)) for last in (148, 400))
    assert revived < calm / 2


@pytest.mark.parametrize("rule", ["adaptive", "penza"])
@pytest.mark.parametrize("seed", range(20))
def test_every_watch_ends_once_its_counts_stop_moving(rule, seed):
    """Counts may be nil, huge or falling, and a post may be years old or dated in the future."""
    dice, watch = random.Random(seed), Watch(rule=rule)
    posted_at, size = dice.choice((0, HOUR, -DAY, -900 * DAY)), dice.choice((1, 50, 10**7))
    at, series, wait = 0, [], first_wait(watch)
    while wait is not None:
        assert MINUTE <= wait <= LONGEST_WAIT
        assert len(series) < 150
        at += wait
        is_moving = len(series) < 5
        figures = tuple(dice.randrange(size) for _ in range(3)) if is_moving else series[-1].figures
        series.append(Reading(at, figures))
        wait = next_wait(watch, posted_at, series)


@pytest.mark.parametrize(
    ("key", "typed", "address"),
    [
        ("posts", "https://twitter.com/NWS/status/123?s=20", "x:123"),
        ("posts", "x.com/i/web/status/123/photo/1", "x:123"),
        ("posts", " 123 ", "x:123"),
        ("posts", "https://m.vk.com/mchs?w=wall-15_7", "vk:-15_7"),
        ("posts", "VK: -15_7", "vk:-15_7"),
        (
            "posts",
            "https://bsky.app/profile/a.b/post/3k/",
            "bluesky:at://a.b/app.bsky.feed.post/3k",
        ),
        ("posts", "https://m.test/@a@b.test/11#top", "mastodon:https://m.test/@a@b.test/11"),
        ("accounts", "https://www.X.com/NWS/", "x:nws"),
        ("accounts", "x:@NWS", "x:nws"),
        ("accounts", "https://vk.ru/public15", "vk:-15"),
        ("accounts", "vk.com/id15", "vk:15"),
        ("accounts", "did:plc:abc", "bluesky:did:plc:abc"),
        ("accounts", "https://m.test/@Alice", "mastodon:alice@m.test"),
        ("accounts", "https://m.test/@alice@b.test", "mastodon:alice@b.test"),
        ("accounts", "@alice@m.test", "mastodon:alice@m.test"),
    ],
)
def test_addresses_as_people_paste_them(key, typed, address):
    policy = Policy(topic="t", seeds=["a"], watch={key: [typed, address]})
    assert getattr(policy.watch, key) == (address,)
    assert Policy.model_validate(policy.model_dump(mode="json")) == policy


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("posts: https://x.com/a/status/1", "is on x: add that to `sources`"),
        ("posts: https://example.org/news", "does not name a post"),
        ("accounts: https://bsky.app/profile/a.b/post/3k", "does not name an account"),
        ("accounts: alice.test", "write vk:alice.test or bluesky:alice.test"),
        ('accounts: "a OR b"', "does not name an account"),
        ("alpha: [1, 1]", "three weights"),
        ("beta: [0, 0, 0]", "three weights"),
        ("gamma: 1", "less than 1"),
    ],
)
def test_a_policys_mistakes_are_named(tmp_path, line, message):
    path = tmp_path / "flood.yaml"
    path.write_text(f"seeds: flood\nsources: [vk, jetstream]\nwatch:\n  {line}\n")
    with pytest.raises(InputError, match=message):
        load_policy(path)


@pytest.mark.parametrize(
    ("line", "watch"), [("", None), ("watch: no", None), ("watch: yes", Watch())]
)
def test_watching_is_off_until_a_policy_asks(tmp_path, line, watch):
    path = tmp_path / "flood.yaml"
    path.write_text(f"seeds: flood\n{line}\n")
    assert load_policy(path).watch == watch
