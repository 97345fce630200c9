"""A topic's sub-stories and keywords, with what the loop has made of each keyword."""

from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection

from console.desk import reach, steering, terms
from console.desk.posts import HeldPost, by_number
from console.desk.topics import Topic
from console.desk.wording import Moment
from knowledge.bans import is_banned
from knowledge.query import Clause, Searchable, spell
from knowledge.records import Post
from knowledge.store import stories as store

NOT_TRIED = "not tried"
OUT_OF_REACH = "out of reach"  # the topic has no source that can search for it
# From the weakest claim to the strongest, where a topic's sources differ.
_STANDINGS = {"candidate": "tried", "retired": "retired", "suggested": "suggested"}


@dataclass(frozen=True, slots=True)
class Story:
    number: int
    found_at: Moment
    grew_at: Moment
    posts: int
    keywords: list[str]  # as clauses, best first
    first: HeldPost


class Keyword(NamedTuple):
    clause: str
    share: float  # of the topic's latest voices
    standing: str  # in the query, covered, banned, out of reach, suggested, retired, (not) tried

    @property
    def can_be_pinned(self) -> bool:
        return self.standing in (NOT_TRIED, *_STANDINGS.values())


def stories(connection: Connection, topic: str, most: int, skip: int = 0) -> list[Story]:
    """Newest first."""
    found: list[Story] = []
    for row in store.every(connection, topic):
        if len(found) == skip + most:
            break
        best = [term for term, _ in row.keywords]
        extent = store.extent(connection, topic, row.story, best)
        # Discovery may be switched off, and then nothing else drops the words of erased posts.
        is_shown = extent and extent.posts >= store.FEWEST_VOICES
        if extent and is_shown and (first := by_number(connection, topic, extent.first)):
            moments = Moment(row.found_at), Moment(row.grew_at)
            found.append(Story(row.story, *moments, extent.posts, [*map(spell, best)], first))
    return found[skip:]


def keywords(connection: Connection, topic: Topic) -> list[Keyword]:
    known, ruled = terms.terms(connection, topic.name), steering.standing(connection, topic)
    active = [term.key for term in known if term.state == "active"]
    query = [Clause.parse(clause) for clause in (*active, *ruled.pinned)]
    states = {(term.key, term.state) for term in known}

    sources = reach.sources_of(connection, topic)

    def standing(term: str) -> str:
        if any(clause.terms == (term,) for clause in query):
            return "in the query"
        alone = Searchable(Post("", "", 0, "", term))
        if any(clause.matches(alone) for clause in query):
            return "covered"
        if is_banned(Clause((term,)), ruled.banned):
            return "banned"
        if not any(reach.can_search(topic, source, Clause((term,))) for source in sources):
            return OUT_OF_REACH
        met = [word for state, word in _STANDINGS.items() if (spell(term), state) in states]
        return met[-1] if met else NOT_TRIED

    # An imported topic has no policy, and may have keywords from Spark.
    ranked = store.keywords(connection, topic.name) if topic.policy.get("discovery", True) else []
    return [Keyword(spell(term), share, standing(term)) for term, share in ranked]
