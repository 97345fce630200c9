"""The portable model against the truth, and the Spark job's speed in local mode."""

import json
import math
import os
import tempfile
import time
from contextlib import closing, nullcontext
from itertools import pairwise
from pathlib import Path

import numpy as np
import typer

from autonomic.loop import Loop
from benchmarks.scenarios import Figures, Scenario, each, print_means, quietly, scenarios, track
from console.exports import Selection, records
from knowledge.dates import parse_moment
from knowledge.policies.policy import THRESHOLDS
from knowledge.policies.spark import Spark
from knowledge.times import HOUR
from managed.archives import read_posts
from managed.discovery.lemmas import Lemmatiser
from managed.portable_model import PortableModel
from managed.spark.partition import Digest, Scorer, work

THRESHOLD = THRESHOLDS["balanced"]
REFRESH = 12 * HOUR
app = typer.Typer(help=__doc__, add_completion=False)


def compare(scenario: Scenario) -> Figures:
    """Score the raw stream from the time when half of the topic has gone by.

    A model only scores posts that were written after it was built.
    """
    on_topic, start = set(scenario.truth["on_topic"]), parse_moment(scenario.truth["start"])
    unscored = set(scenario.truth["unscored"])
    posts = [post for post in read_posts(scenario.stream, print, False) if post.id not in unscored]
    half = np.median([p.created_at for p in posts if p.id in on_topic and p.created_at > start])
    built: dict[float, PortableModel] = {}

    def build(loop: Loop) -> None:
        now = loop.track.clock()
        if now >= half and now >= max(built, default=0) + REFRESH:
            with loop.track.database.read() as connection:
                built[now] = PortableModel.from_store(connection, loop.track.policy)

    def accepted(model: PortableModel, since: float, until: float, least: float) -> set[str]:
        judged = model.judge([post for post in posts if since < post.created_at <= until])
        return {post.id for post, _, score in judged if score >= least}

    with tempfile.TemporaryDirectory() as folder:
        loop = track(scenario, Path(folder), build)
        with closing(loop.track.database) as database, database.read() as connection:
            delivered = {r["id"] for r in records(connection, Selection(loop.track.policy.topic))}
    first, terms = min(built), list(pairwise([*built, math.inf]))
    ids = {post.id for post in posts if post.created_at > first}
    figures, wanted = {}, on_topic & ids
    for name, found in (
        ("query", accepted(built[first], first, math.inf, 0)),
        ("built once", accepted(built[first], first, math.inf, THRESHOLD)),
        ("refreshed", {i for a, b in terms for i in accepted(built[a], a, b, THRESHOLD)}),
        ("loop", delivered & ids),
    ):
        hits = len(found & wanted)
        figures[f"{name} precision"] = hits / max(len(found), 1)
        figures[f"{name} recall"] = hits / len(wanted)
        figures[f"{name} F1"] = 2 * hits / (len(found) + len(wanted))
    return figures


@app.command()
def quality() -> None:
    """On the yardstick's streams: the query alone, the model, and the loop, which goes on."""
    results = each(compare, scenarios("yardstick"))
    for name, figures in results.items():
        print_means(f"  {name}", {name: figures})
    print_means("mean", results)


def cpu_seconds(process: int) -> float:
    """Of a process and all its descendants, which here are Java and its Python workers."""
    folder = Path("/proc", str(process))
    ticks = (folder / "stat").read_text().rpartition(")")[2].split()[11:15]
    children = [int(n) for file in folder.glob("task/*/children") for n in file.read_text().split()]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds, children))


@app.command()
def speed(cores: int = 2, copies: int = 7) -> None:
    """Posts a second of CPU, over all the job's processes, beside the same work in one process."""
    from managed.spark import job, session

    quietly()
    scenario = next(scenarios("yardstick"))
    rows = [json.loads(line) for line in scenario.stream.read_bytes().splitlines()]
    with tempfile.TemporaryDirectory() as scratch:
        files, out = Path(scratch, "in"), Path(scratch, "out")
        files.mkdir()
        tracked = track(scenario, Path(scratch, "store")).track
        policy = tracked.policy.model_copy(update={"spark": Spark(files=files, out=out)})

        def lines_of(copy: int) -> list[bytes]:
            return [json.dumps(row | {"id": str(int(row["id"]) + copy)}).encode() for row in rows]

        def report(title: str, posts: int, cpu: float, began: float) -> None:
            cpu, wall = cpu_seconds(os.getpid()) - cpu, time.monotonic() - began
            print(f"{title:12} {posts:9,} posts  {cpu:5.1f} s of CPU  {wall:5.1f} s", end="  ")
            print(f"{posts / cpu:7,.0f} a second per core", flush=True)

        with tracked.database.read() as connection:
            scorer = Scorer(policy.topic, PortableModel.from_store(connection, policy), THRESHOLD)
        lines = lines_of(0)
        chunks = [lines[at : at + 10_000] for at in range(0, len(lines), 10_000)]
        began = cpu_seconds(os.getpid()), time.monotonic()
        list(work(chunks, scorer, Lemmatiser.of({}), Digest()))
        report("no Spark", len(lines), *began)

        began = cpu_seconds(os.getpid()), time.monotonic()
        with session.started(f"local[{cores}]", "benchmark") as spark:
            report("start", 0, *began)
            for title, numbers in (("first batch", range(1)), ("next batch", range(1, copies + 1))):
                for copy in numbers:
                    (files / f"{copy}.jsonl").write_bytes(b"\n".join(lines_of(copy)))
                began = cpu_seconds(os.getpid()), time.monotonic()
                counts = job.run(policy, tracked.database, nullcontext(spark), once=True)
                report(title, counts["posts"], *began)


if __name__ == "__main__":
    app()
