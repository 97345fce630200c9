"""A topic's model that can travel: built from the store, it scores posts with no store at hand.

A raw stream is nearly all off the topic, and unlike anything that the classifiers have seen, so a
post that matches no clause scores 0. Any other starts from its best clause's recent precision, and
the classifiers, trained on the loop's verdicts, move it from there.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, logit
from sklearn.feature_extraction.text import CountVectorizer
from sqlalchemy import Connection, select

from knowledge.bans import is_banned
from knowledge.language import text
from knowledge.language.corpus import LENT, CorpusBuilder, Floats, Mask
from knowledge.language.lexicon import Lexicon
from knowledge.policies.policy import Policy
from knowledge.query import Clause, Query, Searchable, kind_of
from knowledge.records import Post
from knowledge.store import clauses, orders
from knowledge.store.schema import labels, posts, tracks, verdicts
from knowledge.times import Span
from managed.classifiers import CLASSIFIERS
from managed.classifiers.base import Classifier

MOST_POSTS = 15_000  # the newest, to learn from
FEWEST_VOICES = 10  # of each class; with fewer, the clauses decide alone
CHOSEN, UNRATED = 0.9, 0.5  # the precision of a clause with none yet: the user's, and the loop's
PRECISIONS = (0.02, 0.95)  # no clause is so sure that the classifiers cannot overrule it
STRONGEST_VOTE = 4  # log odds
VOTE_WEIGHT = 2
USUAL_VOTE = 1  # the classifiers have learnt the clauses' own words, and so favour any match
HALF_LIFE, PRIOR_VOICES = 20, 2  # in a clause's latest voices, and for its precision over all time


class Judged(NamedTuple):
    """What there is to learn from, newest first."""

    posts: list[Post]
    scores: Floats
    relevant: Mask
    say: Floats  # copies share one
    lexicon: Lexicon


@dataclass(frozen=True)
class Panel:
    """The classifiers, with what turns a post into their input."""

    lexicon: Lexicon  # fixed, so that a post's score does not depend on the posts beside it
    words: CountVectorizer
    classifiers: tuple[Classifier, ...]

    @classmethod
    def trained(cls, judged: Judged) -> "Panel | None":
        """None while either class is too small."""
        relevant, lexicon = judged.relevant, judged.lexicon
        weights = np.abs(2 * judged.scores - 1) * judged.say + 1e-6
        if min(weights[relevant].sum(), weights[~relevant].sum()) < FEWEST_VOICES:
            return None
        words = CountVectorizer(analyzer=list, binary=True, dtype=np.float64)
        matrix = csr_array(words.fit_transform(_words(post, lexicon) for post in judged.posts))
        panel = tuple(kind(matrix, relevant, weights) for kind in CLASSIFIERS.values())
        return cls(lexicon, words, panel)

    def vote(self, batch: Sequence[Post]) -> Floats:
        matrix = csr_array(self.words.transform(_words(post, self.lexicon) for post in batch))
        votes = [classifier.score(matrix) for classifier in self.classifiers]
        return np.asarray(np.clip(votes, -STRONGEST_VOTE, STRONGEST_VOTE).mean(axis=0))


@dataclass(frozen=True)
class PortableModel:
    query: Query  # the most precise clause first
    precisions: dict[Clause, float]
    period: Span
    panel: Panel | None

    @classmethod
    def from_store(cls, connection: Connection, policy: Policy) -> "PortableModel":
        judged = _judged(connection, policy)
        precisions = _lately(_precisions(connection, policy), judged)
        query = Query(_ranked(precisions), (), policy.languages, policy.reposts is not False)
        period = Span(
            policy.start.timestamp() if policy.start else -math.inf,
            policy.end.timestamp() if policy.end else math.inf,
        )
        return cls(query, precisions, period, Panel.trained(judged))

    def judge(self, batch: Sequence[Post]) -> list[tuple[Post, Clause, float]]:
        """The posts that match, each with its best clause and its chance of being on the topic."""
        matched = [(post, clause) for post in batch if (clause := self._best_clause(post))]
        odds = logit(np.clip([self.precisions[clause] for _, clause in matched], *PRECISIONS))
        if self.panel and matched:
            odds += VOTE_WEIGHT * (self.panel.vote([post for post, _ in matched]) - USUAL_VOTE)
        return [(*pair, score) for pair, score in zip(matched, expit(odds).tolist(), strict=True)]

    def _best_clause(self, post: Post) -> Clause | None:
        if self._telltales and self._telltales.isdisjoint(text.tokens(post.text)):
            return None
        if not (self.query.admits(post) and self.period.start <= post.created_at < self.period.end):
            return None
        return _first_match(self.query.clauses, post)

    @cached_property
    def _telltales(self) -> set[str] | None:
        """Tokens of which every match has one. None if a clause names only an author or a site."""
        found = set()
        for clause in self.query.clauses:
            written = [term for term in clause.terms if kind_of(term) not in ("author", "domain")]
            if not written:
                return None
            word = max(" ".join(written).split(), key=len)
            found |= {word, f"#{word}"}
        return found


def _ranked(precisions: dict[Clause, float]) -> tuple[Clause, ...]:
    return tuple(sorted(precisions, key=lambda clause: (-precisions[clause], clause.key)))


def _first_match(ranked: Sequence[Clause], post: Post) -> Clause | None:
    searchable = Searchable(post)
    return next((clause for clause in ranked if clause.matches(searchable)), None)


def _lately(precisions: dict[Clause, float], judged: Judged) -> dict[Clause, float]:
    """At a topic's peak every clause looks precise, so its latest verdicts count most."""
    ranked = _ranked(precisions)
    rows: dict[Clause | None, list[int]] = defaultdict(list)
    for row, post in enumerate(judged.posts):
        rows[_first_match(ranked, post)].append(row)
    recent = {}
    for clause, overall in precisions.items():
        say, scores = judged.say[rows[clause]], judged.scores[rows[clause]]
        weights = say * 0.5 ** ((np.cumsum(say) - say) / HALF_LIFE)
        recent[clause] = float(np.average([overall, *scores], weights=[PRIOR_VOICES, *weights]))
    return recent


def _words(post: Post, lexicon: Lexicon) -> list[str]:
    return lexicon.spelt_out(text.own_tokens(post.text))


def _precisions(connection: Connection, policy: Policy) -> dict[Clause, float]:
    """The query on all the topic's sources, with the pins and bans that no loop has met yet."""
    sources = connection.scalars(select(tracks.c.source).filter_by(topic=policy.topic)).all()
    known = [r for s in sorted(sources) for r in clauses.load(connection, policy.topic, s).values()]
    standing = orders.standing(connection, policy, "", 0)
    chosen = [*(Clause((seed,)) for seed in policy.seeds), *map(Clause.parse, standing.pinned)]
    query = {clause.key: (clause, CHOSEN) for clause in chosen}
    chosen_keys = set(query)
    # Where sources differ on a clause, the one that has read most of it is believed.
    for record in sorted(known, key=lambda record: record.held):
        is_chosen = record.key in chosen_keys
        is_withdrawn = record.is_fixed or is_banned(record.clause, standing.banned)
        if record.is_active and (is_chosen or not is_withdrawn):
            unrated = CHOSEN if is_chosen else UNRATED
            precision = unrated if record.precision is None else record.precision
            query[record.key] = record.clause, precision
    return dict(query.values())


def _judged(connection: Connection, policy: Policy) -> Judged:
    # A label drawn at random has set its post's score, and must teach nothing.
    drawn = select(labels.c.post).where(labels.c.topic == policy.topic, labels.c.random)
    rows = connection.execute(
        select(*posts.c["text", "author_id", "author_name", "links"])
        .add_columns(*verdicts.c["score", "relevant", "quarantine"])
        .join_from(verdicts, posts, posts.c.number == verdicts.c.post)
        .where(verdicts.c.topic == policy.topic, posts.c.deleted_at.is_(None))
        .where(verdicts.c.score.is_not(None) | verdicts.c.relevant)  # imported posts have no score
        .where(verdicts.c.post.not_in(drawn))
        .order_by(verdicts.c.created_at.desc(), verdicts.c.post.desc())
        .limit(MOST_POSTS)
    ).all()
    held = [Post("", "", 0, r.author_id, r.text, r.author_name, links=tuple(r.links)) for r in rows]
    held += [Post("", "", 0, "", example) for example in policy.examples]
    examples = [1] * len(policy.examples)
    builder = CorpusBuilder()
    builder.add([(LENT, post, ()) for post in held])
    return Judged(
        held,
        np.array([1 if row.score is None else row.score for row in rows] + examples, float),
        np.array([row.relevant and not row.quarantine for row in rows] + examples, bool),
        builder.corpus.say,
        builder.corpus.lexicon,
    )
