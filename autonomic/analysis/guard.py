"""Self-protection: finding the posts that ride a seed without being about its topic.

No one sign is enough. Real people paste one message, a news desk posts all day, and a heartfelt
post may use none of the topic's words. An attack is coordination that the topic does not explain.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from autonomic.analysis.evidence import words_in
from autonomic.analysis.timeline import Timeline, nearby
from autonomic.analysis.wording import typicality
from autonomic.observation import Observation
from knowledge.language.corpus import Corpus, Floats, Mask, Rows
from knowledge.query import AUTHOR, kind_of

FAR = 2.5  # a post whose words are less typical of the topic than this says nothing of it
THIN = 30  # voices
FEWEST_VOICES = 8  # with fewer, nothing can be said to be unrelated to the topic
FEWEST_PASTERS = 4
BUSY = 6  # different texts from one author
FEWEST_CARRIERS = 12  # voices, for a tag or link to be tested
REASONS = (
    None,
    "one text, unrelated to the topic, pasted by several accounts",
    "its account keeps adding the seed to unrelated posts",
    "it carries a tag, link or word that a campaign on the seed is spreading",
    "unrelated to the topic, at a time when most such posts on the seed are a campaign's",
)
PASTED, BUSY_AUTHOR, CARRIER, IN_THE_FLOOD = range(1, 5)


class Marker(NamedTuple):
    """A term that picks out an attack's posts, and so can keep them from being paid for."""

    term: str
    rows: Rows


@dataclass(frozen=True)
class Threats:
    reasons: Rows  # for each post, a place in REASONS
    doubt: Floats  # for each post, the chance that it is an attack's
    markers: tuple[Marker, ...] = ()

    @classmethod
    def none(cls, posts: int) -> "Threats":
        return cls(np.zeros(posts, np.intp), np.zeros(posts))


def inspect(seen: Observation, trusted: Floats, innocent: Mask) -> Threats:
    """`trusted` is each post's say in the topic so far; `innocent` marks the operator's choices."""
    corpus = seen.corpus
    on_seed = np.zeros(len(corpus), bool)
    for seed in seen.seeds:
        on_seed[corpus.having(seed.clause.terms)] = True
    own_words = on_seed & ~corpus.reposts & ~corpus.lent & ~innocent
    pasted = _distinct(corpus.voices, corpus.authors, own_words) >= FEWEST_PASTERS
    busy = _distinct(corpus.authors, corpus.voices, own_words) >= BUSY
    # Until the topic has voices of its own, every post on the seed has some say in it.
    trusted = np.maximum(trusted, on_seed * corpus.say * THIN / (trusted.sum() + THIN))
    # The suspects have no say in what the topic is, or they would vouch for each other.
    core = _Core(seen, trusted * ~(on_seed & (pasted | busy)))
    if core.says.sum() < FEWEST_VOICES:
        return Threats.none(len(corpus))
    carriers = list(_carriers(corpus, core, on_seed, own_words, trusted))
    carried = np.zeros(len(corpus), bool)
    for marker in carriers:
        carried[marker.rows] = True
    if carriers:
        core = _Core(seen, core.says * ~carried)
    far = core.nearness() < FAR

    reasons = np.zeros(len(corpus), np.intp)
    reasons[carried] = CARRIER
    reasons[busy & own_words & (_share(corpus.authors, far, own_words) >= 0.75)] = BUSY_AUTHOR
    reasons[pasted & own_words & (_share(corpus.voices, far, own_words) > 0.5)] = PASTED
    reasons[innocent] = 0
    # Any crowd has an odd voice or two. A campaign is a visible part of the seed's posts.
    if np.sum(reasons > 0) < max(10, 0.08 * on_seed.sum()) and not carriers:
        return Threats.none(len(corpus))
    doubt = np.maximum(reasons > 0, _flood(seen, on_seed & ~innocent, far, reasons > 0))
    markers = (*carriers, *_markers(corpus, reasons, trusted * (doubt < 0.5)))
    reasons[(reasons == 0) & (doubt > 0.6)] = IN_THE_FLOOD
    return Threats(reasons, doubt, markers)


class _Core:
    """The topic's words, as the posts that have a say use them."""

    def __init__(self, seen: Observation, says: Floats) -> None:
        self.corpus, self.says = seen.corpus, says
        whole = [word for seed in seen.seeds for word in words_in(seed.clause.terms)]
        self.seed_words = {
            part for word in whole for part in (word, *seen.corpus.lexicon.split(word))
        }
        # The seed's own words count only where a post spells them out: any bot has the hashtag.
        self._posts = posts = seen.corpus.words.matrix.copy()
        for word in self.seed_words:
            spelt = np.zeros(len(says))
            spelt[seen.corpus.values.rows(word)] = word not in whole
            places = np.flatnonzero(np.isin(posts.indices, seen.corpus.columns_of([word])))
            posts.data[places] = spelt[np.searchsorted(posts.indptr, places, "right") - 1]
        self._word_says = posts.T @ says

    def nearness(self, rows: Rows | None = None, masked: str = "") -> Floats:
        """How typical posts are. Given `rows`, those have no say in it."""
        corpus, word_says, voices = self.corpus, self._word_says, self.says.sum()
        posts = self._posts
        if rows is not None:
            posts = posts[rows]
            word_says, voices = (
                word_says - posts.T @ self.says[rows],
                voices - self.says[rows].sum(),
            )
        typical = typicality(np.maximum(word_says - 1, 0) / (voices + 2), corpus.frequencies)
        word = masked.removeprefix("#")
        typical[corpus.columns_of([word, *corpus.lexicon.split(word)])] = 0
        return np.asarray(posts @ np.maximum(typical - 0.7, 0))


def _carriers(
    corpus: Corpus, core: _Core, on_seed: Mask, own_words: Mask, trusted: Floats
) -> Iterator[Marker]:
    """Values that live on the seed alone, in posts that are unrelated or all of a kind."""
    says = own_words / np.bincount(corpus.voices)[corpus.voices]
    inside = corpus.values.matrix.T @ says
    outside = corpus.values.matrix.T @ (corpus.say * ~on_seed)
    elsewhere = (trusted @ ~on_seed) / (trusted.sum() + 1)  # the topic's share without the seed
    suspects = np.flatnonzero((inside >= FEWEST_CARRIERS) & (outside < 0.1 * inside))
    usually_far = None
    for column in suspects[np.argsort(-inside[suspects], kind="stable")][:40]:
        value = corpus.values.names[column]
        rows = corpus.values.rows(value)
        rows = rows[on_seed[rows]]
        if kind_of(value) not in ("hashtag", "domain", "handle") or len(rows) > 0.9 * on_seed.sum():
            continue
        authors = len(np.unique(corpus.authors[rows[own_words[rows]]]))
        is_kin = not core.seed_words.isdisjoint(corpus.lexicon.split(value.removeprefix("#")))
        if authors < 3 or is_kin:  # one desk's own tag, or the crowd's variation on the seed
            continue
        if usually_far is None:
            usually_far = (
                np.mean(core.nearness()[(core.says > 0.3) & on_seed] < FAR)
                if (core.says[on_seed] > 0.3).any()
                else 0
            )
        far = says[rows] @ (core.nearness(rows, value) < FAR) / inside[column]
        is_unrelated = far >= 0.8 and far > usually_far + 0.1
        # Text that imitates the topic is found by the other clauses, and yet is never without the
        # seed, while much of the real topic is.
        is_exclusive = far < 0.3 and outside[column] == 0 and inside[column] * elsewhere > 15
        is_ring = inside[column] >= 4 * authors and outside[column] == 0
        # Agencies that share a tag look like a ring too, but the crowd passes their posts on.
        is_passed_on = np.sum(corpus.reposts[rows]) >= 0.2 * len(rows)
        if is_unrelated or ((is_exclusive or is_ring) and not is_passed_on):
            yield Marker(value, rows)


def _flood(seen: Observation, on_seed: Mask, far: Mask, caught: Mask) -> Floats:
    """For unrelated posts that no sign caught: how far they outnumber the usual, hour by hour."""
    timeline = Timeline.of(seen)
    began = np.quantile(seen.corpus.times[caught], 0.02)
    before, free = on_seed & (seen.corpus.times < began), on_seed & ~caught
    usual = (np.sum(before & far) + 4) / (np.sum(before & ~far) + 16)
    near_posts, far_posts = (
        nearby(timeline.tally(np.flatnonzero(free & side)), 6) for side in (~far, far)
    )
    excess = np.clip(1 - usual * near_posts / (far_posts + 1e-9), 0, 1)
    return np.asarray(excess[timeline.hours] * (free & far & ~before))


def _markers(corpus: Corpus, reasons: Rows, trusted: Floats) -> Iterator[Marker]:
    for author in np.unique(corpus.authors[reasons == BUSY_AUTHOR]):
        rows = np.flatnonzero((corpus.authors == author) & (reasons > 0))
        names = (corpus.values.names[column] for column in corpus.values.matrix[rows[:1]].indices)
        yield from (Marker(name, rows) for name in names if name.startswith(AUTHOR))
    if not np.any(reasons == PASTED):
        return
    in_topic = corpus.values.matrix.T @ trusted
    copies = corpus.values.matrix.T @ (reasons == PASTED)
    for voice in np.unique(corpus.voices[reasons == PASTED]):
        columns = corpus.values.matrix[np.flatnonzero(corpus.voices == voice)[:1]].indices
        safe = [
            c for c in columns if in_topic[c] == 0 and kind_of(corpus.values.names[c]) == "phrase"
        ]
        if safe:
            term = corpus.values.names[max(safe, key=lambda column: copies[column])]
            yield Marker(term, corpus.values.rows(term))


def _distinct(groups: Rows, members: Rows, among: Mask) -> Rows:
    """For each post, how many different members its group has among those posts."""
    pairs = np.unique(groups[among].astype(np.int64) * len(groups) + members[among])
    return np.bincount(pairs // max(len(groups), 1), minlength=len(groups))[groups]


def _share(groups: Rows, marked: Mask, among: Mask) -> Floats:
    """For each post, the marked share of its group among those posts."""
    return np.asarray(np.bincount(groups, marked & among) / (np.bincount(groups, among) + 1e-9))[
        groups
    ]
