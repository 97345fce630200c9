"""The tracker estimates its own quality, and acts on it."""

from dataclasses import replace

import cvxpy
import numpy as np
import pytest

from autonomic.analysis.agreement import error_rates
from autonomic.planning.mending import mend
from knowledge.records import Estimate, Post
from knowledge.store import schema
from knowledge.times import DAY, HOUR
from managed.sources.simulated import LAST, ONSET, SEED, START


def votes_with(errors, shared, seed):
    """Voters who, for a share of the items, all draw their luck from one throw."""
    chance = np.random.default_rng(seed)
    truth = chance.random(40_000) < 0.4
    throws = chance.random((len(truth), len(errors)))
    together = chance.random(len(truth)) < shared
    throws[together] = throws[together, :1]
    return truth[:, None] ^ (throws < errors)


@pytest.mark.parametrize("seed", range(4))
def test_agreement_recovers_independent_errors_and_brackets_correlated_ones(seed):
    errors = np.random.default_rng(seed).uniform(0.03, 0.35, 3)
    independent = error_rates(votes_with(errors, 0, seed))
    assert [rate.estimate for rate in independent] == pytest.approx(errors, abs=0.02)
    for rate, error in zip(error_rates(votes_with(errors, 0.6, seed)), errors, strict=True):
        assert rate.low - 0.01 <= error <= rate.high + 0.01
        assert rate.low - 1e-4 <= rate.estimate <= rate.high + 1e-4


def test_a_solver_failure_costs_only_the_agreement(run, simulation, monkeypatch):
    def fail(*_, **__):
        raise cvxpy.SolverError

    monkeypatch.setattr(cvxpy.Problem, "solve", fail)
    tracker = run().finish()
    assert tracker.loop.analysis.opinions.panels
    assert tracker.loop.analysis.opinions.error_rates is None
    assert tracker.quality(simulation.on_topic)[1] > 0.85


def test_little_evidence_is_said_and_widens_the_interval(run):
    rows = [row for row in run().finish().rows(schema.quality) if row.delivered]
    first, last = rows[0], rows[-1]
    assert "little evidence" in first.note
    assert not last.note
    assert first.recall[2] - first.recall[1] > last.recall[2] - last.recall[1]


def label(tracker, count, relevant, *, random):
    rows = tracker.rows(schema.verdicts, relevant=True)
    posts = [rows[place].post for place in np.random.default_rng(0).permutation(len(rows))[:count]]
    for number, post in enumerate(posts):
        tracker.write(schema.labels, post=post, relevant=relevant(number), random=random)
    return posts


def test_random_labels_measure_and_do_not_teach(run):
    tracker = run().finish()
    before = tracker.loop.analysis
    posts = label(tracker, 100, lambda number: number % 10 < 7, random=True)
    after = tracker.finish().loop.analysis
    assert after.quality.precision.estimate == pytest.approx(0.72, abs=0.07)
    assert after.quality.precision.high - after.quality.precision.low < 0.2
    assert np.array_equal(after.opinions.votes, before.opinions.votes)
    verdicts = {row.post: row.relevant for row in tracker.rows(schema.verdicts)}
    assert [verdicts[post] for post in posts] == [number % 10 < 7 for number in range(100)]


def test_chosen_labels_teach_and_do_not_measure(run):
    tracker = run().finish()
    before = tracker.loop.analysis
    label(tracker, 12, lambda _: False, random=False)
    after = tracker.finish().loop.analysis
    assert after.opinions.lessons == 12
    assert after.quality.precision.estimate > before.quality.precision.estimate - 0.05


def test_a_wrong_term_is_retired_cheaply_and_its_posts_rejected(run):
    tracker = run().until(START + DAY)
    tracker.write(schema.orders, kind="accept", subject="people")
    tracker.finish()
    assert "people" in {row.subject for row in tracker.journal("adopted")}
    assert "people" not in tracker.query
    fetched = tracker.rows(schema.verdicts, clause="people")
    assert len(fetched) < 0.05 * 2_500
    assert sum(row.relevant for row in fetched) <= 3


def test_a_fall_in_quality_rolls_back_the_new_doubtful_clause(run):
    tracker = run().until(START + DAY)
    seen, analysis = tracker.loop.seen, tracker.loop.analysis
    scores = analysis.scores.copy()
    scores[analysis.survey.appraisals["marlowick"].margin.rows] = 0.5
    quality = replace(analysis.quality, precision=Estimate(0.65, 0.5, 0.8))
    memory = replace(seen.memory, sound_query=(SEED,), sound_precision=0.9)
    [change], memory = mend(
        replace(seen, memory=memory), replace(analysis, scores=scores, quality=quality)
    )
    assert (change.entry.event, change.record.key, change.record.state) == (
        "rolled back",
        "marlowick",
        "retired",
    )
    assert "marlowick" in memory.barred


def test_quality_under_the_floor_falls_back_to_the_seeds(run):
    tracker = run().until(START + DAY)
    label(tracker, 60, lambda number: number < 6, random=True)
    tracker.until(START + 3 * DAY)
    assert tracker.journal("fell back")
    assert tracker.query == {SEED}
    assert tracker.outcome.health == "degraded"
    explored = tracker.source.counts
    assert tracker.until(START + 4 * DAY).source.counts == explored


def test_an_operator_rolls_back_to_a_version(run):
    tracker = run().until(START + DAY)
    tracker.write(schema.orders, kind="rollback", subject="1")
    tracker.finish()
    assert "marlowick" not in tracker.query
    assert [SEED] in [version.clauses for version in tracker.rows(schema.query_versions)[1:]]


def test_a_dead_topic_is_polled_rarely_and_its_revival_noticed(run, simulation):
    alive = [
        p for p in simulation.posts if p.id not in simulation.on_topic or p.created_at < ONSET + DAY
    ]
    again = [
        Post(
            "simulated", f"r{n}", LAST + 5 * DAY + n * HOUR, f"a{n}", f"marlowick levee {n} {SEED}"
        )
        for n in range(60)
    ]
    tracker = run([*alive, *again], strategy="seed-only").until(LAST + 3 * DAY)
    assert tracker.outcome.health == "idle"
    assert tracker.finish().journal("topic revived")
    assert {post.id for post in again} <= tracker.ids()


def test_it_points_out_an_overlap_and_a_rival_story(run):
    run(topic="first", strategy="seed-only", seeds=["marlowick"]).finish()
    second = run(topic="second", pinned=["flood"]).finish()
    assert [row.subject for row in second.journal("overlap")] == ["first"]
    assert any("tarnavale" in row.subject for row in second.journal("rival story"))
