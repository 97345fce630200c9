"""Discovery's merge step: new voices meet those in view. It reads and writes nothing.

The map step, `Said.of` and `Lemmatiser.read`, takes one post at a time, and so can run anywhere.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from knowledge.language.corpus import Rows
from knowledge.store.stories import Member
from managed.discovery import clustering, ranking
from managed.discovery.clustering import LOOSE
from managed.discovery.lemmas import Lemmatised, Lemmatiser, Said
from managed.discovery.ranking import STORY_KEYWORDS, WHOLE_KEYWORDS, Ranked

BATCH = 1_000  # posts
LATEST = 1_500  # voices
OPEN_STORIES, ANCHORS = 40, 15


class View(NamedTuple):
    posts: list[int]  # one for each voice: anchors first, then the latest
    latest: int  # how many of them are the latest
    stories: Rows
    vectors: csr_array
    taken: list[tuple[int, int, int | None]]  # each new post, its voice, and that one's story
    joined: list[Member]  # the voices that have just found a story


class Sketch(NamedTuple):
    """What a story is known by."""

    anchors: list[int]
    keywords: Ranked


class Viewer:
    """Knows posts by number. The caller puts those that it will name in `said`."""

    def __init__(self) -> None:
        self.said: dict[int, Said] = {}
        self.lemmatiser = Lemmatiser.of({})
        self.lemmatised: dict[int, Lemmatised] = {}  # by `lemmatiser`; what is missing is made

    def take(
        self, new: Sequence[int], anchors: Sequence[Member], latest: Sequence[Member], first: int
    ) -> View:
        """New stories are numbered from `first`."""
        recent = dict(latest)
        known = {post: story for post, story in anchors if post not in recent} | recent
        older = len(known) - len(recent)
        voices = {self.said[post].opening: post for post in known}
        taken = []
        for post in new:
            voice = voices.setdefault(self.said[post].opening, post)
            taken.append((post, voice, known.setdefault(voice, None)))
        posts = list(known)
        lemmas = [voice.content for voice in self._lemmatise(posts)]
        vectors = clustering.vectors(lemmas, self.lemmatiser.lexicon)
        before = after = np.array([story or LOOSE for story in known.values()], np.intp)
        if new:
            authors = [self.said[post].author for post in posts]
            after = clustering.regroup(vectors, before, authors, first)
        joined = [Member(posts[row], int(after[row])) for row in np.flatnonzero(after != before)]
        return View(posts, len(posts) - older, after, vectors, taken, joined)

    def describe(self, view: View) -> tuple[list[tuple[str, float]], dict[int, Sketch]]:
        """The topic's keywords, and each story in the view that was taken last."""
        lexicon = self.lemmatiser.lexicon
        terms = ranking.terms_of(list(self.lemmatised.values()), lexicon)
        overall = Counter(chain.from_iterable(terms))
        sketches = {}
        for story, _ in Counter(view.stories[view.stories != LOOSE].tolist()).most_common():
            rows = np.flatnonzero(view.stories == story)
            sketches[story] = Sketch(
                [view.posts[row] for row in clustering.most_typical(view.vectors, rows, ANCHORS)],
                ranking.keywords([terms[row] for row in rows], overall, STORY_KEYWORDS),
            )
        start = len(view.posts) - view.latest
        whole = ranking.keywords(terms[start:], overall, WHOLE_KEYWORDS)
        voices = [self.said[post].tokens for post in view.posts[start:]]
        by_story = (sketch.keywords for sketch in sketches.values())
        return ranking.of_topic(whole, by_story, voices, lexicon), sketches

    def _lemmatise(self, posts: list[int]) -> list[Lemmatised]:
        said = [self.said[post].tokens for post in posts]
        lemmatiser = Lemmatiser.of(Counter(chain.from_iterable(said)))
        known = self.lemmatised if lemmatiser == self.lemmatiser else {}
        self.lemmatiser = lemmatiser
        self.lemmatised = {
            post: known.get(post) or lemmatiser.read(tokens)
            for post, tokens in zip(posts, said, strict=True)
        }
        return list(self.lemmatised.values())
