"""The daemon under SIGKILL and failing networks. `benchmarks.endurance` runs it.

Each life is a real process on a real store, forked from one that has done the imports. The daemon
and the loopback doubles share a clock that runs fast, so that polls and back-offs pass quickly.
"""

import math
import multiprocessing
import os
import random
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from datetime import datetime
from multiprocessing.context import BaseContext
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import func, select

import daemon
from autonomic.service.schedule import Schedule
from console import logs
from knowledge.policies.policy import Policy
from knowledge.records import Post
from knowledge.store import ledger, schema
from knowledge.store.database import Database
from knowledge.store.location import Location
from knowledge.times import HOUR, MINUTE, iso
from tests.doubles import DOUBLES

SPEED = 60
FAILING = 0.3
SLOT = 5 * MINUTE
POSTS_A_KILL = 4  # that match, on each network
ALL_NETWORKS = ("x", "bluesky", "jetstream", "mastodon", "vk")
LAST_LIFE = 300  # real seconds in which the daemon has to finish


class FastClock:
    """Shared between processes. Each life gets a slot of time, so that each has new posts to read
    however slow the machine is.
    """

    def __init__(self, context: BaseContext) -> None:
        self._slot = context.RawArray("d", 3)

    def run(self, start: float, end: float) -> None:
        self._slot[:] = start, end, time.monotonic()

    def __call__(self) -> float:
        start, end, began = self._slot[:]
        return float(min(start + (time.monotonic() - began) * SPEED, end))


class FastSchedule(Schedule):
    def moment_after(self, wait: float) -> datetime:
        return super().moment_after(wait / SPEED)


class Survival(NamedTuple):
    requests: int
    faults: int
    wanted: int
    lost: int
    duplicated: int
    unjudged: int
    gaps: int
    cap: float
    booked: float  # by the ledger
    billed: float  # by X's double


def survive(
    folder: Path, kills: int, seed: int, networks: Sequence[str], *, tight_cap: bool = False
) -> Survival:
    """One topic for each network, and a second on X. A tight cap buys about half of the posts."""
    chance = random.Random(seed)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "managed.sources.x"])
    # Settled here: a life has the environment of the forking server, which may be older.
    store = Location.of(folder / "store")
    clock, origin = FastClock(context), time.time() // 1
    clock.run(origin, origin)
    start, end = origin - HOUR, origin + kills * SLOT
    posts = _posts(chance, 2 * POSTS_A_KILL * max(kills, 50), start, end)
    matching = [post for post in posts if "#flood" in post.text]
    cap = 0.005 * len(matching) * (0.5 if tight_cap else 100)
    with ExitStack() as stack:
        doubles = {
            name: stack.enter_context(DOUBLES[name](posts, clock, fail=FAILING, seed=seed))
            for name in networks
        }
        topics = {name: name for name in networks} | {"x again": "x"}
        extras: dict[str, Any] = {"x": {"cap": {"dollars": cap}}, "vk": {"calls_per_month": 10**6}}
        policies = []
        for topic, name in topics.items():
            source = doubles[name].settings(folder, timeout=1, **extras.get(name, {}))
            rules = {"seeds": ["#flood"], "strategy": "seed-only", "sources": {name: source}}
            dates = {"start": iso(start), "end": iso(end)}
            policies.append(Policy.model_validate({"topic": topic, **rules, **dates}))

        def born() -> BaseProcess:
            life = context.Process(target=_live, args=(policies, store, clock), daemon=True)
            life.start()
            return life

        def requests() -> int:
            return sum(double.meter.requests for double in doubles.values())

        for number in range(kills):
            clock.run(origin + number * SLOT, origin + (number + 1) * SLOT)
            life = born()
            _await_a_random_moment(chance, requests, 2 * len(topics))
            assert life.is_alive(), "the daemon died by itself"
            life.kill()
            life.join()
        database = stack.enter_context(closing(Database(store)))
        clock.run(end + 5 * MINUTE, math.inf)
        life, latest = born(), time.time() + LAST_LIFE
        while not _has_ended(database, len(topics)) and time.time() < latest:
            time.sleep(0.1)
        life.terminate()
        life.join()
        wanted = {(t, doubles[name].id_of(post)) for t, name in topics.items() for post in matching}
        faults = sum(double.meter.faults for double in doubles.values())
        verdicts, stored = schema.verdicts, schema.posts
        held = select(verdicts.c.topic, stored.c.id, stored.c.text, verdicts.c.score)
        with database.read() as connection:
            rows = connection.execute(held.where(verdicts.c.post == stored.c.number)).all()
            return Survival(
                requests=requests(),
                faults=faults,
                wanted=len(wanted),
                lost=len(wanted - {(row.topic, row.id) for row in rows}),
                duplicated=len(rows) - len({(row.topic, row.text) for row in rows}),
                unjudged=sum(row.score is None for row in rows),
                gaps=connection.scalars(select(func.count()).select_from(schema.gaps)).one(),
                cap=cap,
                booked=round(ledger.spent_by_credential(connection, "x").dollars, 6),
                billed=round(doubles["x"].meter.dollars, 6),
            )


def _await_a_random_moment(chance: random.Random, requests: Callable[[], int], most: int) -> None:
    """Mostly just after some request, when a page is on its way or being stored."""
    if chance.random() < 0.1:
        time.sleep(chance.uniform(0, 0.5))  # while it starts
        return
    # A daemon that is backing off, or has no money, may send nothing for a long time.
    enough, seen, latest = requests() + chance.randint(1, most), requests(), time.time() + 3
    while seen < enough and time.time() < latest:
        time.sleep(0.002)
        if requests() > seen:
            seen, latest = requests(), time.time() + 1
    time.sleep(chance.expovariate(50))


def _posts(chance: random.Random, count: int, start: float, end: float) -> list[Post]:
    """Half have the seed. Each has a text of its own, and one in ten shares a second."""
    moments = [chance.randrange(int(start), int(end)) for _ in range(count)]
    return [
        Post(
            "test",
            str(number),
            chance.choice(moments[:5]) if chance.random() < 0.1 else moment,
            str(number % 97),
            f"{'#flood' if number % 2 else '#football'} report {number}",
        )
        for number, moment in enumerate(moments)
    ]


def _live(policies: list[Policy], store: Location, clock: FastClock) -> None:
    with (store.folder.parent / "log.jsonl").open("ab") as log:
        os.dup2(log.fileno(), 2)
    logs.configure()
    daemon.serve(policies.copy, store, clock=clock, scheduling=FastSchedule)


def _has_ended(database: Database, tracks: int) -> bool:
    ended = select(func.count()).where(
        schema.tracks.c.due_at.is_(None), schema.tracks.c.health != "parked"
    )
    with database.read() as connection:
        return connection.scalar(ended) == tracks
