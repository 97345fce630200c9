"""The autonomic loop of one track: Monitor, Analyze, Plan, Execute, round the store.

Live tracking, replay, the demo and the benchmarks all run this, with their own source and clock.
"""

import random
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import structlog

from autonomic.analyze import Analysis
from autonomic.execute import Execute
from autonomic.monitor import Monitor
from autonomic.plan import plan
from autonomic.strategies import STRATEGIES
from autonomic.track import Track
from knowledge import journal, tracks
from knowledge.errors import PermanentError, SourceError, TemporaryError
from knowledge.records import Entry
from knowledge.times import MINUTE, iso

FIRST_BACK_OFF, LONGEST_BACK_OFF = 2, 15 * MINUTE
log = structlog.get_logger()


class Outcome(NamedTuple):
    wait: float | None  # seconds to the next cycle; None when the track has ended or is parked
    health: str  # as in the `tracks` table
    summary: str


class Loop:
    def __init__(self, track: Track, should_stop: Callable[[], bool] = lambda: False) -> None:
        """`should_stop` is asked between pages."""
        self.track = track
        self.analysis: Analysis | None = None
        self._monitor = Monitor(track)
        self._strategy = STRATEGIES[track.policy.strategy]
        self._execute = Execute(track, should_stop)
        self._settled = False

    def cycle(self) -> Outcome:
        """Run the four phases once. A source's failure is an outcome, not an exception."""
        topic, source = self.track.name
        clock = iso(self.track.clock())
        with structlog.contextvars.bound_contextvars(topic=topic, source=source, clock=clock):
            try:
                outcome, fault = self._phases(), None
            except SourceError as error:
                outcome, fault = self._after(error), error
            self._record(outcome, fault)
            log.info("cycle", health=outcome.health, summary=outcome.summary, wait=outcome.wait)
        return outcome

    def _phases(self) -> Outcome:
        seen = self._monitor.observe(settled=self._settled)
        log.debug("monitor", posts=len(seen.corpus), reads_left=seen.purse.left)
        self.analysis = analysis = self._strategy.analyze(seen, self.analysis)
        log.debug(
            "analyze", relevant=int(analysis.relevant.sum()), proposals=len(analysis.proposals)
        )
        planned = plan(seen, analysis, self._strategy.evolve)
        log.debug("plan", actions=len(planned.actions), summary=planned.summary)
        self._settled = False
        worked = self._execute.carry_out(seen, analysis, planned) or bool(self.track.arrivals)
        log.debug("execute", posts=len(self.track.arrivals))
        self._settled = not worked
        return Outcome(0 if worked else planned.wait, planned.health, planned.summary)

    def _after(self, fault: SourceError) -> Outcome:
        if isinstance(fault, PermanentError):
            return Outcome(None, "parked", str(fault))
        wait = fault.retry_after if isinstance(fault, TemporaryError) else None
        if wait is None:  # with jitter, so that the topics on one source do not return together
            wait = (
                FIRST_BACK_OFF * 2 ** min(self.track.memory.failures, 20) * random.uniform(0.5, 1)
            )
            wait = min(wait, LONGEST_BACK_OFF)
        return Outcome(wait, "retrying", str(fault))

    def _record(self, outcome: Outcome, fault: SourceError | None) -> None:
        track, now = self.track, self.track.clock()
        memory, entries = track.memory, []
        if fault:
            if not memory.failures or outcome.wait is None:
                entries = [
                    Entry("source parked" if outcome.wait is None else "source failed", str(fault))
                ]
            memory = replace(memory, failures=memory.failures + 1, shortfall=str(fault))
        elif memory.failures:
            entries = [Entry("source recovered", f"after {memory.failures} failed attempts")]
            memory = replace(memory, failures=0)
        status = {"health": outcome.health, "summary": outcome.summary, "memory": memory.to_json()}
        due = None if outcome.wait is None else now + outcome.wait
        with track.database.write() as connection:
            journal.record(connection, *track.name, now, entries)
            tracks.update(connection, *track.name, due_at=due, **status)
        track.memory = memory
