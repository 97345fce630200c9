"""Labelled streams for the benchmarks, composed by the yardstick that lies beside the checkout.

The sets: the yardstick's own scenarios; `fitting`, from topics that the yardstick does not use, on
which the calibration is fitted; `unseen`, new seeds and topics that nothing is tuned on; and
`rare`, the yardstick with a fifth of each topic's posts, as a step towards real traffic.
"""

import gzip
import importlib
import json
import random
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import structlog
from sqlalchemy import select
from threadpoolctl import threadpool_limits

import daemon
from autonomic.loop import Loop
from console.exports import Selection, records
from knowledge.dates import parse_moment
from knowledge.language.corpus import Mask
from knowledge.policies.policy import Budget, Policy
from knowledge.query import term_from
from knowledge.store import ledger
from knowledge.store.database import Database
from knowledge.store.schema import posts
from managed.archives import read_posts
from managed.clock import VirtualClock
from managed.sources.capabilities import LIKE
from managed.sources.replay import ReplaySource

Figures = dict[str, float]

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


def thinned(scenario: Scenario) -> Scenario:
    """The same traffic and rival stories, around a fifth of the topic."""
    posts = scenario.truth["on_topic"]
    kept = random.Random(scenario.name).sample(posts, len(posts) // 5)
    dropped, stream = set(posts).difference(kept), scenario.stream.with_name("rare.jsonl")
    with scenario.stream.open("rb") as lines, stream.open("wb") as out:
        out.writelines(line for line in lines if json.loads(line)["id"] not in dropped)
    return Scenario(scenario.name, stream, scenario.truth | {"on_topic": kept})


def scenarios(set_name: str, draw: int = 0) -> Iterator[Scenario]:
    if set_name == "rare":
        yield from map(thinned, scenarios("yardstick"))
        return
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
    stream = read_posts(scenario.stream, lambda *_: None, keep_raw=False)
    source = ReplaySource(stream, clock, LIKE[like] if like else None)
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


def measure(loop: Loop, scenario: Scenario) -> dict[str, float]:
    """The yardstick's measures, as its README defines them."""
    policy = loop.track.policy
    with loop.track.database.read() as connection:
        held = {r["id"]: r["relevant"] for r in records(connection, Selection(policy.topic, "all"))}
        reads = ledger.spent_by_topic(connection, policy.topic).reads
    wanted = set(scenario.truth["on_topic"])
    delivered = {id_ for id_, relevant in held.items() if relevant} - set(
        scenario.truth["unscored"]
    )
    hits = len(delivered & wanted)
    assert policy.budget and policy.budget.reads and reads <= policy.budget.reads
    return {
        "precision": hits / max(len(delivered), 1),
        "recall": hits / len(wanted),
        "f1": 2 * hits / (len(delivered) + len(wanted)),
        "fetched": len(wanted & held.keys()) / len(wanted),
        "cost": reads / max(hits, 1),
        "yield": hits / policy.budget.reads,
    }


def truth_of(loop: Loop, scenario: Scenario) -> Mask:
    """Which posts of the loop's corpus are on the topic."""
    assert loop.analysis
    wanted = {*scenario.truth["on_topic"], *scenario.truth["unscored"]}
    with loop.track.database.read() as connection:
        stored = connection.execute(select(posts.c.number, posts.c.id))
        numbers = [number for number, id_ in stored if id_ in wanted]
    return np.isin(loop.analysis.survey.reference.corpus.numbers, numbers)


def each(run: Callable[[Scenario], Figures], chosen: Iterable[Scenario]) -> dict[str, Figures]:
    """The figures of every scenario, two at a time."""
    chosen = list(chosen)
    with ProcessPoolExecutor(2, initializer=quietly) as pool:
        return dict(zip((scenario.name for scenario in chosen), pool.map(run, chosen), strict=True))


def print_means(title: str, results: dict[str, Figures]) -> None:
    names = next(iter(results.values()))
    means = (f"{name} {np.nanmean([r[name] for r in results.values()]):.3f}" for name in names)
    print(f"{title:34}", "  ".join(means), flush=True)
