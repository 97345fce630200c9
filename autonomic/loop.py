"""The autonomic loop of one track: Monitor, Analyze, Plan, Execute, round the store.

Live tracking, replay, the demo and the benchmarks all run this, with their own source and clock.
"""

import math
import random
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import structlog
from sqlalchemy import Connection, select

from autonomic.analyze import Analysis
from autonomic.execute import Execute
from autonomic.monitor import Monitor
from autonomic.observation import Observation
from autonomic.plan import plan
from autonomic.planning.backlog import with_backlog
from autonomic.strategies import STRATEGIES
from autonomic.track import Track
from knowledge import troubles
from knowledge.errors import PermanentError, SourceError, TemporaryError
from knowledge.plurals import counted
from knowledge.records import Entry
from knowledge.secrets import redact
from knowledge.store import journal, schema, service_state, tracks
from knowledge.times import HOUR, MINUTE, iso
from knowledge.troubles import Troubles

FIRST_BACK_OFF, LONGEST_BACK_OFF = 2, 15 * MINUTE
MOST_RESTLESS = 30
LATE = 10 * MINUTE  # a cycle that starts later than this was not being run
LONGEST_PARKED = HOUR  # the daemon tries a parked source again at least this often
log = structlog.get_logger()


class Outcome(NamedTuple):
    wait: float | None  # seconds to the next cycle; None when the track has ended or is parked
    health: str  # as in the `tracks` table
    summary: str


def back_off(failures: int) -> float:
    """With jitter, so that the topics on one source do not return together."""
    return min(FIRST_BACK_OFF * 2.0 ** min(failures, 20), LONGEST_BACK_OFF) * random.uniform(0.5, 1)


class Loop:
    def __init__(
        self,
        track: Track,
        should_stop: Callable[[], bool] = lambda: False,
        verify: Callable[[], None] = lambda: None,
        computing: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        """`should_stop` is asked between pages, and `verify` checks the source before a cycle.

        Monitor, Analyze and Plan run inside `computing`, where loops can take turns.
        """
        self.track = track
        self.seen: Observation | None = None
        self.analysis: Analysis | None = None
        self._monitor = Monitor(track)
        self._strategy = STRATEGIES[track.policy.strategy]
        self._execute = Execute(track, should_stop)
        self._verify, self._computing = verify, computing
        self._settled = False
        self._restless = 0  # cycles in a row that changed the query and asked for nothing
        self._troubles_name = f"troubles on {track.source.name}"
        topic, source = track.name
        with track.database.read() as connection:
            stored = service_state.recall(connection, topic, self._troubles_name)
            last = select(*schema.tracks.c["due_at", "cycled_at"]).filter_by(
                topic=topic, source=source
            )
            due_at, cycled_at = connection.execute(last).one()
        self._troubles = self._stored_troubles = Troubles.from_json(stored)
        self._due_at: float = due_at or (cycled_at or track.clock()) + LONGEST_PARKED

    def cycle(self) -> Outcome:
        """Run the four phases once. A source's failure is an outcome, not an exception."""
        track, now = self.track, self.track.clock()
        topic, source = track.name
        if now > self._due_at + LATE:
            self._troubles = self._troubles.then(self._due_at, troubles.DOWNTIME)
        track.answers, track.put_off = 0, None
        with structlog.contextvars.bound_contextvars(topic=topic, source=source, clock=iso(now)):
            try:
                self._verify()
                outcome, fault = self._phases(), None
            except SourceError as error:
                outcome, fault = self._after(error), error
            self._record(outcome, troubles.FAILURE if fault else None)
            log.info("cycle", health=outcome.health, summary=outcome.summary, wait=outcome.wait)
        return outcome

    def broke(self, summary: str, wait: float) -> None:
        """Put on record that a cycle raised, and when the next will be tried."""
        self._record(Outcome(wait, "retrying", summary), troubles.BREAKDOWN)

    def _phases(self) -> Outcome:
        with self._computing():
            self.seen = seen = self._monitor.observe(settled=self._settled)
            log.debug("monitor", posts=len(seen.corpus), reads_left=seen.purse.left)
            self.analysis = analysis = self._strategy.analyze(seen, self.analysis)
            log.debug(
                "analyze", relevant=int(analysis.relevant.sum()), proposals=len(analysis.proposals)
            )
            planned = plan(seen, analysis, self._strategy.evolve)
            short = troubles.BUDGET if planned.memory.is_short else troubles.NONE
            hindrance = troubles.PAUSE if seen.paused else short
            planned = with_backlog(seen, planned, self._troubles.after(seen.now, hindrance))
            log.debug("plan", actions=len(planned.actions), summary=planned.summary)
        self._settled = False
        worked = self._execute.carry_out(seen, analysis, planned) or bool(self.track.arrivals)
        log.debug("execute", posts=len(self.track.arrivals))
        if (fault := self.track.put_off) and not self.track.arrivals:
            fault.retry_after = min(fault.retry_after or 0, planned.wait or math.inf)
            raise fault
        # Should two rules ever undo each other, the loop still comes to rest and time moves on.
        self._restless = self._restless + 1 if worked and not self.track.answers else 0
        if self._restless > MOST_RESTLESS and planned.wait != 0:
            worked, self._restless = False, 0
        self._settled = not worked or self._restless > MOST_RESTLESS
        self._troubles = self._troubles.then(seen.now, hindrance)
        # The daemon wakes a topic that is resumed, so a paused one need not keep looking.
        wait = seen.can.poll_waits[1] if planned.health == "paused" else planned.wait
        return Outcome(0 if worked else wait, planned.health, planned.summary)

    def _after(self, fault: SourceError) -> Outcome:
        track, summary = self.track, redact(str(fault))
        if isinstance(fault, PermanentError):
            return Outcome(None, "parked", summary)
        if track.answers and track.memory.failures:  # a source that is only flaky is soon retried
            track.memory = replace(track.memory, failures=1)
        wait = fault.retry_after if isinstance(fault, TemporaryError) else None
        return Outcome(wait or back_off(track.memory.failures), "retrying", summary)

    def _record(self, outcome: Outcome, trouble: str | None) -> None:
        track, now = self.track, self.track.clock()
        memory, entries = track.memory, []
        status: dict[str, Any] = {"health": outcome.health, "summary": outcome.summary}
        if trouble:
            event = "source failed" if trouble == troubles.FAILURE else "cycle failed"
            if outcome.wait is None:
                entries = [Entry("source parked", outcome.summary)]
            elif not memory.failures:
                entries = [Entry(event, outcome.summary)]
            memory = replace(memory, failures=memory.failures + 1, is_short=False)
            self._troubles = self._troubles.then(now, trouble)
            status["cycled_at"] = now
        elif memory.failures and (track.answers or outcome.wait != 0):
            entries = [
                Entry("source recovered", f"after {counted(memory.failures, 'failed attempt')}")
            ]
            memory = replace(memory, failures=0)
        due = None if outcome.wait is None else now + outcome.wait
        self._due_at = due or now + LONGEST_PARKED
        with track.database.write() as connection:
            journal.record(connection, *track.name, now, entries)
            tracks.update(connection, *track.name, due_at=due, memory=memory.to_json(), **status)
            if self._troubles != self._stored_troubles:
                turns = self._troubles.turns
                service_state.keep(connection, track.policy.topic, self._troubles_name, turns)
            self._forget_candidates(connection)
        track.memory, self._stored_troubles = memory, self._troubles

    def _forget_candidates(self, connection: Connection) -> None:
        track = self.track
        topic, source = track.name
        for key, record in list(track.clauses.items()):
            if record.state == "candidate" and track.is_spent(record):
                forgotten = schema.clauses.delete().filter_by(topic=topic, source=source, key=key)
                connection.execute(forgotten)
                del track.clauses[key]
