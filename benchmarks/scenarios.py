"""Labelled streams for the benchmarks, composed by the yardstick that lies beside the checkout.

Three sets: the yardstick's own scenarios; `fitting`, from topics that the yardstick does not use,
on which the calibration is fitted; and `unseen`, new seeds and topics that nothing is tuned on.
"""

import gzip
import importlib
import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import structlog
from threadpoolctl import threadpool_limits

import daemon
from autonomic.loop import Loop
from knowledge.database import Database
from knowledge.dates import parse_moment
from knowledge.policy import Budget, Policy
from knowledge.query import term_from
from managed.archives import read_posts
from managed.clock import VirtualClock
from managed.sources.capabilities import LIKE
from managed.sources.replay import ReplaySource

YARDSTICK = Path(__file__).parents[2] / "shared" / "yardstick"
CACHE = Path(tempfile.gettempdir(), "yardstick")
SETS = json.loads(Path(__file__).with_name("scenarios.json").read_text(encoding="utf-8"))


def yardstick(module: str) -> Any:
    if not YARDSTICK.exists():
        sys.exit(f"The benchmarks need the yardstick's streams and scorer in {YARDSTICK}.")
    if str(YARDSTICK) not in sys.path:
        sys.path.append(str(YARDSTICK))
    return importlib.import_module(module)


def quietly() -> None:
    """Set up a process that runs benchmarks beside another: no log, and one thread."""
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("critical"))
    threadpool_limits(1)


def home_of(set_name: str, draw: int = 0) -> Path:
    """A folder that the yardstick's scripts take as `--home`.

    They seed their chance with a topic's name, so renaming the topics gives another `draw`: the
    other stories then fall at other times.
    """
    if set_name == "yardstick":
        return YARDSTICK
    home = CACHE / f"{set_name}-{draw}"
    corpus = home / "corpora" / "topics.jsonl.gz"
    if not corpus.exists():
        corpus.parent.mkdir(parents=True, exist_ok=True)
        rows = yardstick("streams").rows(YARDSTICK / "corpora" / corpus.name)
        lines = (json.dumps(row | {"topic": f"{row['topic']} {draw}"}) + "\n" for row in rows)
        corpus.write_bytes(gzip.compress("".join(lines).encode(), 1, mtime=0))
    renamed = {n: s | {"topic": f"{s['topic']} {draw}"} for n, s in SETS[set_name].items()}
    (home / "scenarios.json").write_text(json.dumps(renamed), encoding="utf-8")
    return home


@dataclass(frozen=True)
class Scenario:
    name: str
    stream: Path
    truth: dict[str, Any]

    def budget(self, *, tight: bool) -> int:
        return int(yardstick("score").budget_for(self.truth, tight))


def scenarios(set_name: str, draw: int = 0) -> Iterator[Scenario]:
    streams, home = yardstick("streams"), home_of(set_name, draw)
    for name in streams.scenarios(home):
        folder = streams.build(name, CACHE, home)
        truth = json.loads((folder / "truth.json").read_text(encoding="utf-8"))
        yield Scenario(name, folder / "stream.jsonl", truth)


def track(
    scenario: Scenario,
    folder: Path,
    after_cycle: Callable[[Loop], None] = lambda _: None,
    *,
    tight: bool = False,
    late: float = 0,
    like: str | None = None,
    strategy: str = "autonomic",
) -> Loop:
    """Replay a scenario in this process, so that a benchmark can look on or step in."""
    clock = VirtualClock(parse_moment(scenario.truth["start"]) + late)
    posts = read_posts(scenario.stream, lambda *_: None, keep_raw=False)
    source = ReplaySource(posts, clock, LIKE[like] if like else None)
    settings = {
        "topic": "benchmark",
        "seeds": [term_from(scenario.truth["seed"])],
        "strategy": strategy,
    }
    budget = Budget(reads=scenario.budget(tight=tight))
    policy = Policy.model_validate(settings).model_copy(update={"budget": budget})
    loop = daemon.wire(policy, source, Database(folder, durable=False), clock)
    for _ in daemon.run_to_end(loop, clock):
        after_cycle(loop)
    return loop
