"""The daemon: its memory as posts pile up, and its cost when none come."""

import subprocess
import time
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
from sqlalchemy import select

from benchmarks.data import TOPICTRACK
from benchmarks.desk import cpu_seconds
from benchmarks.month import live_through
from benchmarks.speed.targets import against
from knowledge.store.database import Database
from knowledge.store.schema import tracks
from tests.doubles import DOUBLES

DAYS = 10
TOPICS = 100
START_UP = 240  # seconds, at most


def memory() -> None:
    with TemporaryDirectory() as folder:
        days = list(live_through(Path(folder), DAYS))
    for day in days:
        print(f"{day.posts:9,} posts {day.megabytes:5.0f} MB {day.cycle_seconds:6.2f} s a cycle")
    growth = days[-1].megabytes / days[0].megabytes
    print(f"Memory at {days[-1].posts / days[0].posts:.1f} times the posts: {growth:.2f} times")


def idle() -> None:
    """`topictrack run` over one whole round of polls, in real time."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        sources = {
            "jetstream": stack.enter_context(DOUBLES["jetstream"]([], time.time)).settings(folder)
        }
        policies = [folder / f"topic{number}.yaml" for number in range(TOPICS)]
        for path in policies:
            policy = {"topic": path.stem, "seeds": [f"#{path.stem}"], "sources": sources}
            path.write_text(yaml.safe_dump(policy), encoding="utf-8")
        database = stack.enter_context(closing(Database(folder / "store")))
        command: list[str | Path] = [TOPICTRACK, "run", *policies, "--store", folder / "store"]
        daemon = stack.enter_context(
            subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        )
        stack.callback(daemon.terminate)
        wait = _wait_once_at_rest(database)
        before = cpu_seconds(daemon.pid)
        time.sleep(wait)
        used = cpu_seconds(daemon.pid) - before
        assert daemon.poll() is None, "the daemon has died"
    print(
        f"{TOPICS} topics, each polling every {wait:.0f} s, took {used:.2f} s of CPU in that time."
    )
    print(against("Percent of a core", 100 * used / wait, most=1))


def _wait_once_at_rest(database: Database) -> float:
    """The time between polls."""
    for _ in range(START_UP):
        time.sleep(1)
        with database.read() as connection:
            rows = connection.execute(select(*tracks.c["due_at", "cycled_at", "health"])).all()
        resting = [row for row in rows if (row.due_at or 0) > time.time() + 30]
        if len(resting) == TOPICS and all(row.health in ("ok", "idle") for row in rows):
            time.sleep(10)
            return float(max(row.due_at - row.cycled_at for row in rows))
    raise TimeoutError("the topics never came to rest")
