"""Handing on what discovery found. The daemon and a Spark job may both work on one topic."""

from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import Any

from sqlalchemy import Connection

from knowledge.query import spell
from knowledge.records import Entry
from knowledge.store import service_state, stories
from knowledge.times import DAY

OWN = "store"  # the finder that reads the topic's delivered posts
LAPSE = 7 * DAY  # after which the keywords of another finder, which has stopped, are dropped
_LISTS = "keywords by finder"


def offer_keywords(
    connection: Connection, topic: str, finder: str, ranked: Sequence[tuple[str, float]], now: float
) -> None:
    """Replace one finder's keywords. The topic gets the best of each finder in turn."""
    lists = service_state.recall(connection, topic, _LISTS)
    if lists is None and finder == OWN:
        stories.set_keywords(connection, topic, ranked)
        return
    lists = lists or {OWN: {"at": now, "ranked": stories.keywords(connection, topic)}}
    lists[finder] = {"at": now, "ranked": ranked}
    lists = {name: one for name, one in lists.items() if name == OWN or now - one["at"] < LAPSE}
    service_state.keep(connection, topic, _LISTS, lists)
    shares: dict[str, float] = {}
    in_turn = zip_longest(*(lists[name]["ranked"] for name in sorted(lists)))
    for term, share in filter(None, chain.from_iterable(in_turn)):
        shares[term] = max(share, shares.get(term, 0))
    stories.set_keywords(connection, topic, shares.items())


def announcement(posts: int, terms: Sequence[str], details: dict[str, Any]) -> Entry:
    about = ", ".join(map(spell, terms[:5])) or "one thing"
    return Entry("new sub-story", f"{posts:,} posts speak of {about}", "", details)
