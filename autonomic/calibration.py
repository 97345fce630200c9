"""How much each piece of evidence counts.

The weights are logistic regressions, fitted by `benchmarks/calibrate.py` on labelled topics. They
are the same for every topic, and name no word.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import orjson

from knowledge.corpus import Floats

WEIGHTS_FILE = Path(__file__).with_name("calibration.json")
WEIGHTS: dict[str, dict[str, list[float]]] = orjson.loads(WEIGHTS_FILE.read_bytes())


def weigh(model: str, features: Mapping[str, Floats | float], suddenness: float) -> Floats:
    """The log odds that the features give. Each has a weight for a running story and one for a
    sudden event, and a topic lies somewhere between.
    """
    odds: Floats | float = 0
    for name, value in {**features, "bias": 1}.items():
        running, sudden = WEIGHTS[model][name]
        odds = odds + (running + (sudden - running) * suddenness) * value
    return np.asarray(odds)
