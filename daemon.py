"""Wires the phases round the store, and drives their cycles: to a recording's end, or for good."""

import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

import structlog

from autonomic.chores.base import Workplace
from autonomic.chores.discovering import Discovering
from autonomic.loop import Loop, Outcome
from autonomic.service.roster import Roster
from autonomic.service.schedule import Schedule
from autonomic.service.symptoms import breakdown
from autonomic.track import Track
from knowledge.errors import InputError, TopictrackError
from knowledge.policies.policy import Policy
from knowledge.store.database import Database
from knowledge.store.location import Location, store_of
from knowledge.store.opening import open_for
from managed import systemd
from managed.clock import VirtualClock
from managed.lock import only_one
from managed.sources.base import Source

TICK = 2.0  # seconds within which the operator's orders are noticed
SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
log = structlog.get_logger()


def wire(
    policy: Policy,
    source: Source,
    database: Database,
    clock: Callable[[], float],
    should_stop: Callable[[], bool] = lambda: False,
) -> Loop:
    """The loop of one topic on one source, picked up where the store has it."""
    return Loop(Track(policy, source, database, clock), should_stop)


def run_to_end(loop: Loop, clock: VirtualClock) -> Iterator[Outcome]:
    """Drive a loop over a finite source, skipping each wait."""
    discovery = Discovering(Workplace(loop.track.policy, loop.track.database, {}, clock))
    while True:
        outcome = loop.cycle()
        if loop.analysis and outcome.wait != 0 and Discovering.is_wanted(loop.track.policy):
            discovery.run_in_replay(int(loop.analysis.relevant.sum()), last=outcome.wait is None)
        yield outcome
        if outcome.wait is None:
            return
        clock.now += outcome.wait


def serve(
    load: Callable[[], Sequence[Policy]],
    store: Path | Location,
    metrics: str | None = None,
    clock: Callable[[], float] = time.time,
    scheduling: Callable[[], Schedule] = Schedule,
) -> None:
    """Track the topics that `load` returns until SIGTERM. SIGHUP calls it again."""
    signals: SimpleQueue[int] = SimpleQueue()
    for number in SIGNALS:
        signal.signal(number, lambda number, _: signals.put(number))
    policies = load()
    with ExitStack() as stack:
        database = stack.enter_context(closing(open_for(policies, store)))
        if not database.is_shared:
            stack.enter_context(only_one(database.folder))
        roster = stack.enter_context(closing(Roster(database, scheduling(), clock)))
        if metrics:
            from managed.metrics import serving

            stack.enter_context(serving(metrics, database, roster.alerts))
        roster.apply(policies)
        _announce("started", roster)
        tick = min(TICK, (systemd.watchdog_period() or 3 * TICK) / 3)
        while (received := _next(signals, tick)) in (None, signal.SIGHUP):
            # On a full disk even the log fails, and the service has to outlast that.
            with suppress(OSError):
                if roster.is_sound():
                    systemd.notify("WATCHDOG=1")
                if received:
                    _reload(partial(_on_same_store, load, store, database), roster)
                roster.look_round()
        systemd.notify("STOPPING=1")
        log.info("stopping")
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a second Ctrl-C waits for nothing
    log.info("stopped")


def _next(signals: SimpleQueue[int], wait: float) -> int | None:
    try:
        return signals.get(timeout=wait)
    except Empty:
        return None


def _on_same_store(
    load: Callable[[], Sequence[Policy]], given: Path | Location, database: Database
) -> Sequence[Policy]:
    policies = load()
    if store_of(policies, given) != database.location:
        raise InputError("The policies name another `store`, which takes a restart.")
    return policies


def _reload(load: Callable[[], Sequence[Policy]], roster: Roster) -> None:
    systemd.notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
    try:
        roster.apply(load())
    except Exception as error:
        problem = f"The running policies stay in place. {breakdown(error)}"
        systemd.notify("READY=1", "STATUS=The last reload failed: see the log.")
        roster.alert_all("a reload failed", problem)
        log.error("reload failed", reason=problem, exc_info=not isinstance(error, TopictrackError))
    else:
        roster.alert_all("a reload failed", None)
        _announce("reloaded", roster)
    roster.retry_parked()


def _announce(event: str, roster: Roster) -> None:
    topics = [policy.topic for policy in roster.policies]
    systemd.notify("READY=1", f"STATUS=Topics being tracked: {len(topics)}.")
    log.info(event, topics=topics)
