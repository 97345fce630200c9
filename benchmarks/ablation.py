"""What each mechanism earns: the tracker's figures with one at a time taken out.

A kind of evidence is taken out by fitting the weights again without it, on one round of the
fitting set.

    python -m benchmarks.ablation [SET [MECHANISM ...]]
"""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any
from unittest.mock import patch

from autonomic.analysis import calibration
from autonomic.analysis.guard import Threats
from benchmarks import calibrate
from benchmarks.scenarios import Figures, Scenario, each, print_means, scenarios
from benchmarks.tracking import run

# The words by which each kind's features are known.
EVIDENCE = {
    "nothing, refitted": (),
    "time": ("timing", "rise", "intensity", "excess", "quiet", "surge"),
    "wording": ("typical", "strange", "unknown", "length"),
    "word frequencies": ("lift", "everyday"),
    "names": ("name",),
    "languages": ("language",),
    "classifiers": ("vote", "bayes", "svm", "slda"),
}
# What each step's function is replaced by.
STEPS: dict[str, dict[str, Callable[..., Any]]] = {
    "nothing": {},
    "seed's words": {"autonomic.analysis.proposals._from_seeds": lambda *_: ()},
    "graph": {"autonomic.analysis.proposals._from_graph": lambda *_: ()},
    "guard": {"autonomic.analyze.inspect": lambda seen, *_: Threats.none(len(seen.corpus))},
}


def run_without(scenario: Scenario, step: str, weights: calibrate.Weights) -> Figures:
    with ExitStack() as stack:
        stack.enter_context(patch.dict(calibration.WEIGHTS, weights))
        for name, stand_in in STEPS.get(step, {}).items():
            stack.enter_context(patch(name, stand_in))
        return run(scenario)


def main(set_name: str = "yardstick", *chosen: str) -> None:
    samples: list[calibrate.Sample] = []
    for name in chosen or (*STEPS, *EVIDENCE):
        weights = calibration.WEIGHTS
        if name in EVIDENCE:
            samples = samples or calibrate.sample_round(0)
            weights = calibrate.weights_from(samples, without=EVIDENCE[name])
        results = each(partial(run_without, step=name, weights=weights), scenarios(set_name))
        worst = min(figures["f1"] for figures in results.values())
        print_means(f"without {name}", {k: r | {"worst": worst} for k, r in results.items()})


if __name__ == "__main__":
    main(*sys.argv[1:])
