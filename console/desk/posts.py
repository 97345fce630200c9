"""Finding the posts that a topic holds."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, Select, select, text, tuple_

from console.desk.wording import Moment
from console.exports.selection import Selection
from knowledge.language.text import fold, tokens, without_cut_end, words_of
from knowledge.query import Clause, Searchable, kind_of
from knowledge.store.posts import NEWEST_FIRST, post_from
from knowledge.store.schema import labels, posts, verdicts

VERDICTS = ("delivered", "rejected", "quarantined", "all")
# A full-text index would slow every write and keep the words of erased posts. So a search reads
# the posts themselves, and after this long hands back what it has, and where to go on.
SEARCH_SECONDS = 0.3
EXAMPLES = 3
_STRIDE = 4_000  # posts between looks at the clock
_EXAMPLES_FROM = 1_000  # a clause's newest posts
_OPENING_WORDS = 9
_PLACE = tuple_(verdicts.c.created_at, verdicts.c.post)

Rows = Select[*tuple[Any, ...]]


@dataclass(frozen=True, slots=True)
class HeldPost:
    number: int  # in the store
    platform: str
    id: str
    created_at: Moment
    author: str
    text: str
    url: str | None
    source: str
    verdict: str  # delivered, rejected or quarantined
    score: float | None
    quarantine: str | None
    clause: str
    by_seed: bool
    weight: float | None
    label: str | None  # random or chosen, if the verdict is the operator's


class Found(NamedTuple):
    posts: list[HeldPost]
    # Unless the oldest post has been searched: the last one that was, and its time.
    after: int | None = None
    reached: Moment | None = None


def rows(topic: str, verdict: str = "all") -> Rows:
    """The query for `read`: in no order, and never a post that was erased."""
    label = select(labels.c.random).where(labels.c.topic == topic, labels.c.post == verdicts.c.post)
    selected = Selection(topic, verdict).rows().order_by(None)
    return selected.add_columns(verdicts.c.post, label.scalar_subquery().label("is_random"))


def read(connection: Connection, query: Rows) -> list[HeldPost]:
    return [_held(row) for row in connection.execute(query)]


def by_number(connection: Connection, topic: str, number: int) -> HeldPost | None:
    return next(iter(read(connection, rows(topic).where(verdicts.c.post == number))), None)


def opening(text_: str) -> str:
    """What the copies of one text have in common, be they reposted, cut short or addressed."""
    words = words_of(tokens(without_cut_end(text_)))
    kept = [word for word in words if word != "rt" and word[0] != "@"]
    return " ".join(kept[:_OPENING_WORDS])


def distinct(
    found: list[HeldPost], most: int, known: frozenset[str] = frozenset()
) -> list[HeldPost]:
    """The first posts that repeat neither each other nor a `known` opening."""
    kept: dict[str, HeldPost] = {}
    for post in found:
        if len(kept) == most:
            break
        if (words := opening(post.text)) not in known:
            kept.setdefault(words, post)
    return list(kept.values())


def examples(connection: Connection, topic: str, key: str) -> list[HeldPost]:
    """Recent posts that a clause was the first to fetch: a few of each verdict."""
    # The second condition, to the letter, lets the partial index be used.
    fetched = (verdicts.c.clause == key, text("verdicts.clause != ''"))
    times = select(verdicts.c.created_at).where(verdicts.c.topic == topic, *fetched)
    since = connection.scalar(times.order_by(*NEWEST_FIRST).offset(_EXAMPLES_FROM).limit(1)) or 0
    found = []
    for verdict in VERDICTS[:-1]:
        recent = rows(topic, verdict).where(*fetched, verdicts.c.created_at >= since)
        found += distinct(
            read(connection, recent.order_by(*NEWEST_FIRST).limit(10 * EXAMPLES)), EXAMPLES
        )
    return found


def search(
    connection: Connection,
    topic: str,
    clause: Clause | None,
    verdict: str,
    most: int,
    after: int | None = None,
) -> Found:
    """The newest posts that match as a query would, of those older than the post `after`."""
    deadline = time.monotonic() + SEARCH_SECONDS
    places = select(*_PLACE.clauses).where(verdicts.c.topic == topic)
    start = connection.execute(places.where(verdicts.c.post == after)).first()
    found: list[HeldPost] = []
    while True:
        ahead = [] if start is None else [tuple_(*start) > _PLACE]
        onward = places.where(*ahead).order_by(*NEWEST_FIRST)
        end = connection.execute(onward.offset(_STRIDE).limit(1)).first()
        within = [] if end is None else [tuple_(*end) <= _PLACE]
        for row in _matching(connection, rows(topic, verdict).where(*ahead, *within), clause):
            if len(found) == most:
                return Found(found, found[-1].number, found[-1].created_at)
            found.append(_held(row))
        if (start := end) is None:
            return Found(found)
        if time.monotonic() > deadline:
            return Found(found, start.post, Moment(start.created_at))


def _matching(connection: Connection, stride: Rows, clause: Clause | None) -> Iterator[Row[Any]]:
    terms = clause.terms if clause else ()
    worded = [term for term in terms if kind_of(term) not in ("author", "domain")]
    # Looking for one word in the texts alone spares most posts the rest.
    if longest := max(" ".join(worded).split(), key=len, default=""):
        texts = connection.execute(stride.with_only_columns(verdicts.c.post, posts.c.text)).all()
        if not (likely := [number for number, text_ in texts if longest in fold(text_)]):
            return
        stride = stride.where(verdicts.c.post.in_(likely))
    for row in connection.execute(stride.order_by(*NEWEST_FIRST)).all():
        if clause is None or clause.matches(Searchable(post_from(row))):
            yield row


def _held(row: Row[Any]) -> HeldPost:
    verdict = "delivered" if row.relevant else "rejected"
    return HeldPost(
        number=row.post,
        platform=row.platform,
        id=row.id,
        created_at=Moment(row.created_at),
        author=row.author_name or row.author_id,
        text=row.text,
        url=row.url,
        source=row.source,
        verdict=verdict if row.quarantine is None else "quarantined",
        score=row.score,
        quarantine=row.quarantine,
        clause=row.clause,
        by_seed=row.by_seed,
        weight=row.weight,
        label={True: "random", False: "chosen", None: None}[row.is_random],
    )
