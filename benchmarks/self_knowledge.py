"""How well the tracker knows its own quality, and how it recovers from a wrong term.

python -m benchmarks.self_knowledge [PART ...]
"""

import math
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from sqlalchemy import func, select

from autonomic import analyze
from autonomic.analysis import opinions
from autonomic.loop import Loop
from benchmarks.scenarios import (
    Figures,
    Scenario,
    each,
    measure,
    print_means,
    scenarios,
    track,
    truth_of,
)
from knowledge.dates import parse_moment
from knowledge.store import schema

LABELS = 50
WRONG_TERM = "birthday"  # common in any traffic, and in none of the topics


def estimate(scenario: Scenario, *, tight: bool) -> Figures:
    spent = [0.0]

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            began = time.process_time()
            result = function(*arguments)
            spent[0] += time.process_time() - began
            return result

        return call

    began = time.process_time()
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(analyze, "assess", timed(vars(analyze)["assess"])),
        patch.object(opinions, "error_rates", timed(vars(opinions)["error_rates"])),
    ):
        loop = track(scenario, Path(folder), tight=tight)
        figures = {"share of time": spent[0] / (time.process_time() - began)}
        true = measure(loop, scenario)
        assert loop.analysis and loop.analysis.quality
        for name in ("precision", "recall"):
            claimed = getattr(loop.analysis.quality, name)
            figures[f"{name} error"] = abs(claimed.estimate - true[name])
            figures[f"{name} held"] = claimed.low <= true[name] <= claimed.high
            figures[f"{name} width"] = claimed.high - claimed.low
        return figures | _agreement(loop, scenario) | {"labelled error": _labelled(loop, scenario)}


def _agreement(loop: Loop, scenario: Scenario) -> Figures:
    """The classifiers' mean accuracy as agreement alone gives it, beside the true one."""
    assert loop.analysis
    found = loop.analysis.opinions
    if not found.error_rates:
        return dict.fromkeys(("accuracy by agreement", "true accuracy"), math.nan)
    right = (found.votes > 0) == truth_of(loop, scenario)[:, None]
    claimed = 1 - np.mean([rate.estimate for rate in found.error_rates])
    return {"accuracy by agreement": float(claimed), "true accuracy": float(right.mean())}


def _labelled(loop: Loop, scenario: Scenario) -> float:
    """The error in precision once an operator has labelled posts drawn at random."""
    assert loop.analysis
    numbers, on_topic = loop.analysis.survey.reference.corpus.numbers, truth_of(loop, scenario)
    drawn = np.random.default_rng(0).permutation(np.flatnonzero(loop.analysis.relevant))[:LABELS]
    label = {"topic": loop.track.policy.topic, "random": True, "at": 0}
    rows = [{**label, "post": int(numbers[r]), "relevant": bool(on_topic[r])} for r in drawn]
    with loop.track.database.write() as connection:
        connection.execute(schema.labels.insert(), rows)
    loop.cycle()
    assert loop.analysis.quality
    return abs(loop.analysis.quality.precision.estimate - measure(loop, scenario)["precision"])


def force_wrong_term(scenario: Scenario) -> Figures:
    start = parse_moment(scenario.truth["start"])
    forced: list[bool] = []

    def step_in(loop: Loop) -> None:
        end = loop.track.source.capabilities.end or 0
        if not forced and loop.track.clock() > start + 0.3 * (end - start):
            order = {"topic": loop.track.policy.topic, "at": 0, "kind": "accept"}
            with loop.track.database.write() as connection:
                connection.execute(schema.orders.insert(), {**order, "subject": WRONG_TERM})
            forced.append(True)

    with tempfile.TemporaryDirectory() as folder:
        loop = track(scenario, Path(folder), step_in)
        fetched = select(func.count()).where(schema.verdicts.c.clause == WRONG_TERM)
        with loop.track.database.read() as connection:
            paid = connection.scalar(fetched) or 0
            delivered = connection.scalar(fetched.where(schema.verdicts.c.relevant)) or 0
        return {
            "retired": not loop.track.clauses[WRONG_TERM].is_active,
            "share of budget": paid / scenario.budget(tight=False),
            "posts left delivered": delivered,
            "f1": measure(loop, scenario)["f1"],
        }


def estimates() -> None:
    for name, tight in (("yardstick", False), ("yardstick", True), ("unseen", False)):
        results = each(partial(estimate, tight=tight), scenarios(name))
        print_means(f"{name}, tight budget" if tight else name, results)


def wrong_term() -> None:
    results = each(force_wrong_term, scenarios("yardstick"))
    print_means("a wrong term, forced in", results)
    print(f"largest share of budget {max(r['share of budget'] for r in results.values()):.3f}")


if __name__ == "__main__":
    for part in (estimates, wrong_term):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
