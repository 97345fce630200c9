"""What an executor does with its share of a batch. It needs neither Spark nor the store."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import orjson

from knowledge.pseudonyms import Pseudonyms
from knowledge.query import Clause
from knowledge.records import Post
from knowledge.store import exported
from managed.discovery.lemmas import Lemmatised, Lemmatiser, Said, Voice
from managed.kafka.messages import Name, read_any
from managed.portable_model import PortableModel

MOST_VOICES = 3_000  # of a batch go to discovery's merge, whose work they bound


class Scorer(NamedTuple):
    topic: str
    model: PortableModel
    threshold: float
    pseudonyms: Pseudonyms | None = None


class Hit(NamedTuple):
    """An on-topic post."""

    platform: str
    id: str
    repost_of: str | None
    line: str  # as it is written out


@dataclass
class Digest:
    """All that the driver needs of a partition, beside its hits."""

    counts: Counter[str] = field(default_factory=Counter)
    reason: str = ""  # for which one bad line was skipped
    deleted: list[Name] = field(default_factory=list)
    voices: list[Voice] = field(default_factory=list)
    lemmatised: dict[str, Lemmatised] = field(default_factory=dict)  # by opening


def work(
    chunks: Iterable[Iterable[bytes | None]],
    scorer: Scorer,
    lemmatiser: Lemmatiser | None,
    digest: Digest,
) -> Iterator[list[Hit]]:
    """The hits in each chunk of lines. Fills in `digest`; with no lemmatiser, not its voices."""
    for chunk in chunks:
        lines, deleted = read_any(chunk)
        wanted = [one for one in scorer.model.judge(lines.posts) if one[2] >= scorer.threshold]
        digest.counts.update(posts=len(lines.posts), bad_lines=len(lines.unreadable))
        digest.reason = digest.reason or next(iter(lines.unreadable), "")
        digest.deleted += deleted
        if lemmatiser:
            digest.voices = sample([*digest.voices, *(_voice(post) for post, _, _ in wanted)])
        yield [_hit(scorer, *one) for one in wanted]
    if lemmatiser:
        digest.lemmatised = {v.said.opening: lemmatiser.read(v.said.tokens) for v in digest.voices}


def sample(voices: Iterable[Voice]) -> list[Voice]:
    """The earliest post of each voice, oldest first; of too many, those with the lowest hashes.

    A sample of samples is the sample of the whole, so it does not matter how a batch was split.
    """
    earliest: dict[str, Voice] = {}
    for voice in sorted(voices, key=lambda v: (v.created_at, v.platform, v.id, v.said)):
        earliest.setdefault(voice.said.opening, voice)
    lots = sorted(earliest, key=lambda opening: hashlib.blake2b(opening.encode()).digest())
    drawn = set(lots[:MOST_VOICES])
    return [voice for opening, voice in earliest.items() if opening in drawn]


def _voice(post: Post) -> Voice:
    said = Said.of(post.text, post.author_id)
    return Voice(post.created_at, post.platform, post.id, post.repost_of, said)


def _hit(scorer: Scorer, post: Post, clause: Clause, score: float) -> Hit:
    record = exported.from_post(
        post, scorer.pseudonyms, topic=scorer.topic, score=round(score, 6), clause=clause.key
    )
    return Hit(post.platform, post.id, post.repost_of, orjson.dumps(record).decode())
