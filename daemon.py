"""Wires the phases round the store, and drives their cycles."""

from collections.abc import Callable, Iterator

from autonomic.loop import Loop, Outcome
from autonomic.track import Track
from knowledge.database import Database
from knowledge.policy import Policy
from managed.clock import VirtualClock
from managed.sources.base import Source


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
    while True:
        outcome = loop.cycle()
        yield outcome
        if outcome.wait is None:
            return
        clock.now += outcome.wait
