"""Each command that reads or writes posts, and each view of the page, at ten times the posts."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import data, desk
from benchmarks.scenarios import scenarios
from benchmarks.speed.replay import replayed
from benchmarks.speed.targets import against

POSTS = 25_000
MOST = 12
TICK = 0.01  # seconds; the operating system counts no less
UNHEALTHY = 3  # how `status` ends, since no daemon is running
POLICY = """
topic: demo
seeds: flood
retention_days: 1
outdated:
  - {name: all, section: posts, action: notify}
"""
ON_THE_STORE = (
    *("status", "log --all", "versions", "stories", "engagement", "suggest"),
    *("explain word7", "explain nowhere", "report --real-names --out {out}.html"),
    *(f"export --format {name} --out {{out}}" for name in data.FORMATS),
    *("pin word900", "unpin word900", "ban word901", "unban word901", "pause", "resume"),
    *("expire {policy}", "expiry-report", "import {posts} --topic more", "purge {policy}"),
)


def _seconds(count: int) -> Iterator[tuple[str, float]]:
    with TemporaryDirectory() as scratch:
        store = Path(scratch, "store")
        files = {"out": Path(scratch, "out"), "policy": Path(scratch, "demo.yaml")}
        files["posts"] = Path(scratch, "posts.jsonl")
        files["policy"].write_text(POLICY, encoding="utf-8")
        data.generate(files["posts"], count)
        desk.build(store, count)
        for path, seconds, _ in desk.time_page(store, repeats=2):
            yield f"page /{path}", max(seconds, TICK)
        for command in ON_THE_STORE:
            words = [word.format_map(files) for word in command.split()]
            usage = data.run(data.TOPICTRACK, *words, "--store", store, good=(0, UNHEALTHY))
            yield command.partition(" --out")[0].partition(" {")[0], usage.cpu_seconds
        yield "outdated", data.run(data.TOPICTRACK, "outdated", files["posts"]).cpu_seconds


def report() -> None:
    small, large = dict(_seconds(POSTS)), dict(_seconds(10 * POSTS))
    scenario, name = next(scenarios("unseen")), "replay (a tenth of a stream, and all)"
    small[name], large[name] = replayed(scenario, thinning=10), replayed(scenario)
    ratios = {name: large[name] / small[name] for name in small}
    print(f"{'CPU seconds at so many posts':46}{POSTS:8,}{10 * POSTS:9,}  Ratio")
    for name, ratio in ratios.items():
        flag = "  OVER" if ratio > MOST else ""
        print(f"{name:46}{small[name]:8.2f}{large[name]:9.2f}{ratio:7.1f}{flag}")
    print(against("The highest ratio", max(ratios.values()), most=MOST))
