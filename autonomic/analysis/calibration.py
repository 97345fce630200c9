"""How much each piece of evidence counts.

The weights are logistic regressions, fitted by `benchmarks/calibrate.py` on labelled topics. They
are the same for every topic, and name no word.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import orjson

from knowledge.language.corpus import Floats

WEIGHTS_FILE = Path(__file__).with_name("calibration.json")
WEIGHTS: dict[str, dict[str, float]] = orjson.loads(WEIGHTS_FILE.read_bytes())


def weigh(model: str, features: Mapping[str, Floats | float]) -> Floats:
    """The log odds that the features give."""
    weights = WEIGHTS[model]
    return np.asarray(sum((weights[name] * v for name, v in features.items()), weights["bias"]))
