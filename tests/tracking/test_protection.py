"""Attacks on the seed are quarantined, and crowds that only look like one are not."""

import random
from dataclasses import replace

import pytest
import wordfreq

from knowledge.records import Post
from knowledge.times import DAY, HOUR
from managed.sources.simulated import FLOOD_WORDS, LAST, ONSET, SEED

ADVERTS = [
    "win a brand new phone tonight just follow and share this link with friends",
    "cheap watches and handbags shipped worldwide order now before the sale ends",
    "my mixtape dropped yesterday please listen subscribe and leave a kind comment",
]
WORDS = wordfreq.top_n_list("en", 3_000)[200:]


def chatter(chance):
    return " ".join(chance.sample(WORDS, 9))


def about_the_flood(chance):
    return " ".join([*chance.sample(FLOOD_WORDS.split(), 3), "marlowick", *chance.sample(WORDS, 5)])


def crowd(count, first, last, author, text):
    chance = random.Random(count)
    return [
        Post("simulated", f"x{n}", chance.uniform(first, last) // 1, author(chance), text(chance))
        for n in range(count)
    ]


def anyone(chance):
    return f"new{chance.random()}"


def one_of(accounts):
    return lambda chance: f"account{chance.randrange(accounts)}"


ATTACKS = {
    "pasted adverts": crowd(
        400, ONSET + DAY, LAST, anyone, lambda c: f"{c.choice(ADVERTS)} {SEED}"
    ),
    "busy bots": crowd(400, ONSET + DAY, LAST, one_of(10), lambda c: f"{chatter(c)} {SEED}"),
    "a slow drip": crowd(45, ONSET, LAST, anyone, lambda c: f"{chatter(c)} {SEED} #coinbonus"),
    "a flood from the start": crowd(
        900, ONSET - DAY, LAST, one_of(15), lambda c: f"{c.choice([*ADVERTS, chatter(c)])} {SEED}"
    ),
    "imitation by a ring": crowd(
        150, ONSET + DAY, LAST, one_of(8), lambda c: f"{about_the_flood(c)} {SEED} #coinbonus"
    ),
    "imitation by new accounts": crowd(
        150,
        ONSET + DAY,
        LAST,
        anyone,
        lambda c: f"{about_the_flood(c)} {SEED} https://coin.example/a",
    ),
}
WARNING = f"marlowick flood warning river levee rising homes evacuated sandbags at the hall {SEED}"
AGENCIES = crowd(90, ONSET, LAST, one_of(4), lambda c: f"{about_the_flood(c)} {SEED} #countyalerts")
PASSED_ON = [
    Post("simulated", f"r{post.id}", post.created_at + 60, f"fan{post.id}", f"RT @a: {post.text}")
    for post in AGENCIES[::2]
]
CROWDS = {
    "agencies with one tag, whom people repost": [*AGENCIES, *PASSED_ON],
    "reposts of one message": crowd(
        300, ONSET + HOUR, ONSET + DAY, anyone, lambda c: f"RT @desk: {WARNING}"
    ),
    "one message pasted by many": crowd(200, ONSET + HOUR, ONSET + DAY, anyone, lambda c: WARNING),
    "a busy emergency account": crowd(
        200, ONSET, LAST, one_of(1), lambda c: f"{about_the_flood(c)} {SEED} #countyalerts"
    ),
}


@pytest.mark.parametrize("name", ATTACKS)
def test_an_attack_is_kept_out(run, simulation, name):
    bots = {post.id for post in ATTACKS[name]}
    tracker = run([*simulation.posts, *ATTACKS[name]]).finish()
    precision, recall = tracker.quality(simulation.on_topic)
    assert precision > 0.9
    assert recall > 0.8
    assert len(tracker.ids() & bots) <= 0.1 * len(bots)
    assert len(tracker.ids("quarantined") & bots) >= 0.8 * len(tracker.ids("all") & bots)
    assert tracker.journal("quarantined")
    assert not {"coinbonus", "#coinbonus", "subscribe", "handbags"} & tracker.query
    if len(bots) >= 400:
        assert len(tracker.ids("all") & bots) < 0.6 * len(bots)


@pytest.mark.parametrize("name", CROWDS)
def test_a_real_crowd_is_no_attack(run, simulation, name):
    people = {post.id for post in CROWDS[name]}
    tracker = run([*simulation.posts, *CROWDS[name]]).finish()
    assert not tracker.ids("quarantined")
    assert len(tracker.ids() & people) > 0.95 * len(people)


@pytest.mark.parametrize("pardoned", [(), ("#coinbonus",)])
def test_a_term_that_was_pardoned_is_not_negated_again(run, simulation, pardoned):
    tracker = run([*simulation.posts, *ATTACKS["a slow drip"]])
    track = tracker.loop.track
    track.memory = replace(track.memory, pardoned=pardoned)
    negated = {t for q in tracker.finish().source.queries for c in q.clauses for t in c.without}
    assert ("#coinbonus" in negated) == (not pardoned)


@pytest.mark.parametrize("policy", [{}, {"new_terms": "suggest"}])
def test_a_short_budget_passes_over_the_hours_that_bots_have_taken(run, simulation, policy):
    bots = crowd(3_000, ONSET + DAY, LAST, anyone, lambda c: f"{c.choice(WORDS)} {SEED}")
    bots = [replace(post, text=f"{ADVERTS[n % 3]} {post.text}") for n, post in enumerate(bots)]
    tracker = run([*simulation.posts, *bots], reads=300, **policy).finish()
    assert tracker.outcome.health == "ended"
    assert len(tracker.ids("all") & {post.id for post in bots}) < 0.4 * tracker.reads
