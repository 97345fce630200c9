"""The whole `replay` command, against only counting the words of the same stream."""

import statistics
import time
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson
from sklearn.feature_extraction.text import CountVectorizer

from benchmarks.data import TOPICTRACK, run
from benchmarks.scenarios import Scenario, scenarios
from benchmarks.speed.targets import against

STREAMS = 4


def replayed(scenario: Scenario, thinning: int = 1) -> float:
    """CPU seconds, with one in so many of the posts and as much of the budget."""
    with TemporaryDirectory() as folder:
        stream = Path(folder, "stream.jsonl")
        stream.write_bytes(b"\n".join(scenario.stream.read_bytes().splitlines()[::thinning]))
        options = ["--seed", scenario.truth["seed"], "--start", scenario.truth["start"]]
        options += ["--budget", str(scenario.budget(tight=False) // thinning)]
        return run(TOPICTRACK, "replay", stream, *options, "--out", Path(folder, "out")).cpu_seconds


def report() -> None:
    ratios = []
    print(f"{'CPU seconds':28}{'Posts':>9}{'Replay':>8}{'Counting':>10}{'Ratio':>7}")
    for scenario in islice(scenarios("unseen"), STREAMS):
        texts = [orjson.loads(line)["text"] for line in scenario.stream.read_bytes().splitlines()]
        began = time.process_time()
        CountVectorizer().fit_transform(texts)
        counting, ours = time.process_time() - began, replayed(scenario)
        ratios.append(ours / counting)
        print(f"{scenario.name:28}{len(texts):9,}{ours:8.1f}{counting:10.1f}{ratios[-1]:7.1f}")
    print(against("Replay, times the counting, on average", statistics.mean(ratios), most=6))
    print(against("The slowest", max(ratios), most=6))
