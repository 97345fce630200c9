"""Evidence on a clause, and on the posts that only it brings, from outside those posts.

A classifier trained on what a term fetched learns that term and approves it. So a clause is only
ever compared with a `Reference`: the topic as the clauses before it show it. Trust starts at the
seeds and travels one way.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from autonomic.analysis.timeline import Timeline, nearby, smooth
from knowledge.language.corpus import Corpus, Floats, Mask, Rows
from knowledge.store.clauses import SEED, ClauseRecord
from knowledge.times import HOUR

Features = dict[str, Floats | float]


def trust(chances: Floats) -> Floats:
    """How far posts count as the topic when others are judged. Doubt fades before it is passed
    on, or a large clause that is half believed would outvote a small topic.
    """
    return np.asarray(chances**2 * np.clip(2.5 * chances - 1, 0, 1))


@dataclass(frozen=True)
class Traffic:
    """Ordinary traffic, which a term that has nothing to do with the topic follows."""

    rhythm: Floats  # by hour, in proportion
    posts: float | None  # how many posts one unit of rhythm stands for, where that is known


@dataclass(frozen=True)
class Reference:
    corpus: Corpus
    timeline: Timeline
    traffic: Traffic
    scores: Floats  # of the posts taken in so far; 0 for the others
    taken: Mask
    topic: Floats  # on-topic posts by hour, read or not
    unread: Floats  # posts by hour that the clauses so far match and that were not read
    word_says: Floats  # on-topic voices that use each word
    seed_volume: float = 0

    @cached_property
    def says(self) -> Floats:
        """Each post's say in what the topic is."""
        return trust(self.scores) * self.corpus.say

    @cached_property
    def spread(self) -> float:
        """How far the topic has grown beyond its seeds. The further, the less is left to find."""
        return float(np.log((self.topic.sum() + 1) / (self.seed_volume + 1)))

    @cached_property
    def voices(self) -> float:
        return float(self.says.sum())

    @cached_property
    def voices_by_language(self) -> Floats:
        return self.by_language(np.arange(len(self.corpus)))

    def by_language(self, rows: Rows) -> Floats:
        """The say of those posts, for each language."""
        languages = len(self.corpus.lexicon.languages)
        return np.bincount(self.corpus.languages[rows], self.says[rows], languages).astype(float)

    @cached_property
    def onset(self) -> float:
        """When the topic began. For a running story that is the start of what can be seen."""
        return (self.timeline.moment(self.topic, 0.02) // HOUR - 1) * HOUR

    @cached_property
    def quiet(self) -> Mask:
        return np.asarray(self.timeline.edges[1:] <= self.onset)

    @cached_property
    def blur(self) -> float:
        """Over how many hours to smooth: Silverman's rule."""
        spread = self.timeline.moment(self.topic, 0.8) - self.timeline.moment(self.topic, 0.2)
        return float(np.clip(0.4 * spread / HOUR * (self.voices + 1) ** -0.3, 1, 24))

    @cached_property
    def smooth_rhythm(self) -> Floats:
        return smooth(self.traffic.rhythm, self.blur)

    @cached_property
    def intensity(self) -> Floats:
        """The topic's share of each hour's traffic, 1 on average."""
        rhythm = self.traffic.rhythm
        share = smooth(self.topic, self.blur) / (self.smooth_rhythm + 0.02 * rhythm.mean())
        share[self.quiet] *= 0.3
        return np.asarray(0.05 + 0.95 * share * rhythm.sum() / max(share @ rhythm, 1e-9))

    @cached_property
    def suddenness(self) -> float:
        """From 0 for a running story, where timing says little, to 1 for an event."""
        divergence = self.topic @ np.log(self.intensity) / (self.topic.sum() + 10)
        return float(np.clip(divergence / 0.8, 0, 1))


@dataclass(frozen=True)
class Margin:
    """What a clause adds to a reference."""

    record: ClauseRecord
    rows: Rows  # held posts that only it brings
    shared: Rows  # posts of the reference that it matches too
    read: Floats  # the share of each hour in which it was read
    known: Floats  # the share of each hour in which it was read or counted
    observed: Floats  # its posts in those shares
    volume: Floats  # its posts in the whole hours
    unread: Floats = field(repr=False)


def margin_of(record: ClauseRecord, reference: Reference) -> Margin:
    corpus, timeline = reference.corpus, reference.timeline
    matching = corpus.having(record.clause.terms)
    taken = reference.taken[matching]
    rows, shared = matching[~taken], matching[taken]
    held = timeline.tally(rows)
    read = timeline.share(record.covered)
    known, observed = read, held * (read > 0)
    if record.counted:
        counted = timeline.share((record.counted.window,))
        mine = shared[~corpus.lent[shared]]
        common = len(mine) / max(int(np.sum(reference.taken & ~corpus.lent)), 1)
        overlap = timeline.tally(mine) + common * reference.unread
        added = np.maximum(timeline.volumes(record.counted) - overlap * counted, held * counted)
        known, observed = np.maximum(read, counted), np.where(counted > read, added, observed)
    # Hours that were neither read nor counted are taken to be like their neighbours. A surge in
    # any clause but a seed may be another story's, so that is not carried further.
    is_seed = record.origin == SEED
    shape = timeline.lengths if is_seed else reference.intensity**0.7 * reference.traffic.rhythm
    hours = 3 if is_seed else 24
    rate = (nearby(observed, hours) + 1e-12) / (nearby(shape * known, hours) + 1e-9)
    if not is_seed:
        rate = np.minimum(rate, observed.sum() / (shape @ known + 1e-3 * shape.sum()))
    volume = np.maximum(observed + (1 - known) * shape * rate, held)
    return Margin(record, rows, shared, read, known, observed, volume, (volume - held) * (read < 1))


def clause_features(margin: Margin, reference: Reference) -> Features:
    corpus, rhythm = reference.corpus, reference.traffic.rhythm * margin.known
    terms, origin = margin.record.clause.terms, margin.record.origin
    total = margin.observed.sum()
    in_topic = (reference.says[margin.shared].sum() + 0.2) / (reference.voices + 1)
    as_words = corpus.words.rows_with_all(words_in(terms))
    said = (reference.says[as_words].sum() + 0.2) / (reference.voices + 1)
    # The topic's few posts in another language may be the only way into that half of it.
    in_a_language = (reference.by_language(as_words) + 0.2) / (reference.voices_by_language + 10)
    columns = corpus.columns_of(words_in(terms))
    everyday = corpus.everyday_share(terms)
    flat = rhythm / max(rhythm.sum(), 1e-9)
    intensity = reference.intensity / (reference.intensity @ flat + 1e-9)
    ordinary = (reference.traffic.posts or 0) * rhythm.sum() * everyday
    quiet, if_flat = margin.observed[reference.quiet].sum(), total * flat[reference.quiet].sum()
    return {
        "in topic": np.log(in_topic),
        "said": np.log(said),
        "said in a language": np.log(in_a_language.max()),
        "name": corpus.capitals[columns].max() if columns else 0.5,
        "lift": np.clip(np.log(said / everyday), 0, 9),
        "everyday": np.clip(np.log((ordinary + 0.5) / (total + 1)), -4, 0.5) if ordinary else -1.5,
        "timing": margin.observed @ np.log(intensity) / (total + 2),
        "rise": np.clip(np.log((if_flat + 1) / (quiet + 1)), -1, 4),
        "spread": reference.spread,
        "reference": np.log(min(reference.voices, 300) + 1),
        "seed's words": float(origin == "seed's words"),
    }


def hour_features(margin: Margin, reference: Reference) -> Features:
    """How each hour differs: a term surges with the topic, or with something else."""
    topic = reference.intensity * reference.traffic.rhythm * margin.known
    pad = 0.3 / reference.blur
    near_topic, near = smooth(topic, reference.blur), smooth(margin.observed, reference.blur)
    # The clause's usual share of the topic is a median, which another story's surge leaves alone.
    ratios = near / (near_topic + 1e-9)
    order = np.argsort(ratios)
    middle = np.searchsorted(np.cumsum(topic[order]), 0.4 * topic.sum())
    usual = ratios[order[min(middle, len(order) - 1)]]
    excess = np.clip(np.log((near + pad) / (usual * near_topic + pad)), 0, 4)
    return {
        "intensity": np.clip(np.log(reference.intensity), -3, 2),
        "excess": excess,
        "excess in clause": np.full_like(
            excess, excess @ margin.observed / (margin.observed.sum() + 2)
        ),
        "quiet": reference.quiet * np.log(min(reference.voices, 300) + 1) / 5,
    }


def words_in(terms: tuple[str, ...]) -> list[str]:
    return [word for term in terms for word in term.removeprefix("#").split()]
