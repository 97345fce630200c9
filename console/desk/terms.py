"""The clauses that a topic has tried: the life and yield of each, and the query's versions."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from sqlalchemy import Connection, select

from console.desk.volume import DELIVERED
from console.desk.wording import Moment
from knowledge.query import Clause
from knowledge.store import schema
from knowledge.store.clauses import SEED, TRAFFIC


@dataclass(frozen=True, slots=True)
class Version:
    version: int
    source: str
    at: Moment
    clauses: list[str]
    added: list[str]  # against the last version on the same source
    removed: list[str]
    reason: str


@dataclass(frozen=True, slots=True)
class Term:
    """A clause on one source."""

    key: str
    clause: str
    source: str
    state: str
    origin: str
    proposed_at: Moment
    precision: float | None  # estimated, of the posts that it alone brings
    fetched: int  # posts that it was the first to fetch
    delivered: int  # of those
    lives: list[list[Moment | None]]  # when it entered the query, and when it left, if it has


def versions(connection: Connection, topic: str) -> list[Version]:
    """Oldest first."""
    found = []
    last: dict[str, list[str]] = {}
    stored = select(schema.query_versions).filter_by(topic=topic).order_by("version")
    for row in connection.execute(stored):
        before, last[row.source] = last.get(row.source, []), row.clauses
        added = sorted({*row.clauses}.difference(before))
        removed = sorted({*before}.difference(row.clauses))
        at = Moment(row.at)
        found.append(Version(row.version, row.source, at, row.clauses, added, removed, row.reason))
    return found


def terms(connection: Connection, topic: str) -> list[Term]:
    """Seeds first, then by what each has delivered."""
    posts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for row in connection.execute(select(schema.yields).filter_by(topic=topic)):
        posts[row.source, row.clause][row.kind] = row.posts
    lives = _lives(versions(connection, topic))
    clauses = schema.clauses.c
    tried = select(
        *clauses["key", "clause", "source", "state", "origin", "proposed_at", "precision"]
    )
    found = []
    for row in connection.execute(tried.where(clauses.topic == topic, clauses.origin != TRAFFIC)):
        name = row.source, row.key
        found.append(
            Term(
                **{**row._mapping, "proposed_at": Moment(row.proposed_at)},
                fetched=posts[name].total() - posts[name]["erased"],
                delivered=sum(posts[name][kind] for kind in DELIVERED),
                lives=lives.get(name, []),
            )
        )
    return sorted(found, key=lambda t: (t.origin != SEED, -t.delivered, t.key, t.source))


def _lives(history: list[Version]) -> dict[tuple[str, str], list[list[Moment | None]]]:
    lives: dict[tuple[str, str], list[list[Moment | None]]] = defaultdict(list)
    for version in history:
        # A clause that was only narrowed is both removed and added, and lives on.
        added, removed = (
            {Clause.parse(clause).key for clause in clauses}
            for clauses in (version.added, version.removed)
        )
        for key in added - removed:
            lives[version.source, key].append([version.at, None])
        for key in removed - added:
            lives[version.source, key][-1][1] = version.at
    return lives
