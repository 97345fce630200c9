"""Carrying out what the policy and the operator say of the query. They outrank the loop."""

from collections.abc import Iterator
from dataclasses import replace

from autonomic.actions import Change
from autonomic.observation import Observation
from autonomic.planning.evolving import adopt, withdraw
from knowledge.query import Clause
from knowledge.records import Entry
from knowledge.store.clauses import PIN, SEED, ClauseRecord
from knowledge.store.orders import Order
from knowledge.store.tracks import Memory


def steer(seen: Observation) -> tuple[list[Change], Memory]:
    """The changes that are due, and the memory with which they are done."""
    changes = list(_fixed_clauses(seen)) or list(_banned_clauses(seen))
    if changes or not seen.orders:
        return changes, seen.memory
    order = seen.orders[0]  # one a cycle, so that each finds the query as the last one left it
    changes, barred = _obey(seen, order)
    return changes, replace(
        seen.memory,
        last_order=order.number,
        fell_back_at=None,
        poor_since=None,
        barred=tuple(sorted(barred)),
    )


def roll_back(seen: Observation, query: tuple[str, ...], reason: str) -> list[Change]:
    """The changes that restore an earlier query. Seeds and pins stay as they are."""
    wanted = {clause.key: clause for clause in map(Clause.parse, query)}
    changes = [
        withdraw(seen, record, reason)
        for record in seen.active
        if record.key not in wanted and not record.is_fixed
    ]
    for key, clause in wanted.items():
        record = seen.clauses.get(key)
        if record and not record.is_fixed and (not record.is_active or record.clause != clause):
            changes.append(adopt(seen, replace(record.restated(clause), origin="rollback"), reason))
    return changes


def _fixed_clauses(seen: Observation) -> Iterator[Change]:
    fixed = {clause.key: (clause, PIN) for clause in map(Clause.parse, seen.pinned)}
    fixed |= {Clause((seed,)).key: (Clause((seed,)), SEED) for seed in seen.policy.seeds}
    for key, (clause, origin) in fixed.items():
        record = seen.clauses.get(key) or ClauseRecord(clause, origin, seen.now)
        # A seed keeps the negations that protect it; a pin is exactly what was typed.
        is_set = record.is_active and record.origin == origin
        if (is_set and (origin == SEED or record.clause == clause)) or key in seen.memory.refused:
            continue
        if seen.accepts(seen.query(clause)):
            reason = "it is a seed" if origin == SEED else "it is pinned"
            yield adopt(seen, replace(record.restated(clause), origin=origin), reason)
        elif key not in seen.clauses:
            entry = Entry("refused", "this source cannot search for it", key)
            yield Change(replace(record, state="retired", retired_at=seen.now), entry)
    for record in seen.active:
        if record.is_fixed and record.key not in fixed:
            reason = f"it is no longer a {record.origin}, and must now earn its place"
            yield Change(replace(record, origin="operator"), Entry("released", reason, record.key))


def _banned_clauses(seen: Observation) -> Iterator[Change]:
    for record in seen.clauses.values():
        is_in_use = record.adopted_at is not None or record.state == "suggested"
        if is_in_use and not record.is_fixed and seen.bans(record.clause):
            yield withdraw(seen, record, "one of its terms is banned")


def _obey(seen: Observation, order: Order) -> tuple[list[Change], set[str]]:
    barred = set(seen.memory.barred)
    if order.kind == "rollback":
        if order.clauses is None:  # a version of the query on another source
            return [], barred
        changes = roll_back(
            seen, order.clauses, f"the operator went back to version {order.subject}"
        )
        dropped = {change.record.key for change in changes if not change.record.is_active}
        return changes, (barred - {change.record.key for change in changes}) | dropped
    clause = Clause.parse(order.subject)
    record = seen.clauses.get(clause.key) or ClauseRecord(clause, "operator", seen.now)
    if order.kind == "accept" and not record.is_active and seen.accepts(seen.query(clause)):
        return [adopt(seen, record, "the operator accepted it")], barred - {clause.key}
    if order.kind == "reject" and not record.is_fixed:
        known = [record] if clause.key in seen.clauses else []
        return [withdraw(seen, r, "the operator rejected it") for r in known], barred | {clause.key}
    return [], barred  # pins and bans stand in the observation for as long as they hold
