"""Taking a topic's delivered posts in batches, and keeping its sub-stories up to date.

All state is in the store. What is in view is bounded: the latest voices, and a few typical posts of
each open story. Memory only spares reading those again.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from sqlalchemy import Connection

from knowledge import journal, stories
from knowledge.corpus import Rows
from knowledge.database import Database
from knowledge.query import spell
from knowledge.records import Entry
from knowledge.stories import Member
from managed.discovery import clustering, ranking
from managed.discovery.clustering import LOOSE
from managed.discovery.lemmas import Lemmatised, Lemmatiser, Said
from managed.discovery.ranking import STORY_KEYWORDS, WHOLE_KEYWORDS

BATCH = 1_000  # posts
LATEST = 1_500  # voices
OPEN_STORIES, ANCHORS = 40, 15
EVENT = "new sub-story"


class View(NamedTuple):
    posts: list[int]  # one for each voice: anchors first, then the latest
    latest: int  # how many of them are the latest
    stories: Rows
    vectors: csr_array


class Stream:
    def __init__(self, database: Database, topic: str) -> None:
        self._database, self._topic = database, topic
        self._said: dict[int, Said] = {}
        self._lemmatised: dict[int, Lemmatised] = {}
        self._lemmatiser = Lemmatiser.of({})
        self._described: list[int] | None = None

    def catch_up(self, now: float, should_stop: Callable[[], bool] = lambda: False) -> None:
        """Take every post that was delivered since the last time."""
        since, undescribed = 0.0, 0
        with self._database.write() as connection:
            stories.drop_emptied(connection, self._topic)
        while not should_stop():
            with self._database.read() as connection:
                batch = stories.untaken(connection, self._topic, since, BATCH)
                latest = stories.latest_voices(connection, self._topic, LATEST)
                anchors = stories.anchors(connection, self._topic, OPEN_STORIES)
                next_story = stories.next_story(connection, self._topic)
                new = [row.post for row in batch]
                self._read(connection, [*(member.post for member in (*anchors, *latest)), *new])
            view = self._take(new, anchors, latest, next_story, now)
            is_last = len(batch) < BATCH
            undescribed += view.latest - len(latest)
            # A story must be described before its voices leave the view.
            if (is_last or undescribed > LATEST) and view.posts != self._described:
                self._describe(view, now)
                undescribed = 0
            if is_last:
                return
            since = batch[-1].created_at

    def _read(self, connection: Connection, numbers: Sequence[int]) -> None:
        """Have these posts in memory, and no others."""
        self._said = {number: self._said[number] for number in numbers if number in self._said}
        missing = [number for number in numbers if number not in self._said]
        for number, text, author in stories.texts(connection, missing):
            self._said[number] = Said.of(text, author)

    def _take(
        self, new: list[int], anchors: list[Member], latest: list[Member], first: int, now: float
    ) -> View:
        recent = dict(latest)
        known = {post: story for post, story in anchors if post not in recent} | recent
        older = len(known) - len(recent)
        voices = {self._said[post].opening: post for post in known}
        taken = []
        for post in new:
            voice = voices.setdefault(self._said[post].opening, post)
            taken.append((post, voice, known.setdefault(voice, None)))
        posts = list(known)
        lemmas = [voice.content for voice in self._lemmatise(posts)]
        vectors = clustering.vectors(lemmas, self._lemmatiser.lexicon)
        before = after = np.array([story or LOOSE for story in known.values()], np.intp)
        if new:
            authors = [self._said[post].author for post in posts]
            after = clustering.regroup(vectors, before, authors, first)
            joined = [
                Member(posts[row], int(after[row])) for row in np.flatnonzero(after != before)
            ]
            with self._database.write() as connection:
                stories.take(connection, self._topic, taken)
                stories.place(connection, self._topic, joined, now)
        return View(posts, len(posts) - older, after, vectors)

    def _lemmatise(self, posts: list[int]) -> list[Lemmatised]:
        said = [self._said[post].tokens for post in posts]
        lemmatiser = Lemmatiser.of(Counter(chain.from_iterable(said)))
        known = self._lemmatised if lemmatiser == self._lemmatiser else {}
        self._lemmatiser = lemmatiser
        self._lemmatised = {
            post: known.get(post) or lemmatiser.read(tokens)
            for post, tokens in zip(posts, said, strict=True)
        }
        return list(self._lemmatised.values())

    def _describe(self, view: View, now: float) -> None:
        """Rank the keywords of the stories in view and of the topic, and announce new stories."""
        terms = ranking.terms_of(list(self._lemmatised.values()), self._lemmatiser.lexicon)
        overall = Counter(chain.from_iterable(terms))
        sizes = Counter(view.stories[view.stories != LOOSE].tolist())
        rows = {story: np.flatnonzero(view.stories == story) for story, _ in sizes.most_common()}
        ranked = {
            story: ranking.keywords([terms[row] for row in members], overall, STORY_KEYWORDS)
            for story, members in rows.items()
        }
        start = len(view.posts) - view.latest
        whole = ranking.keywords(terms[start:], overall, WHOLE_KEYWORDS)
        voices = [self._said[post].tokens for post in view.posts[start:]]
        keywords = ranking.of_topic(whole, ranked.values(), voices, self._lemmatiser.lexicon)
        with self._database.write() as connection:
            stories.set_keywords(connection, self._topic, keywords)
            for story in reversed(stories.every(connection, self._topic)):
                if story.story in rows:
                    typical = clustering.most_typical(view.vectors, rows[story.story], ANCHORS)
                    anchors, found = [view.posts[row] for row in typical], ranked[story.story]
                    columns = {"anchors": anchors, "keywords": found, "announced": True}
                    stories.change(connection, self._topic, story.story, **columns)
                    if not story.announced:
                        self._announce(connection, story.story, found, now)
        self._described = view.posts

    def _announce(
        self, connection: Connection, story: int, keywords: list[tuple[str, int]], now: float
    ) -> None:
        terms = [term for term, _ in keywords]
        if extent := stories.extent(connection, self._topic, story, terms):
            about = ", ".join(map(spell, terms[:5])) or "one thing"
            reason = f"{extent.posts:,} posts speak of {about}"
            details = {"story": story, "first_post": extent.first_id}
            journal.record(connection, self._topic, "", now, [Entry(EVENT, reason, "", details)])
