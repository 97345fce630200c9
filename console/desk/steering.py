"""The operator's interventions. Each is checked, left for the loop, and written in the journal."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection, select

from console.desk import decisions, posts, reach, terms
from console.desk.topics import Topic
from console.typed_policy import typed_policy
from knowledge.bans import is_banned
from knowledge.errors import InputError
from knowledge.plurals import counted
from knowledge.policies.policy import Policy
from knowledge.query import Clause, spell
from knowledge.records import Entry
from knowledge.store import journal, orders, schema
from managed.lock import is_tracker_running

LONGEST = 500  # characters in a term or clause; networks allow about as many in a whole query


class Step(NamedTuple):
    """An intervention that has been checked."""

    subject: str  # as the loop knows it
    event: str  # in the journal
    reason: str
    told: str  # to the operator


@dataclass(frozen=True, slots=True)
class Suggestion:
    clause: str
    key: str
    sources: list[str]
    reason: str
    examples: list[posts.HeldPost]


def steer(connection: Connection, topic: Topic, kind: str, typed: str, now: float) -> str:
    """Carry out one of `CHECKS`. Returns what will come of it, and when."""
    healths = set(connection.scalars(select(schema.tracks.c.health).filter_by(topic=topic.name)))
    if not healths:
        raise InputError(f"{topic.name} was never tracked, so it cannot be steered")
    step = CHECKS[kind](connection, topic, typed)
    if kind in ("pause", "resume"):
        pausing = schema.topics.update().filter_by(topic=topic.name)
        connection.execute(pausing.values(paused=kind == "pause"))
    else:
        order = {"topic": topic.name, "at": now, "kind": kind, "subject": step.subject}
        connection.execute(schema.orders.insert(), order)
    entry = Entry(step.event, step.reason, step.subject, {"by": "operator"})
    journal.record(connection, topic.name, "", now, [entry])
    if healths <= {"ended", "parked"}:
        state = "is parked" if "parked" in healths else "has ended"
        when = f"only if the topic is run again: it {state}"
    elif is_tracker_running(connection, topic.name):
        when = "at the tracker's next cycle"
    else:
        when = "when the tracker is next started: none is running"
    return f"{step.told} This applies {when}."


def standing(connection: Connection, topic: Topic) -> orders.Standing:
    """The pins and bans in force."""
    rules = {name: topic.policy.get(name, ()) for name in ("pinned", "banned")}
    return orders.standing(connection, Policy.model_construct(topic=topic.name, **rules), "", 0)


def suggestions(connection: Connection, topic: Topic) -> list[Suggestion]:
    """The clauses that wait for the operator's answer."""
    waiting: dict[str, list[terms.Term]] = {}
    for term in unanswered(connection, topic):
        waiting.setdefault(term.key, []).append(term)
    found = []
    for key, same in waiting.items():
        wanted = decisions.Filter(topic.name, events=["suggested"], subjects=[key])
        reason = "".join(entry.reason for entry in decisions.latest(connection, wanted, 1))
        shown = posts.examples(connection, topic.name, key)
        found.append(Suggestion(same[0].clause, key, [t.source for t in same], reason, shown))
    return found


def clause_from(typed: str) -> Clause:
    """Read as a policy's `pinned` is, with the same refusals."""
    return Clause.parse(_as_policy(typed, seeds=["any"], pinned=[typed]).pinned[0])


def _term_from(typed: str) -> str:
    return _as_policy(typed, seeds=[typed.strip().strip('"')]).seeds[0]


def _as_policy(typed: str, **settings: list[str]) -> Policy:
    if len(typed) > LONGEST:
        raise InputError(f"a term or clause has at most {LONGEST} characters")
    if not typed.strip():
        raise InputError("give a hashtag, word or phrase")
    return typed_policy({"topic": "any", **settings})


def unanswered(connection: Connection, topic: Topic) -> list[terms.Term]:
    """The suggested clauses, less those settled by an order that the loop has yet to see."""
    done, ruled = _last_orders(connection, topic), standing(connection, topic)
    answered = {o.subject: o.number for o in ruled.pending if o.kind in ("accept", "reject")}
    pinned = {Clause.parse(pin).key for pin in ruled.pinned}
    return [
        term
        for term in terms.terms(connection, topic.name)
        if term.state == "suggested"
        and answered.get(term.key, 0) <= done[term.source]
        and term.key not in pinned
        and not is_banned(Clause.parse(term.key), ruled.banned)
    ]


def _last_orders(connection: Connection, topic: Topic) -> dict[str, int]:
    """For each source, the number of the last order that its loop has carried out."""
    tracks = select(*schema.tracks.c["source", "memory"]).filter_by(topic=topic.name)
    return {source: memory["last_order"] for source, memory in connection.execute(tracks)}


def _pin(connection: Connection, topic: Topic, typed: str) -> Step:
    clause, ruled = clause_from(typed), standing(connection, topic)
    if clause.key in map(spell, topic.seeds):
        raise InputError(f"{clause.key} is a seed, and always in the query")
    if str(clause) in ruled.pinned:
        raise InputError(f"{clause} is pinned already")
    if banned := sorted(ruled.banned.intersection(clause.terms)):
        raise InputError(f"{spell(banned[0])} is banned: unban it first")
    if both := sorted({*clause.terms} & {*clause.without}):
        raise InputError(f"no post can both have and lack {spell(both[0])}")
    sources = reach.sources_of(connection, topic)
    able = [source for source in sources if reach.can_search(topic, source, clause)]
    if not able:
        raise InputError(
            f"{' and '.join(sources)} cannot search for {clause}: pin a hashtag, with its #, "
            "or add a source that can"
        )
    where = "" if able == sources else f" on {' and '.join(able)}"
    told = f"Pinned {clause}: it stays in the query{where} until you unpin it."
    if any(topic.post_price(source) for source in able):
        told += " Its posts are paid for, on the topic or not, starting with those of past days."
    return Step(str(clause), "pinned", "the operator keeps it in the query", told)


def _unpin(connection: Connection, topic: Topic, typed: str) -> Step:
    key, pinned = clause_from(typed).key, standing(connection, topic).pinned
    if key not in (Clause.parse(pin).key for pin in pinned):
        raise InputError(f"{key} is not pinned; the pins are: {', '.join(pinned) or 'none'}")
    told = f"Unpinned {key}: it stays in the query only while it earns its place."
    return Step(key, "unpinned", "the operator left it to the tracker", told)


def _ban(connection: Connection, topic: Topic, typed: str) -> Step:
    term, ruled = _term_from(typed), standing(connection, topic)
    if term in topic.seeds:
        raise InputError(f"{spell(term)} is a seed: to drop it, change the policy")
    pins = [Clause.parse(pin) for pin in ruled.pinned]
    if holders := [pin for pin in pins if term in pin.terms]:
        raise InputError(f"{holders[0]} is pinned: unpin it first")
    if term in ruled.banned:
        raise InputError(f"{spell(term)} is banned already")
    active = {t.key for t in terms.terms(connection, topic.name) if t.state == "active"}
    free = active - {*map(spell, topic.seeds), *(pin.key for pin in pins)}
    hit = sorted(key for key in free if is_banned(Clause.parse(key), {term}))
    retiring = f", and retires {', '.join(hit)}" if hit else ""
    told = f"Banned {spell(term)}: until you unban it, the tracker does not adopt it{retiring}."
    return Step(term, "banned", "the operator keeps it out of the query", told)


def _unban(connection: Connection, topic: Topic, typed: str) -> Step:
    term, banned = _term_from(typed), standing(connection, topic).banned
    if term not in banned:
        bans = ", ".join(map(spell, sorted(banned))) or "none"
        raise InputError(f"{spell(term)} is not banned; the bans are: {bans}")
    told = f"Unbanned {spell(term)}: the tracker may adopt it again."
    return Step(term, "unbanned", "the operator left it to the tracker", told)


def _suggested(connection: Connection, topic: Topic, typed: str) -> str:
    key, waiting = clause_from(typed).key, {term.key for term in unanswered(connection, topic)}
    if key not in waiting:
        listed = ", ".join(sorted(waiting)) or "none"
        raise InputError(f"{key} is not waiting for an answer; the suggestions are: {listed}")
    return key


def _accept(connection: Connection, topic: Topic, typed: str) -> Step:
    key = _suggested(connection, topic, typed)
    told = f"Accepted {key}: it joins the query."
    return Step(key, "accepted", "the operator accepted the suggestion", told)


def _reject(connection: Connection, topic: Topic, typed: str) -> Step:
    key = _suggested(connection, topic, typed)
    told = f"Rejected {key}: it will not be suggested again, though you can still pin it."
    return Step(key, "rejected", "the operator rejected the suggestion", told)


def _rollback(connection: Connection, topic: Topic, typed: str) -> Step:
    history = {str(v.version): v for v in terms.versions(connection, topic.name)}
    if (wanted := history.get(typed.strip().lower().removeprefix("v"))) is None:
        known = counted(len(history), "version")
        raise InputError(f"the query has no version {typed!r}: it has {known}, numbered from 1")
    *_, current = (version for version in history.values() if version.source == wanted.source)
    done = _last_orders(connection, topic)[wanted.source]
    is_settled = all(order.number <= done for order in standing(connection, topic).pending)
    if is_settled and {*wanted.clauses} == {*current.clauses}:
        raise InputError(f"the query on {wanted.source} is already as in version {wanted.version}")
    reason = f"the operator asked for version {wanted.version} of the query on {wanted.source}"
    told = (
        f"Rolling the query on {wanted.source} back to version {wanted.version}; seeds, pins and "
        f"bans stay. To undo it, roll back to version {current.version}."
    )
    return Step(str(wanted.version), "rollback ordered", reason, told)


def _pause(connection: Connection, topic: Topic, typed: str) -> Step:
    if topic.paused:
        raise InputError(f"{topic.name} is paused already")
    told = f"Paused {topic.name}: it reads and spends nothing until you resume it."
    return Step("", "paused", "the operator paused the topic", told)


def _resume(connection: Connection, topic: Topic, typed: str) -> Step:
    if not topic.paused:
        raise InputError(f"{topic.name} is not paused")
    told = f"Resumed {topic.name}: it catches up as far as its sources remember."
    return Step("", "resumed", "the operator resumed the topic", told)


CHECKS: dict[str, Callable[[Connection, Topic, str], Step]] = {
    "pin": _pin,
    "unpin": _unpin,
    "ban": _ban,
    "unban": _unban,
    "accept": _accept,
    "reject": _reject,
    "rollback": _rollback,
    "pause": _pause,
    "resume": _resume,
}
