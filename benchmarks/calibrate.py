"""Fit the weights in autonomic/calibration.json, on topics that the yardstick does not use.

The weights steer what the tracker reads, and so what they are fitted on. Each round therefore runs
the tracker with the last round's weights, and adds what it met to the sample.

    python -m benchmarks.calibrate [ROUNDS]
"""

import json
import re
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from autonomic import calibration
from autonomic.evidence import Features
from autonomic.loop import Loop
from autonomic.opinions import verdict_features
from benchmarks.scenarios import Scenario, quietly, scenarios, track, truth_of
from knowledge.corpus import Floats, Mask, Rows

POSTS_A_CLAUSE = 3
RIDGE = 0.002
LIKENESS = 0.003  # pulls a feature's weights for running stories and for events together
# Which way each feature must point. It keeps a few topics' quirks out of the weights.
AGAINST = ("everyday", "excess", "quiet", "strange")
EITHER_WAY = {"bias", "spread", "reference", "length", "several words", "in topic", "by seed"}


class Sample(NamedTuple):
    model: str
    scenario: str
    features: dict[str, Floats]
    on_topic: Mask
    weight: float  # of each post


def collect(scenario: Scenario, late: float) -> list[Sample]:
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
                features = found.features | {"suddenness": found.suddenness}
                draw("post", rows, features, POSTS_A_CLAUSE, min(len(rows), 300) ** 0.6)

    with tempfile.TemporaryDirectory() as folder:
        loop = track(scenario, Path(folder), look_on, late=late)
        on_topic = truth_of(loop, scenario)
    assert loop.analysis
    features = verdict_features(loop.analysis.survey, loop.analysis.opinions)
    features["suddenness"] = loop.analysis.survey.reference.suddenness
    draw("verdict", np.arange(len(on_topic)), features, 2_000, 1)
    return [Sample(m, scenario.name, columns, on_topic[rows], w) for m, rows, columns, w in met]


def fit(samples: list[Sample], names: list[str]) -> dict[str, list[float]]:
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
    sudden = np.concatenate([sample.features["suddenness"] for sample in samples])
    blend = np.column_stack([1 - sudden, sudden])
    is_slope = np.arange(len(names) + 1)[:, None] < len(names)

    def loss(flat: Floats) -> tuple[float, Floats]:
        fitted = flat.reshape(-1, 2)
        odds = (scaled @ fitted * blend).sum(axis=1)
        pull = RIDGE / 2 * fitted * is_slope + LIKENESS * (fitted - fitted.mean(1, keepdims=True))
        misfit = weights @ (np.logaddexp(0, odds) - on_topic * odds)
        gradient = scaled.T @ ((weights * (expit(odds) - on_topic))[:, None] * blend)
        return misfit + np.sum(pull * fitted) / 2, (gradient + pull).ravel()

    bounds = [
        (None, None) if name in EITHER_WAY else (None, 0) if name.startswith(AGAINST) else (0, None)
        for name in [*names, "bias"]
        for _ in range(2)
    ]
    fitted = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x.reshape(-1, 2)
    slopes = fitted[:-1] / spread[:, None]
    found = {"bias": fitted[-1] - middle @ slopes, **dict(zip(names, slopes, strict=True))}
    return {name: pair.round(3).tolist() for name, pair in found.items()}


def refit(samples: list[Sample]) -> None:
    of_posts = [sample for sample in samples if sample.model == "post"]
    of_verdicts = [sample for sample in samples if sample.model == "verdict"]
    names = list(of_posts[0].features)[:-1]
    unread = names[: names.index("typical")]  # all that is known before a post is read
    calibration.WEIGHTS.update(
        price=fit(of_posts, unread),
        post=fit(of_posts, names),
        verdict=fit(of_verdicts, list(of_verdicts[0].features)[:-1]),
    )
    calibration.WEIGHTS_FILE.write_text(
        re.sub(r"\[\s+(\S+)\s+(\S+)\s+]", r"[\1 \2]", json.dumps(calibration.WEIGHTS, indent=1))
        + "\n"
    )


def main(rounds: int) -> None:
    samples: list[Sample] = []
    for number in range(rounds):
        fitting = list(scenarios("fitting", draw=number))
        late = [86_400 * ((number + place) % 3 == 0) for place in range(len(fitting))]
        with ProcessPoolExecutor(2, initializer=quietly) as pool:
            samples += [sample for found in pool.map(collect, fitting, late) for sample in found]
        refit(samples)
        print(f"round {number + 1}: fitted on {sum(len(s.on_topic) for s in samples)} posts")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2)
