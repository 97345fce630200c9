"""How the service lasts: `python -m benchmarks.endurance kills` and `... month`."""

import argparse
import logging
import resource
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

import structlog

from console.computing import prepare_to_compute

COMPARED_DAYS = 3


def kills(folder: Path, count: int, seed: int) -> None:
    from benchmarks.kills import ALL_NETWORKS, survive

    for name, networks in (("every network", ALL_NETWORKS), ("X under a tight cap", ["x"])):
        (folder / name).mkdir()
        found = survive(folder / name, count, seed, networks, tight_cap=len(networks) == 1)
        print(f"{count} kills, {name}: {found}", flush=True)


def month(folder: Path, length: int) -> None:
    from benchmarks.month import live_through

    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING))
    days = []
    for day in live_through(folder, length):
        print(day, flush=True)
        days.append(day)
    early = sorted(days, key=lambda day: abs(day.posts - 100_000))[:COMPARED_DAYS]
    then, now = (
        statistics.fmean([day.cycle_seconds for day in some], [day.cycles for day in some])
        for some in (early, days[-COMPARED_DAYS:])
    )
    print(f"A cycle takes {then:.2f} s near 100,000 posts, and {now:.2f} s at {days[-1].posts:,}:")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{now / then:.2f} times as long. Memory peaked at {peak:.0f} MB.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", choices=["kills", "month"])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--days", type=int, default=30)
    options = parser.parse_args()
    prepare_to_compute()
    with TemporaryDirectory() as folder:
        if options.run == "kills":
            kills(Path(folder), options.kills, options.seed)
        else:
            month(Path(folder), options.days)


if __name__ == "__main__":
    main()
