"""Fit autonomic/analysis/calibration.json, on topics that the yardstick does not use.

The weights steer what the tracker reads, and so what they are fitted on. Each round therefore runs
the tracker with the last round's weights, and adds what it met to the sample.

    python -m benchmarks.calibrate [ROUNDS]
"""

import json
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from autonomic.analysis import calibration
from autonomic.analysis.evidence import Features
from autonomic.analysis.opinions import verdict_features
from autonomic.loop import Loop
from benchmarks.scenarios import Scenario, quietly, scenarios, track, truth_of
from knowledge.language.corpus import Floats, Mask, Rows
from knowledge.times import DAY

Weights = dict[str, dict[str, float]]

POSTS_A_CLAUSE = 3
# The posts are many, but the topics are few: cross-validation by topic asks for this much.
RIDGE_A_FEATURE = 0.0006
# Which way each feature must point. It keeps a few topics' quirks out of the weights.
AGAINST = ("everyday", "excess", "quiet", "strange", "unknown")
EITHER_WAY = {"bias", "spread", "reference", "length", "by seed"}


class Sample(NamedTuple):
    model: str
    scenario: str
    features: dict[str, Floats]
    on_topic: Mask
    weight: float  # of each post


def collect(scenario: Scenario, late: float, tight: bool) -> list[Sample]:
    random = np.random.default_rng(0)
    met: list[tuple[str, Rows, dict[str, Floats], float]] = []

    def draw(model: str, rows: Rows, features: Features, most: int, weight: float) -> None:
        chosen = random.permutation(len(rows))[:most]
        columns = {name: np.broadcast_to(v, len(rows))[chosen] for name, v in features.items()}
        met.append((model, rows[chosen], columns, weight / len(chosen)))

    def look_on(loop: Loop) -> None:
        assert loop.analysis
        for found in loop.analysis.survey.appraisals.values():
            if found.features:
                rows = found.margin.rows
                draw("post", rows, found.features, POSTS_A_CLAUSE, min(len(rows), 300) ** 0.6)

    with tempfile.TemporaryDirectory() as folder:
        loop = track(scenario, Path(folder), look_on, late=late, tight=tight)
        on_topic = truth_of(loop, scenario)
    assert loop.analysis
    features = verdict_features(loop.analysis.survey, loop.analysis.opinions)
    draw("verdict", np.arange(len(on_topic)), features, 2_000, 1)
    return [Sample(m, scenario.name, columns, on_topic[rows], w) for m, rows, columns, w in met]


def fit(samples: list[Sample], names: list[str]) -> dict[str, float]:
    """Logistic regression in which every scenario weighs the same."""
    columns = np.column_stack([np.concatenate([s.features[n] for s in samples]) for n in names])
    on_topic = np.concatenate([sample.on_topic for sample in samples])
    sizes = [len(sample.on_topic) for sample in samples]
    weights = np.repeat([sample.weight for sample in samples], sizes)
    scenario = np.repeat(np.unique([s.scenario for s in samples], return_inverse=True)[1], sizes)
    weights /= np.bincount(scenario, weights)[scenario] * (scenario.max() + 1)
    middle = weights @ columns
    spread = np.sqrt(weights @ (columns - middle) ** 2) + 1e-9
    scaled = np.column_stack([(columns - middle) / spread, np.ones(len(columns))])
    ridge = RIDGE_A_FEATURE * len(names) * (np.arange(len(names) + 1) < len(names))

    def loss(fitted: Floats) -> tuple[float, Floats]:
        odds = scaled @ fitted
        misfit = weights @ (np.logaddexp(0, odds) - on_topic * odds)
        gradient = scaled.T @ (weights * (expit(odds) - on_topic))
        return misfit + ridge @ fitted**2 / 2, gradient + ridge * fitted

    bounds = [
        (None, None) if name in EITHER_WAY else (None, 0) if name.startswith(AGAINST) else (0, None)
        for name in [*names, "bias"]
    ]
    fitted = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    slopes = fitted[:-1] / spread
    found = {"bias": fitted[-1] - middle @ slopes, **dict(zip(names, slopes, strict=True))}
    return {name: round(float(weight), 3) for name, weight in found.items()}


def weights_from(samples: list[Sample], without: tuple[str, ...] = ()) -> Weights:
    """A feature with one of the words `without` in its name gets no weight."""

    def fitted(chosen: list[Sample], names: list[str]) -> dict[str, float]:
        kept = [name for name in names if not any(word in name for word in without)]
        return dict.fromkeys(["bias", *names], 0.0) | fit(chosen, kept)

    of_posts = [sample for sample in samples if sample.model == "post"]
    of_verdicts = [sample for sample in samples if sample.model == "verdict"]
    names = list(of_posts[0].features)
    unread = names[: names.index("typical")]  # all that is known before a post is read
    return {
        "price": fitted(of_posts, unread),
        "post": fitted(of_posts, names),
        "verdict": fitted(of_verdicts, list(of_verdicts[0].features)),
    }


def sample_round(number: int) -> list[Sample]:
    """A third of the scenarios start a day late, and a third have a tight budget."""
    fitting = list(scenarios("fitting", draw=number))
    late = [DAY * ((number + place) % 3 == 0) for place in range(len(fitting))]
    tight = [(number + place) % 3 == 1 for place in range(len(fitting))]
    with ProcessPoolExecutor(2, initializer=quietly) as pool:
        return [sample for found in pool.map(collect, fitting, late, tight) for sample in found]


def main(rounds: int) -> None:
    samples: list[Sample] = []
    for number in range(rounds):
        samples += sample_round(number)
        calibration.WEIGHTS.update(weights_from(samples))
        calibration.WEIGHTS_FILE.write_text(json.dumps(calibration.WEIGHTS, indent=1) + "\n")
        print(f"round {number + 1}: fitted on {sum(len(s.on_topic) for s in samples)} posts")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 3)
