"""Discovery over posts that no store holds. Its state is bounded, and is carried as plain data.

It keeps the same voices in view as `stream` does, and so finds the same keywords.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from knowledge.records import Entry
from knowledge.store.stories import FEWEST_VOICES, Member
from managed.discovery.findings import announcement
from managed.discovery.lemmas import Lemmatised, Lemmatiser, Said, Voice
from managed.discovery.view import BATCH, LATEST, OPEN_STORIES, View, Viewer


@dataclass
class Kept:
    voice: Voice
    taken_at: float
    story: int | None = None


@dataclass
class Story:
    grew_at: float
    anchors: list[int] = field(default_factory=list)  # none until it is described


class Carried:
    def __init__(self, state: dict[str, Any] | None = None) -> None:
        """Start afresh, or from what `state` returned, after a trip through JSON."""
        state = state or {"kept": [], "stories": [], "counts": (0, 0), "keywords": []}
        self._kept = {
            post: Kept(Voice._make([*voice, Said(*said)]), taken_at, story)
            for post, (*voice, said), taken_at, story in state["kept"]
        }
        self._stories = {number: Story(*story) for number, *story in state["stories"]}
        self._last_post, self._last_story = state["counts"]
        self.keywords: list[tuple[str, float]] = [(t, share) for t, share in state["keywords"]]
        self._viewer = Viewer()
        self._is_stale = False

    def state(self) -> dict[str, Any]:
        return {
            "kept": [(post, k.voice, k.taken_at, k.story) for post, k in self._kept.items()],
            "stories": [(number, s.grew_at, s.anchors) for number, s in self._stories.items()],
            "counts": (self._last_post, self._last_story),
            "keywords": self.keywords,
        }

    @property
    def voices(self) -> list[Voice]:
        return [kept.voice for kept in self._kept.values()]

    @property
    def lemmatiser(self) -> Lemmatiser:
        """For the map step of the next batch."""
        return self._viewer.lemmatiser

    def forget(self, is_gone: Callable[[Kept], bool]) -> None:
        """Drop posts that were deleted or have expired, and stories that too few are left of."""
        left = {post: kept for post, kept in self._kept.items() if not is_gone(kept)}
        if len(left) == len(self._kept):
            return
        sizes = Counter(kept.story for kept in left.values())
        self._stories = {n: one for n, one in self._stories.items() if sizes[n] >= FEWEST_VOICES}
        for kept in left.values():
            if sizes[kept.story] < FEWEST_VOICES:
                kept.story = None
        self._kept, self._is_stale = left, True

    def take(self, mapped: Sequence[tuple[Voice, Lemmatised]], now: float) -> list[Entry]:
        """Take voices, oldest first, as `lemmatiser` read them. Returns news of new stories."""
        if not mapped and not self._is_stale:
            return []
        news, undescribed, read_by = [], 0, self.lemmatiser
        for start in range(0, len(mapped) + 1, BATCH):
            batch = dict(enumerate(mapped[start : start + BATCH], self._last_post + 1))
            self._last_post += len(batch)
            if self.lemmatiser == read_by:
                self._viewer.lemmatised |= {post: read for post, (_, read) in batch.items()}
            view = self._merge({post: voice for post, (voice, _) in batch.items()}, now)
            undescribed += sum(post == voice for post, voice, _ in view.taken)
            # A story must be described before its voices leave the view.
            if len(batch) < BATCH or undescribed > LATEST:
                news += self._describe(view)
                undescribed = 0
        anchors, latest = self._in_view()
        in_view = sorted({post for post, _ in (*anchors, *latest)})
        self._kept = {post: self._kept[post] for post in in_view}
        seen = {kept.story for kept in self._kept.values()}
        self._stories = {number: one for number, one in self._stories.items() if number in seen}
        self._is_stale = False
        return news

    def _in_view(self) -> tuple[list[Member], list[Member]]:
        """The anchors of the stories that grew last, and the latest voices."""
        recency = sorted(self._stories, key=lambda number: (self._stories[number].grew_at, number))
        anchors = {post for n in recency[-OPEN_STORIES:] for post in self._stories[n].anchors}
        members = [Member(post, kept.story) for post, kept in self._kept.items()]
        return [member for member in members if member.post in anchors], members[-LATEST:]

    def _merge(self, new: dict[int, Voice], now: float) -> View:
        voices = {post: kept.voice for post, kept in self._kept.items()} | new
        self._viewer.said = {post: voice.said for post, voice in voices.items()}
        view = self._viewer.take(list(new), *self._in_view(), self._last_story + 1)
        self._kept |= {post: Kept(new[post], now) for post, voice, _ in view.taken if post == voice}
        for post, story in view.joined:
            assert story
            self._kept[post].story = story
            self._stories.setdefault(story, Story(now)).grew_at = now
            self._last_story = max(self._last_story, story)
        return view

    def _describe(self, view: View) -> list[Entry]:
        self.keywords, sketches = self._viewer.describe(view)
        news = []
        for number, sketch in sorted(sketches.items()):
            if not self._stories[number].anchors:
                size = sum(kept.story == number for kept in self._kept.values())
                details = {"typical_post": self._kept[sketch.anchors[0]].voice.id}
                news.append(announcement(size, [term for term, _ in sketch.keywords], details))
            self._stories[number].anchors = sketch.anchors
        return news
