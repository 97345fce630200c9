"""Settings for a process that runs the loop. They must be made before numpy is imported."""

import gc
import os


def prepare_to_compute() -> None:
    # The arrays are small, so more threads only spin; and the many posts hold no cycles.
    for pool in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(pool, "1")
    gc.set_threshold(200_000)
