"""From one hashtag to the whole topic, within the budget."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from knowledge.query import Clause
from knowledge.records import Post
from knowledge.store import schema
from knowledge.times import DAY, iso
from managed.sources import simulated
from managed.sources.capabilities import LIKE


def test_it_finds_the_topic_and_explains_every_term(run, simulation):
    tracker = run().finish()
    precision, recall = tracker.quality(simulation.on_topic)
    assert precision > 0.9
    assert recall > 0.85
    assert tracker.outcome.health == "ended"
    assert tracker.reads == tracker.source.billed
    look_alike = {post.id for post in simulation.posts if "tarnavale" in post.text}
    assert len(tracker.ids() & look_alike) < 0.05 * len(look_alike)

    assert "marlowick" in tracker.query
    assert tracker.query <= {row.subject for row in tracker.journal("adopted") if row.reason}
    versions = tracker.rows(schema.query_versions)
    assert versions[0].clauses == [simulated.SEED]
    assert {Clause.parse(clause).key for clause in versions[-1].clauses} == tracker.query
    assert all(len(str(query)) <= 512 for query in tracker.source.queries)
    assert all(post["clause"] for post in tracker.posts("all"))

    own = tracker.rows(schema.quality)[-1]
    assert own.precision[1] - 0.03 <= precision <= own.precision[2] + 0.03
    assert own.recall[1] - 0.03 <= recall <= own.recall[2] + 0.03


def test_the_same_input_gives_the_same_result(run):
    first, second = (run(folder=name, reads=400).finish() for name in "ab")
    assert first.posts("all") == second.posts("all")


def test_a_late_start_backfills(run, simulation):
    tracker = run(now=simulated.START + 2 * DAY).finish()
    assert min(tracker.quality(simulation.on_topic)) > 0.8


def test_a_restart_goes_on_without_paying_again(run, simulation):
    tracker = run().until(simulated.START + DAY).restart().finish()
    assert tracker.quality(simulation.on_topic)[1] > 0.85
    assert len(tracker.source.paid) < 1.1 * len(tracker.posts("all"))
    paid = tracker.reads
    assert tracker.restart().finish().reads == paid


@pytest.mark.parametrize("reads", [10, *random.Random(1).sample(range(11, 300), 3)])
def test_no_budget_is_exceeded(run, reads):
    tracker = run(reads=reads).finish()
    assert 0 < tracker.source.billed == tracker.reads <= reads


def test_a_daily_budget_holds_on_every_day(run):
    tracker = run(reads=60, per="day").finish()
    by_day = Counter()
    for row in tracker.rows(schema.spend):
        by_day[row.day] += row.reads
    assert max(by_day.values()) <= 60
    assert sum(spent > 40 for spent in by_day.values()) >= 5


def test_a_short_budget_samples_across_time_with_weights(run, simulation):
    tracker = run(reads=300).finish()
    true = Counter(iso(p.created_at)[:10] for p in simulation.posts if p.id in simulation.on_topic)
    weighted = Counter()
    for post in tracker.posts():
        weighted[post["created_at"][:10]] += post["weight"] or 0
    assert tracker.reads > 280
    assert len(weighted) >= 5
    assert sum(abs(weighted[day] - true[day]) for day in true) < 0.35 * true.total()


def test_without_counts_a_sample_has_no_weights(run):
    tracker = run(reads=100, like=LIKE["bluesky"], strategy="seed-only").finish()
    assert {post["weight"] for post in tracker.posts()} <= {None, 1}
    assert None in {post["weight"] for post in tracker.posts()}


def test_it_tracks_on_a_source_with_no_or_and_no_counts(run, simulation):
    tracker = run(like=LIKE["bluesky"]).finish()
    assert min(tracker.quality(simulation.on_topic)) > 0.8
    assert tracker.source.counts == 0


def test_a_word_seed_with_examples(run, simulation):
    examples = [post.text for post in simulation.posts if post.id in simulation.on_topic][:20]
    tracker = run(seeds=["ellerbeck", "#nosuchtag"], examples=examples).finish()
    assert min(tracker.quality(simulation.on_topic)) > 0.8


def test_the_seed_alone_is_exactly_its_posts(run, simulation):
    tagged = {post.id for post in simulation.posts if simulated.SEED in post.text}
    assert run(strategy="seed-only").finish().ids() == tagged


def test_the_other_baselines_grow_the_query_their_own_way(run):
    hashtags = run(folder="a", strategy="every-hashtag").until(simulated.START + 2 * DAY).query
    assert "#ellerbeckrising" in hashtags
    assert all(term.startswith("#") for term in hashtags)
    words = run(folder="b", strategy="frequent-terms").finish()
    sizes = [len(version.clauses) for version in words.rows(schema.query_versions)]
    assert sizes[:4] == [1, 11, 12, 13]


def test_the_policy_pins_bans_and_leaves_out_reposts(run):
    tracker = run(pinned=["sandbags levee"], banned=["marlowick"], reposts=False)
    tracker.until(simulated.START + DAY)
    assert "levee sandbags" in tracker.query
    asked = {t for query in tracker.source.queries for c in query.clauses for t in c.terms}
    assert not any("marlowick" in term.lstrip("#").split() for term in asked)
    assert not any(post["text"].startswith("RT ") for post in tracker.posts("all"))


def test_terms_can_wait_for_approval(run):
    tracker = run(new_terms="suggest").until(simulated.START + DAY)
    assert tracker.query == {simulated.SEED}
    assert "marlowick" in {row.key for row in tracker.rows(schema.clauses, state="suggested")}
    tracker.write(schema.orders, kind="accept", subject="marlowick")
    assert tracker.finish().query == {simulated.SEED, "marlowick"}


@pytest.mark.parametrize("seed", ["thanks @desk for helping", "please rt this", "#東京地震速報"])
def test_an_odd_seed_delivers_its_posts_across_a_restart(run, seed):
    posts = [
        Post("simulated", str(n), simulated.START + n * 3_000, f"a{n}", f"{seed} 避難所 w{n} x{n}")
        for n in range(60)
    ]
    tracker = run(posts, seeds=[seed]).until(simulated.START + DAY).restart().finish()
    assert len(tracker.ids()) == 60
    assert all(row.key == Clause.parse(row.clause).key for row in tracker.rows(schema.clauses))


def test_with_reads_to_spare_every_whole_day_has_weight_one(run):
    tracker = run(reads=None, start="2026-06-04", end="2026-06-06").finish()
    assert {post["weight"] for post in tracker.posts()} == {1}


def test_a_mistaken_negation_is_undone_and_its_posts_fetched(run, simulation):
    tracker = run().until(simulated.START + DAY)
    track = tracker.loop.track
    seed = track.clauses[simulated.SEED]
    track.clauses[seed.key] = replace(seed, clause=Clause(seed.clause.terms, ("marlowick",)))
    tracker.finish()
    assert [row.subject for row in tracker.journal("widened")][:1] == [simulated.SEED]
    assert "marlowick" in tracker.restart().loop.track.memory.pardoned
    assert {p.id for p in simulation.posts if simulated.SEED in p.text} <= tracker.ids("all")


def test_a_backfill_seconds_after_a_poll_negates_what_was_bought(run):
    tracker = run(now=simulated.START + DAY)
    for _ in range(25):
        tracker.loop.cycle()
        tracker.clock.now += 1  # a live clock moves on between cycles
    spend = tracker.rows(schema.spend)
    assert sum(row.repeat_reads for row in spend) < 0.25 * tracker.reads


def test_an_authors_other_posts_are_not_taken_for_the_topic(run):
    texts = (f"{simulated.SEED} river level rising", "other thing")
    posts = [
        Post("simulated", str(n), simulated.START + n * 3_600, str(n % 9), f"{texts[n % 2]} {n}")
        for n in range(40)
    ]
    assert run(posts).finish().ids() == {post.id for post in posts[::2]}


def test_posts_with_two_clauses_are_not_left_to_each_other(run):
    """The seed's bare word is probed without the seed, long before the seed's backlog is read."""
    chance = random.Random(0)
    words = ["river", "levee", "rain", "bridge", "rescue", "shelter", "sandbags", "storm"]
    posts = [
        Post(
            "simulated",
            str(n),
            simulated.START + n * 180,
            f"a{n}",
            f"{'#' * (n % 300 > 0)}marlowick {' '.join(chance.sample(words, 4))} w{n}",
        )
        for n in range(1_200)
    ]
    tracker = run(posts, seeds=["#marlowick"], now=posts[-1].created_at, reads=None).finish()
    assert "marlowick" in tracker.query
    assert {post.id for post in posts if "#" in post.text} <= tracker.ids("all")


def test_one_post_on_the_seed_is_enough_to_try_its_word(run):
    texts = ["#marlowick is under water", *(f"marlowick under water, street {n}" for n in range(8))]
    posts = [
        Post("simulated", str(n), simulated.START + n, f"a{n}", t) for n, t in enumerate(texts)
    ]
    assert len(run(posts, seeds=["#marlowick"]).finish().ids("all")) == len(posts)
