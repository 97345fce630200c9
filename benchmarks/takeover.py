"""How soon a daemon takes over another's topics on PostgreSQL: `python -m benchmarks.takeover`.

Two real processes share six topics on X's loopback double. One meets a fault at the worst moment,
while a page that it has paid for is on its way. Posts and polls follow a clock that runs fast;
locks and the takeover are timed in real seconds.
"""

import argparse
import math
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from sqlalchemy import func, select

import daemon
from benchmarks.kills import FastClock, FastSchedule
from console import logs
from knowledge.policies.policy import Policy
from knowledge.records import Post
from knowledge.store import ledger, schema
from knowledge.store.database import Database
from knowledge.store.location import Location, Server
from knowledge.store.postgres import leases, locks
from knowledge.store.schema import service_state
from knowledge.store.share import LAST_HOLDER
from knowledge.times import HOUR, MINUTE, iso
from tests.doubles import DOUBLES
from tests.postgres.relay import Relay
from tests.postgres.server import Postgres

FAULTS = ("killed", "frozen", "cut off", "stopped", "server crash")
TOPICS = [f"tag{number}" for number in range(6)]
START = 1_780_012_800  # a midnight, so that X's day of free repeats does not end in the run
END = START + 6 * HOUR
PRICE = 0.005
PATIENCE = 120  # real seconds for each stage


class Takeover(NamedTuple):
    seconds: float  # from the fault until all of its topics have had a cycle again
    posts: int
    lost: int
    duplicated: int
    due: float  # dollars, for each post once
    billed: float  # by the double
    booked: float  # by the ledger


class Fleet:
    """Two daemons with folders of their own, the first of which connects through a relay."""

    def __init__(self, stack: ExitStack, server: Any, folder: Path, *, hurried: bool) -> None:
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["benchmarks.kills", "managed.sources.x"])
        self.clock = FastClock(context)
        self.clock.run(START + 10 * MINUTE, END - HOUR)
        self.posts = [
            Post("test", str(n), at, str(n % 97), f"#{TOPICS[n % len(TOPICS)]} report {n}")
            for n, at in enumerate(range(START, int(END), 10))
        ]
        self.double = stack.enter_context(DOUBLES["x"](self.posts, self.clock))
        self.server, self.relay = server, stack.enter_context(closing(Relay(server.port)))
        url = server.new_database()
        self.database = stack.enter_context(closing(Database(Location(folder, Server(url)))))
        relayed = url.replace(f":{server.port}/", f":{self.relay.port}/")
        sources = {"x": self.double.settings(folder, cap={"dollars": 10**5, "per": "day"})}
        rules = {"strategy": "seed-only", "sources": sources, "start": iso(START), "end": iso(END)}
        self.daemons = []
        for name, address in (("first", relayed), ("second", url)):
            policies = [
                Policy.model_validate(
                    {"topic": topic, "seeds": [f"#{topic}"], "store": {"url": address}, **rules}
                )
                for topic in TOPICS
            ]
            life = context.Process(
                target=_live, args=(policies, folder / name, self.clock, hurried)
            )
            life.start()
            stack.callback(life.join)
            stack.callback(life.kill)
            self.daemons.append(life)

    def held_by(self, name: str) -> set[str]:
        with self.database.read() as connection:
            rows = connection.execute(select(service_state).filter_by(name=LAST_HOLDER))
            return {row.topic for row in rows if row.value.endswith(name)}

    def tracks(self, *conditions: Any) -> int:
        counting = select(func.count()).select_from(schema.tracks).where(*conditions)
        with self.database.read() as connection:
            return connection.execute(counting).scalar_one()

    def strike(self, fault: str) -> None:
        pid = self.daemons[0].pid
        assert pid
        if fault == "cut off":
            self.relay.is_open.clear()
        elif fault == "server crash":
            self.server.stop()
            self.server.start()
        else:
            sent = {"killed": signal.SIGKILL, "frozen": signal.SIGSTOP, "stopped": signal.SIGTERM}
            os.kill(pid, sent[fault])

    def strike_during_a_page(self, fault: str, topics: set[str]) -> float:
        """Returns when."""
        answer, began = self.double.answer, list[float]()
        is_struck = threading.Event()

        def answer_and_strike(request: Any) -> Any:
            page = answer(request)
            if (
                not began
                and page.get("data")
                and any(t in request.get("query", "") for t in topics)
            ):
                began.append(time.monotonic())
                self.strike(fault)
                is_struck.set()
            return page

        self.double.answer = answer_and_strike
        _await(is_struck.is_set)
        return began[0]

    def heal(self, fault: str) -> None:
        self.relay.is_open.set()
        if fault == "frozen" and (pid := self.daemons[0].pid):
            os.kill(pid, signal.SIGCONT)


def take_over(server: Any, folder: Path, fault: str, *, hurried: bool = False) -> Takeover:
    """A daemon that was frozen or cut off then comes back, and has to find its place again."""
    with ExitStack() as stack:
        fleet, tracks = Fleet(stack, server, folder, hurried=hurried), schema.tracks.c
        _await(lambda: len(fleet.held_by("first")) == len(fleet.held_by("second")) == 3)
        orphans = fleet.held_by("first")
        began = fleet.strike_during_a_page(fault, orphans)
        if fault != "server crash":
            _await(lambda: not fleet.held_by("first"))
        # The successor's first cycle may already be over, and then its second is waited for.
        since = fleet.clock() - (0 if fault == "server crash" else 10)
        _await(lambda: fleet.tracks(tracks.topic.in_(orphans), tracks.cycled_at >= since) == 3)
        seconds = time.monotonic() - began
        fleet.heal(fault)
        if fault in ("frozen", "cut off"):
            _await(lambda: len(fleet.held_by("first")) == 3)
        fleet.clock.run(END + 5 * MINUTE, math.inf)
        _await(lambda: fleet.tracks(tracks.health == "ended", tracks.due_at.is_(None)) == 6)
        return _outcome(fleet, seconds)


def _outcome(fleet: Fleet, seconds: float) -> Takeover:
    wanted = {(post.text.split()[0][1:], post.text) for post in fleet.posts}
    held = select(schema.verdicts.c.topic, schema.posts.c.text)
    with fleet.database.read() as connection:
        rows = connection.execute(held.where(schema.verdicts.c.post == schema.posts.c.number)).all()
        booked = ledger.spent_by_credential(connection, "x").dollars
    found = {(topic, text) for topic, text in rows}
    dollars = (len(wanted) * PRICE, fleet.double.meter.dollars, booked)
    return Takeover(
        round(seconds, 1),
        len(wanted),
        len(wanted - found),
        len(rows) - len(found),
        *(round(amount, 3) for amount in dollars),
    )


def _await(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the daemons did not get there")
        time.sleep(0.05)


def _live(policies: list[Policy], folder: Path, clock: FastClock, hurried: bool) -> None:
    if hurried:  # for the tests
        vars(leases).update(SILENCE=3, ROUND=0.3)
        locks.WRITER_SILENCE, daemon.TICK = 4, 0.2
    with folder.with_suffix(".log").open("ab") as log:
        os.dup2(log.fileno(), 2)
    logs.configure()
    daemon.serve(policies.copy, folder, clock=clock, scheduling=FastSchedule)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2, help="of each fault")
    runs = parser.parse_args().runs
    with Postgres() as server:
        for fault in FAULTS:
            for _ in range(runs):
                with TemporaryDirectory() as folder:
                    print(f"{fault}: {take_over(server, Path(folder), fault)}", flush=True)


if __name__ == "__main__":
    main()
