"""Why a term is in the query or out of it, and why a post was delivered or not."""

import re
from dataclasses import dataclass

from sqlalchemy import Connection, select

from console.desk import decisions, posts, steering, terms
from console.desk.posts import HeldPost
from console.desk.terms import Term
from console.desk.topics import Topic
from console.desk.wording import Moment
from knowledge.bans import is_banned
from knowledge.errors import InputError
from knowledge.plurals import counted
from knowledge.query import Clause, spell
from knowledge.store import schema

MOST_DECISIONS = 30
_ADDRESS = re.compile(r"(?:https?|at)://\S+")
_LONG_ID = re.compile(r"-?[\d_]{10,}")
_ID_IN_ADDRESS = re.compile(r"/status(?:es)?/(\d+)")


@dataclass(frozen=True, slots=True)
class TermExplanation:
    term: str
    terms: tuple[str, ...]  # more than one if it is a conjunction
    in_query: bool
    seed: bool
    pinned: bool
    bans: list[str]  # those that keep it out
    reasons: list[str]
    clauses: list[Term]  # itself on each source, and longer clauses that it is part of
    decisions: list[decisions.Decision]  # newest first
    examples: list[HeldPost]


@dataclass(frozen=True, slots=True)
class PostExplanation:
    post: HeldPost
    reasons: list[str]
    fetched_by: list[str]
    decisions: list[decisions.Decision]


def explain(connection: Connection, topic: Topic, typed: str) -> TermExplanation | PostExplanation:
    """A post, by its id or address, or else a term. Quotes make a term of anything."""
    typed = typed.strip()
    if numbers := _numbers(connection, typed[: steering.LONGEST]):
        for number in numbers:
            if post := posts.by_number(connection, topic.name, number):
                return explain_post(connection, topic, post)
        if any(numbers.values()):
            raise InputError("that post was erased: it was deleted, or its retention period ended")
    if _ADDRESS.fullmatch(typed) or _LONG_ID.fullmatch(typed):
        raise InputError(
            f"{topic.name} does not hold that post: no clause matched it, it was written in a gap, "
            "or a sample passed it over"
        )
    return explain_term(connection, topic, steering.clause_from(typed))


def explain_term(connection: Connection, topic: Topic, clause: Clause) -> TermExplanation:
    key, ruled = clause.key, steering.standing(connection, topic)
    related = [
        term
        for term in terms.terms(connection, topic.name)
        if {*clause.terms} <= {*Clause.parse(term.key).terms}
    ]
    own = [term for term in related if term.key == key]
    is_seed = key in map(spell, topic.seeds)
    pins = [pin for pin in ruled.pinned if Clause.parse(pin).key == key]
    bans = [] if is_seed or pins else sorted(b for b in ruled.banned if is_banned(clause, {b}))
    reasons = ["It is a seed, and always in the query."] if is_seed else []
    reasons += ["It is pinned: the operator keeps it in the query."] if pins else []
    reasons += [f"It is banned: the operator keeps {spell(ban)} out of the query." for ban in bans]
    reasons += [_fate(connection, topic, term) for term in own]
    if longer := sorted({t.clause for t in related if t.key != key and t.state == "active"}):
        reasons.append(f"It is searched for together with other terms: {', '.join(longer)}.")
    examples = posts.examples(connection, topic.name, key)
    if not examples:
        matching = posts.search(connection, topic.name, clause, "all", 10 * posts.EXAMPLES).posts
        examples = posts.distinct(matching, posts.EXAMPLES)
    wanted = decisions.Filter(topic.name, subjects={key, key.strip('"'), *pins})
    return TermExplanation(
        term=key,
        terms=clause.terms,
        in_query=any(term.state == "active" for term in own),
        seed=is_seed,
        pinned=bool(pins),
        bans=bans,
        reasons=reasons or ["The tracker has never proposed it. Pin it to have it searched for."],
        clauses=related,
        decisions=decisions.latest(connection, wanted, MOST_DECISIONS),
        examples=examples,
    )


def explain_post(connection: Connection, topic: Topic, post: HeldPost) -> PostExplanation:
    fetches = select(schema.fetches.c.clause).filter_by(topic=topic.name, post=post.number)
    fetched_by = sorted(connection.scalars(fetches), key=lambda key: (key != post.clause, key))
    reasons = [_ruling(topic, post)]
    if fetched_by:
        reasons.append(f"It was fetched from {post.source} by {', '.join(fetched_by)}.")
    if topic.seeds:
        reasons.append(f"The seed alone would {'' if post.by_seed else 'not '}have found it.")
    if post.weight and post.weight > 1:
        reasons.append(f"Its day was sampled, so it stands for {post.weight:g} posts.")
    wanted = decisions.Filter(topic.name, subjects=[post.id])
    return PostExplanation(
        post, reasons, fetched_by, decisions.latest(connection, wanted, MOST_DECISIONS)
    )


def _ruling(topic: Topic, post: HeldPost) -> str:
    side = "on" if post.verdict == "delivered" else "off"
    if post.label:
        return f"It is {post.verdict}: the operator labelled it {side} the topic."
    if post.quarantine is not None:
        return f"It is quarantined: {post.quarantine}."
    if post.score is None:
        if post.verdict == "delivered":
            return "It is delivered: the operator brought it in, and such posts are not judged."
        return "It is not delivered: it has yet to be judged."
    bar = "enough" if post.verdict == "delivered" else "too little"
    return (
        f"It is {post.verdict}: the classifiers put its chance of being on the topic at "
        f"{post.score:.0%}, which is {bar} for the policy's lean ({topic.policy.get('lean')})."
    )


def _fate(connection: Connection, topic: Topic, term: Term) -> str:
    """One sentence on where a clause stands on its source, with the journal's reason."""
    events, phrase = {
        "active": (["adopted"], "has been in the query since"),
        "suggested": (["suggested"], "has waited for the operator's answer since"),
        "retired": (["retired", "refused", "rolled back"], "has been out of the query since"),
        "candidate": (["proposed"], "is not in the query, and has been a candidate since"),
    }[term.state]
    wanted = decisions.Filter(topic.name, term.source, events, subjects=[term.key])
    last = next(iter(decisions.latest(connection, wanted, 1)), None)
    since: Moment = last.at if last else term.proposed_at
    said = f"On {term.source} it {phrase} {since}{f': {last.reason}' if last else ''}."
    if term.state == "active" and term.clause != term.key:
        said += f" It was narrowed to {term.clause}."
    if term.state == "candidate" and term.precision is not None:
        said += f" An estimated {term.precision:.0%} of what it alone would add is on the topic."
    if term.fetched:
        fetched = counted(term.fetched, "post")
        return f"{said} It was the first to fetch {fetched}, {term.delivered:,} of them delivered."
    return said


def _numbers(connection: Connection, typed: str) -> dict[int, bool]:
    """The stored posts that have this id or address, and whether each was erased."""
    stored = schema.posts.c
    platforms = connection.scalars(select(stored.platform).distinct()).all()
    wanted = select(stored.number, stored.deleted_at.is_not(None))
    ids = [typed, *_ID_IN_ADDRESS.findall(typed)]
    found = connection.execute(
        wanted.where(stored.platform.in_(platforms), stored.id.in_(ids))
    ).all()
    if not found and typed.startswith("http"):
        found = connection.execute(wanted.where(stored.url == typed).limit(1)).all()
    return {number: bool(erased) for number, erased in found}
