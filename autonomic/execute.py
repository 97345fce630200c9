"""Execute: the only phase that changes anything. It stores what Analyze found, then carries out
the plan and journals it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace

import networkx as nx
import numpy as np
import structlog
from sqlalchemy import Connection

from autonomic import fetching
from autonomic.actions import Change, Gap, Plan, Read, Request, Tally
from autonomic.analysis.guard import REASONS
from autonomic.analysis.quality import Quality
from autonomic.analyze import Analysis
from autonomic.observation import Observation
from autonomic.track import Track
from knowledge.errors import BudgetError, QueryRefusedError
from knowledge.language.corpus import Floats
from knowledge.plurals import counted
from knowledge.records import Entry, Verdict
from knowledge.store import clauses, journal, outbox, posts, tracks
from knowledge.store.clauses import ClauseRecord
from knowledge.times import iso

SCORE_STEP = 0.1  # smaller changes wait until the loop rests, so that few rows are written
log = structlog.get_logger()


class Execute:
    def __init__(self, track: Track, should_stop: Callable[[], bool]) -> None:
        self._track = track
        self._should_stop = should_stop
        self._stored: Floats = np.zeros((0, 4))  # the verdicts as the store has them
        self._generation = -1
        self._quality: Quality | None = None

    def carry_out(self, seen: Observation, analysis: Analysis, plan: Plan) -> bool:
        """Returns whether anything came of it that the next cycle should see at once."""
        requests = [action for action in plan.actions if isinstance(action, Tally | Read)]
        worked = self._decide(seen, analysis, plan, resting=not requests)
        for request in requests:
            if self._should_stop():
                break
            try:
                worked |= self._send(request)
            except BudgetError:  # another track, or an earlier request, took what was left
                break
        return worked

    def _decide(self, seen: Observation, analysis: Analysis, plan: Plan, *, resting: bool) -> bool:
        track = self._track
        changes = [action for action in plan.actions if isinstance(action, Change)]
        records = _appraised(seen, analysis) | {c.record.key: c.record for c in changes}
        entries = [change.entry for change in changes if change.entry]
        notes = [action for action in plan.actions if isinstance(action, Entry)]
        verdicts, stored = self._changed_verdicts(seen, analysis, exact=plan.wait is None)
        status: dict[str, object] = {
            "cycled_at": seen.now,
            "health": plan.health,
            "summary": plan.summary,
        }
        if resting and len(analysis.graph):
            status["graph"] = nx.node_link_data(analysis.graph, edges="edges")
        with track.database.write() as connection:
            posts.judge(connection, track.policy.topic, verdicts)
            if sink := track.policy.kafka:
                box = outbox.Outbox(track.policy.topic, sink.verdict)
                box.add(connection, [verdict.post for verdict in verdicts])
            if analysis.quality and analysis.quality != self._quality:
                tracks.add_quality(connection, *track.name, seen.now, asdict(analysis.quality))
            self._save_clauses(connection, list(records.values()), entries)
            for gap in (action for action in plan.actions if isinstance(action, Gap)):
                if tracks.add_gap(connection, *track.name, gap.span, gap.cause):
                    notes.append(
                        Entry(
                            "gap",
                            gap.cause,
                            details={"start": iso(gap.span.start), "end": iso(gap.span.end)},
                        )
                    )
            journal.record(connection, *track.name, seen.now, notes)
            tracks.update(connection, *track.name, memory=plan.memory.to_json(), **status)
        track.clauses.update(records)
        track.memory, self._quality = plan.memory, analysis.quality
        if analysis.quality:
            log.info(
                "quality",
                **{
                    k: list(v) if isinstance(v, tuple) else v
                    for k, v in vars(analysis.quality).items()
                },
            )
        self._stored, self._generation = stored, seen.corpus.generation
        return bool(changes)

    def _save_clauses(
        self, connection: Connection, records: Sequence[ClauseRecord], entries: list[Entry]
    ) -> None:
        """Save and journal the changes, with a new version if the query is no longer the same."""
        track, now = self._track, self._track.clock()
        clauses.save(connection, *track.name, records)
        before = [str(r.clause) for r in track.clauses.values() if r.is_active]
        after = track.clauses | {record.key: record for record in records}
        query = [str(record.clause) for record in after.values() if record.is_active]
        if query != before:
            why = [e for e in entries if e.event != "proposed"]
            reason = "; ".join(f"{e.event} {e.subject}: {e.reason}" for e in why)
            version = clauses.add_version(connection, *track.name, now, query, reason)
            details = {"version": version, "query": " OR ".join(query)}
            entries = [
                *entries,
                Entry("query changed", counted(len(query), "clause"), details=details),
            ]
        journal.record(connection, *track.name, now, entries)

    def _changed_verdicts(
        self, seen: Observation, analysis: Analysis, *, exact: bool
    ) -> tuple[list[Verdict], Floats]:
        corpus = seen.corpus
        quarantined = analysis.threats.reasons
        now = np.column_stack(
            [analysis.scores, analysis.relevant, quarantined, np.nan_to_num(analysis.weights)]
        )
        stored = np.full_like(now, -1)
        if self._generation == corpus.generation:
            stored[: len(self._stored)] = self._stored
        steps = [0.001, 0.5, 0.5, 0.001] if exact else [SCORE_STEP, 0.5, 0.5, 0.01]
        rows = np.flatnonzero((np.abs(now - stored) > steps).any(axis=1) & ~corpus.lent)
        stored[rows] = now[rows]
        verdicts = [
            Verdict(
                number,
                round(score, 3),
                bool(relevant),
                REASONS[int(threat)],
                round(weight, 3) or None,
            )
            for number, (score, relevant, threat, weight) in zip(
                corpus.numbers[rows].tolist(), now[rows].tolist(), strict=True
            )
        ]
        return verdicts, stored

    def _send(self, request: Request) -> bool:
        try:
            if isinstance(request, Read):
                return fetching.read(self._track, request, self._should_stop)
            fetching.tally(self._track, request)
        except QueryRefusedError as fault:
            return self._after_refusal(request, fault)
        return True

    def _after_refusal(self, request: Request, fault: QueryRefusedError) -> bool:
        """Find the clause that the source will not have, and go on without it."""
        track, query = self._track, request.query
        if len(query.clauses) > 1 or query.without:
            if isinstance(request, Tally):
                return False
            singles = (replace(query, clauses=(clause,), without=()) for clause in query.clauses)
            return any([self._send(replace(request, query=single)) for single in singles])  # noqa: C419 (all must run)
        record = track.clauses[query.clauses[0].key]
        record = replace(record, state="retired", adopted_at=None, retired_at=track.clock())
        memory = replace(track.memory, refused=(*track.memory.refused, record.key))
        with track.database.write() as connection:
            self._save_clauses(connection, [record], [Entry("refused", str(fault), record.key)])
            tracks.update(connection, *track.name, memory=memory.to_json())
        track.clauses[record.key], track.memory = record, memory
        return True


def _appraised(seen: Observation, analysis: Analysis) -> dict[str, ClauseRecord]:
    """The records whose figures have moved."""
    moved = {}
    for key, found in analysis.survey.appraisals.items():
        record, held = seen.clauses[key], len(found.margin.rows)
        if held != record.held or not math.isclose(
            found.precision, record.precision or -1, abs_tol=0.02
        ):
            moved[key] = replace(record, held=held, precision=max(round(found.precision, 3), 0.001))
    return moved
