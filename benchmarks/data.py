"""Converting twarc's JSONL to CSV against twarc-csv, and the memory of a large export.

Every figure is of a whole command, start-up included.
"""

import csv
import os
import random
import subprocess
import sys
from collections.abc import Container
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, NamedTuple

import orjson
import typer

from knowledge.times import iso

TOPICTRACK = Path(sys.executable).with_name("topictrack")
FORMATS = ("jsonl", "csv", "parquet", "ids", "gexf")
app = typer.Typer(help=__doc__, add_completion=False)


class Usage(NamedTuple):
    cpu_seconds: float
    megabytes: float


def run(*command: str | Path, good: Container[int] = (0,)) -> Usage:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in good:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)  # KiB on Linux


def rows_in(path: Path) -> int:
    with path.open(newline="", encoding="utf-8") as file:
        return sum(1 for _ in csv.reader(file)) - 1


@app.command()
def convert(
    page: Annotated[Path, typer.Argument(help="One page of twarc's raw output.")],
    twarc2: Annotated[Path, typer.Argument(help="The twarc2 command, with twarc-csv installed.")],
    copies: int = 1_000,
) -> None:
    """Time both tools on copies of a real page, each copy with new ids."""
    reply = orjson.loads(page.read_bytes())
    ids = [int(post["id"]) for post in reply["data"]]
    with TemporaryDirectory() as scratch:
        posts, ours, theirs = (Path(scratch, name) for name in ("in.jsonl", "a.csv", "b.csv"))
        with posts.open("wb") as file:
            for copy in range(copies):
                for post, id_ in zip(reply["data"], ids, strict=True):
                    post["id"] = str(id_ + copy * 10**14)
                file.write(orjson.dumps(reply) + b"\n")
        # twarc2 wants a token before it runs any command, though this one makes no request.
        rival = run(twarc2, "--bearer-token", "unused", "--log", os.devnull, "csv", posts, theirs)
        steps = (
            run(TOPICTRACK, "import", posts, "--topic", "bench", "--store", scratch),
            run(TOPICTRACK, "export", "--out", ours, "--store", scratch),
        )
        seconds = sum(step.cpu_seconds for step in steps)
        print(f"twarc-csv:  {rows_in(theirs):,} rows in {rival.cpu_seconds:.1f} s of CPU")
        print(f"topictrack: {rows_in(ours):,} rows in {seconds:.1f} s of CPU")
        print(f"{rival.cpu_seconds / seconds:.1f} times as fast")


def generate(path: Path, count: int) -> None:
    dice = random.Random(0)
    words = [f"{dice.choice(['', '', '', '', '', '#', '@'])}word{n}" for n in range(20_000)]
    with path.open("wb") as file:
        for number in range(count):
            post = {
                "id": str(10**18 + 7919 * number),
                "created_at": iso(1.7e9 + number),
                "author_id": str(dice.randrange(10**6)),
                "text": " ".join(dice.choices(words, k=16)),
            }
            file.write(orjson.dumps(post) + b"\n")


@app.command()
def memory(count: int = 1_000_000) -> None:
    """Import generated posts, and export them in each format."""
    with TemporaryDirectory() as scratch:
        generate(posts := Path(scratch, "in.jsonl"), count)
        commands: dict[str, list[str | Path]] = {"import": ["import", posts, "--topic", "bench"]}
        for name in FORMATS:
            commands[name] = ["export", "--format", name, "--out", Path(scratch, "out")]
        for name, command in commands.items():
            usage = run(TOPICTRACK, *command, "--store", scratch)
            print(f"{name:8} {usage.cpu_seconds:5.1f} s of CPU {usage.megabytes:5.0f} MB")


if __name__ == "__main__":
    app()
