"""How long each view of the review page, `status` and `--help` take on a large store."""

import os
import random
import re
import statistics
import subprocess
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import typer
from sqlalchemy import Connection, Table, func, select

from benchmarks.data import TOPICTRACK, run
from console.review.views import VIEWS
from knowledge.query import Clause
from knowledge.store import clauses, schema
from knowledge.store.database import Database
from knowledge.times import DAY, MINUTE

DAYS = 90
CLAUSES, ACTIVE = 2_000, 40
TRACK = {"topic": "demo", "source": "replay"}
FIRST_NUMBER = 10**6  # past the demo's own posts
REPEATS = 5
HARD_CASES = [
    "posts?q=word7",
    "posts?q=nowhere",
    "posts?verdict=quarantined",
    "journal?q=nowhere",
    "label?use=chosen",
    "explain?q=word7",
    "explain?q=nowhere",
    f"explain?q={10**18}",
    "explain?q=https://social.example/last",
]


def grow(connection: Connection, count: int) -> None:
    """Add to the demo three months of posts, half in the first days, and a cycle every minute."""
    dice = random.Random(0)
    start = connection.execute(select(func.max(schema.tracks.c.cycled_at))).scalar_one()
    words = [f"word{n}" for n in range(20_000)]
    ages = (dice.expovariate(0.5) if n % 2 else dice.uniform(0, DAYS) for n in range(count))
    times = sorted(start + age * DAY for age in ages)

    def add(table: Table, rows: Iterator[dict[str, Any]]) -> None:
        while batch := list(islice(rows, 20_000)):
            connection.execute(table.insert(), batch)

    def post(n: int) -> dict[str, Any]:
        text = " ".join(dice.choices(words, k=16)) + dice.choice(["", " café"])
        names = {"number": FIRST_NUMBER + n, "platform": "x", "id": str(10**18 + n)}
        content = {"author_id": str(n), "text": text, "links": [], "raw": bytes(500)}
        content["url"] = f"https://social.example/{'last' if n == count - 1 else n}"
        return {**names, **content, "created_at": times[n]}

    def verdict(n: int) -> dict[str, Any]:
        score = dice.random() ** 0.5
        found = {"clause": words[dice.randrange(ACTIVE + 5)], "by_seed": dice.random() < 0.3}
        when = {"created_at": times[n], "fetched_at": times[n]}
        judged = {"score": score, "relevant": score > 0.45, "weight": 1}
        return {**TRACK, "post": FIRST_NUMBER + n, **found, **when, **judged}

    add(schema.posts, map(post, range(count)))
    add(schema.verdicts, map(verdict, range(count)))
    cycles = [{**TRACK, "at": start + n * MINUTE} for n in range(1, DAYS * DAY // MINUTE)]
    figures = {"precision": [0.9, 0.8, 0.95], "recall": [0.7, 0.5, 0.8], "delivered": 0, "note": ""}
    add(schema.quality, (cycle | figures for cycle in cycles))
    entry = {"event": "counted", "reason": "proposed by the graph of on-topic posts", "details": {}}
    add(schema.journal, (c | entry | {"subject": dice.choice(words[:CLAUSES])} for c in cycles))
    states: list[clauses.State] = ["active", "suggested", "candidate"]
    records = [
        clauses.ClauseRecord(Clause((word,)), "graph", start, states[(n >= ACTIVE) + (n >= 45)])
        for n, word in enumerate(words[:CLAUSES])
    ]
    clauses.save(connection, "demo", "replay", records)
    for cycle in cycles[::120]:
        query = [*words[: ACTIVE - 1], dice.choice(words[ACTIVE:300])]
        clauses.add_version(connection, "demo", "replay", cycle["at"], query, "it changed")
    connection.execute(schema.tracks.update().values(cycled_at=cycles[-1]["at"]))


def cpu_seconds(process: int) -> float:
    """So far. Other work on the machine stretches the clock's time, and hardly this."""
    user, system = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def build(store: Path, count: int) -> None:
    run(TOPICTRACK, "demo", "--out", store)
    with closing(Database(store, durable=False)) as database, database.write() as connection:
        grow(connection, count)


def time_page(store: Path, repeats: int = REPEATS) -> Iterator[tuple[str, float, float]]:
    """Each view's path, its mean CPU time, and the slowest reply by the clock."""
    command: list[str | Path] = [TOPICTRACK, "review", "--port", "0", "--store", store]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            [link] = re.findall(r"http://\S+", server.stdout.readline())
            address = link.partition("?")[0]
            with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
                client.get(link)  # signs in
                for path in (*(view.name for view in VIEWS if view.is_listed), *HARD_CASES):
                    before = cpu_seconds(server.pid)
                    replies = [client.get(path).raise_for_status() for _ in range(repeats)]
                    cpu = (cpu_seconds(server.pid) - before) / repeats
                    slowest = max(reply.elapsed.total_seconds() for reply in replies)
                    yield path, cpu, slowest
        finally:
            server.terminate()


def main(count: int = 1_000_000, keep: Path | None = None) -> None:
    """With `--keep`, the store stays in that folder, and a later run uses it again."""
    with TemporaryDirectory() as scratch:
        store = keep or Path(scratch)
        if not any(store.glob("*.db")):
            build(store, count)
        for path, cpu, slowest in time_page(store):
            print(f"{path:40} {cpu:.2f} s of CPU; the slowest took {slowest:.2f} s")
        for command in (["--help"], ["status", "--store", str(store)]):
            taken = [run(TOPICTRACK, *command).cpu_seconds for _ in range(REPEATS)]
            print(f"{command[0]:40} {statistics.median(taken):.2f} s of CPU")


if __name__ == "__main__":
    typer.run(main)
