"""The rules of the engagement watch on real cascades, each over its first seven days.

The adaptive rule was fitted on the even lines of the file, so the odd ones are held out.
"""

import gzip
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple

import orjson
import typer

from knowledge.policies.watch import Watch
from knowledge.store.watches import Reading
from knowledge.times import DAY, HOUR, MINUTE
from managed.engagement.rules import first_wait, next_wait

CASCADES = Path(__file__).parents[2] / "shared" / "data" / "cascades.jsonl.gz"
HORIZON = 7 * DAY


class Rule(NamedTuple):
    first: float
    wait: Callable[[Sequence[Reading]], float | None]

    @classmethod
    def of(cls, watch: Watch) -> "Rule":
        return cls(first_wait(watch), partial(next_wait, watch, 0))


class Score(NamedTuple):
    missed: float  # the share of reactions that came after the last poll
    lag: float  # the mean wait of the others for the next poll, in minutes
    polls: float  # for each cascade


RULES = {
    "hourly, never stops": Rule(HOUR, lambda _: HOUR),
    "penza": Rule.of(Watch(rule="penza")),
    "adaptive": Rule.of(Watch()),
}


def load(path: Path) -> list[list[float]]:
    """Each cascade's reactions, in seconds from its post."""
    with gzip.open(path) as lines:
        cascades = [sorted(orjson.loads(line)["minutes"]) for line in lines]
    return [[m * MINUTE for m in minutes if m * MINUTE <= HORIZON] for minutes in cascades]


def score(rule: Rule, cascades: Sequence[Sequence[float]]) -> Score:
    """A rule sees only the counts at its own polls."""
    caught, lag, polls = 0, 0.0, 0
    for times in cascades:
        series: list[Reading] = []
        at, seen, wait = 0.0, 0, rule.first or None
        while wait is not None and (at := at + wait) <= HORIZON:
            count = bisect_right(times, at)
            lag += at * (count - seen) - sum(times[seen:count])
            series.append(Reading(at, (0, count, 0)))
            seen, wait = count, rule.wait(series)
        caught, polls = caught + seen, polls + len(series)
    missed = 1 - caught / sum(map(len, cascades))
    return Score(missed, lag / caught / MINUTE, polls / len(cascades))


def main(path: Annotated[Path, typer.Argument(exists=True)] = CASCADES) -> None:
    cascades = load(path)
    parts = {"fitted": cascades[::2], "held out": cascades[1::2], "all": cascades}
    print(f"{'rule':20} {'cascades':9} {'missed':>7} {'lag, min':>9} {'polls':>6}")
    for name, rule in RULES.items():
        for part, some in parts.items():
            missed, lag, polls = score(rule, some)
            print(f"{name:20} {part:9} {missed:7.2%} {lag:9.1f} {polls:6.1f}")


if __name__ == "__main__":
    typer.run(main)
