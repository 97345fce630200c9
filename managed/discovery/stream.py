"""Taking a topic's delivered posts in batches, and keeping its sub-stories up to date.

All state is in the store. What is in view is bounded: the latest voices, and a few typical posts of
each open story. Memory only spares reading those again.
"""

from collections.abc import Callable, Sequence

from sqlalchemy import Connection

from knowledge.store import journal, stories
from knowledge.store.database import Database
from managed.discovery.findings import OWN, announcement, offer_keywords
from managed.discovery.lemmas import Said
from managed.discovery.ranking import Ranked
from managed.discovery.view import BATCH, LATEST, OPEN_STORIES, View, Viewer


class Stream:
    def __init__(self, database: Database, topic: str) -> None:
        self._database, self._topic = database, topic
        self._viewer = Viewer()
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
            view = self._viewer.take(new, anchors, latest, next_story)
            if new:
                with self._database.write() as connection:
                    stories.take(connection, self._topic, view.taken)
                    stories.place(connection, self._topic, view.joined, now)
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
        had = self._viewer.said
        self._viewer.said = said = {number: had[number] for number in numbers if number in had}
        missing = [number for number in numbers if number not in said]
        for number, text, author in stories.texts(connection, missing):
            said[number] = Said.of(text, author)

    def _describe(self, view: View, now: float) -> None:
        """Rank the keywords of the stories in view and of the topic, and announce new stories."""
        keywords, sketches = self._viewer.describe(view)
        with self._database.write() as connection:
            offer_keywords(connection, self._topic, OWN, keywords, now)
            for story in reversed(stories.every(connection, self._topic)):
                if sketch := sketches.get(story.story):
                    columns = {**sketch._asdict(), "announced": True}
                    stories.change(connection, self._topic, story.story, **columns)
                    if not story.announced:
                        self._announce(connection, story.story, sketch.keywords, now)
        self._described = view.posts

    def _announce(self, connection: Connection, story: int, keywords: Ranked, now: float) -> None:
        terms = [term for term, _ in keywords]
        if extent := stories.extent(connection, self._topic, story, terms):
            details = {"story": story, "first_post": extent.first_id}
            entry = announcement(extent.posts, terms, details)
            journal.record(connection, self._topic, "", now, [entry])
