"""Times each feature against its target. Every time is CPU time, and every ratio is of one run."""

import argparse
import shutil
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from benchmarks.speed.parts import PARTS, report_of


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of: {', '.join(PARTS)}")
    parser.add_argument("--twarc2", type=Path, default=shutil.which("twarc2"))
    options = parser.parse_args()
    if unknown := set(options.parts).difference(PARTS):
        parser.error(f"there is no part called {min(unknown)!r}")
    # Two at a time, and a third for `idle`, which sleeps.
    chosen = [part for part in PARTS if part in options.parts or not options.parts]
    with ProcessPoolExecutor(2 + ("idle" in chosen), max_tasks_per_child=1) as pool:
        for done in as_completed(pool.submit(report_of, part, options.twarc2) for part in chosen):
            print(done.result(), end="", flush=True)


if __name__ == "__main__":
    main()
