"""All that a crawl knows, and its choice of the next page. It touches neither network nor store."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import chain, islice
from typing import TYPE_CHECKING

import numpy as np

from knowledge.language.corpus import Floats
from managed.crawler import ranking
from managed.crawler.anchors import Anchors
from managed.crawler.likeness import Likeness, Reading, learn, words_in
from managed.crawler.matrices import Rows
from managed.crawler.tree import Node, Tree, regroup
from managed.web.extraction import Document, Link

if TYPE_CHECKING:
    from managed.crawler.topic_model import TopicModel

# Ranking passes over all that is known. One ranking serves until the crawl has grown by this share,
# which keeps the cost of a page level.
ROUND = 1 / 15


class Explorer:
    weights: Mapping[str, float] = ranking.WEIGHTS

    def __init__(self, model: "TopicModel | None" = None) -> None:
        """With no model, pages are judged by those that are added as examples."""
        self.tree = Tree()
        self.pages: list[str] = []  # their addresses, numbered as in the tree
        self._model = model
        self._verdicts: list[float] = []  # the model's, on each page
        self._examples: list[int] = []
        self._likeness: Likeness | None = None
        self._words, self._links = Rows(), Rows()
        # Every address that is known, read or not, has a number.
        self._urls: list[str] = []
        self._numbers: dict[str, int] = {}
        self._anchors = Anchors()
        self._asked: list[int] = []  # the address by which each page was reached
        self._page_at: dict[int, int] = {}
        self._linked_from: dict[int, list[int]] = defaultdict(list)

    @property
    def can_judge(self) -> bool:
        return bool(self._model or self._examples)

    def add(self, asked: str, page: Document, *, is_example: bool = False) -> float:
        """Take in a page. Returns its score by what was known at the last ranking."""
        number = len(self.pages)
        self.pages.append(page.url)
        self._anchors.note_language(page.text)
        own = [self._number(Link(url, page.title)) for url in dict.fromkeys((asked, page.url))]
        targets = [self._number(link) for link in page.links]
        neighbours = [self._page_at[target] for target in targets if target in self._page_at]
        neighbours += [parent for address in own for parent in self._linked_from.pop(address, ())]
        self.tree.insert(neighbours)
        for target in targets:
            self._linked_from[target].append(number)
        self._asked.append(own[0])
        self._page_at.update(dict.fromkeys(own, number))
        self._links.add(dict.fromkeys(targets, 1))
        self._words.add(words := words_in(page))
        if self._model:
            self._verdicts.append(self._model.score(page.title, page.text))
            return self._verdicts[-1]
        if is_example:
            self._examples.append(number)
            return 1
        if self._examples and not self._likeness:
            self._judge()
        return float(_as_score(np.array(self._likeness.of(words)))) if self._likeness else 0

    def links(self, is_wanted: Callable[[str], bool]) -> Iterator[str | None]:
        """The best address that is wanted now, without end. None while there is no such one."""
        while True:
            # Where each page brings one link, as in an archive, ranking for each would be waste.
            found_later = islice(self._urls, len(self._urls), None)
            best_first = filter(is_wanted, chain(self.ranked() if self.pages else (), found_later))
            yield next(best_first, None)
            yield from islice(best_first, 1 + int(ROUND * len(self.pages)))

    def ranked(self) -> Iterator[str]:
        """The addresses that have not been read, the most promising first."""
        reading, _, worth, say = self._judge()
        standing = self._regrouped(worth)
        of_cluster = np.array([standing[page.ancestors()[0]] for page in self.tree.pages])
        asked = np.array(self._asked)
        signs = ranking.signs_in_links(
            self._links.matrix(len(self._numbers)), asked, worth, of_cluster
        ) | ranking.signs_in_anchors(self._anchors, asked, worth, reading, say)
        promise = np.sum([weight * signs[name] for name, weight in self.weights.items()], axis=0)
        order = np.argsort(-promise, kind="stable").tolist()
        return (self._urls[number] for number in order if number not in self._page_at)

    def scores(self) -> dict[str, float]:
        """Each page's, from 0 to 1, by all that is known now."""
        if not (self.pages and self.can_judge):
            return {}
        return dict(zip(self.pages, self._judge()[1].tolist(), strict=True))

    def _judge(self) -> tuple[Reading, Floats, Floats, Floats]:
        """The pages' words, their scores, their worth for steering, and their say in the topic."""
        reading = Reading(self._words.matrix())
        if self._model:
            scores = np.array(self._verdicts)
            worth = (scores / max(scores.max(), 1e-9)) ** 2
            return reading, scores, worth, worth**2
        self._likeness, measures, say = learn(reading, self._examples)
        scores, worth = _as_score(measures), np.minimum(measures, 1) ** 2
        scores[self._examples] = worth[self._examples] = 1
        return reading, scores, worth, say

    def _regrouped(self, worth: Floats) -> dict[Node, float]:
        """Regroup the clusters that matter most, those above the best leaf, and rate them all."""
        standing = ranking.standings(self.tree, worth)
        *_, leaves = self.tree.levels()
        removed = [regroup(above) for above in max(leaves, key=standing.__getitem__).ancestors()]
        return ranking.standings(self.tree, worth) if any(removed) else standing

    def _number(self, link: Link) -> int:
        if link.url not in self._numbers:
            self._numbers[link.url] = len(self._numbers)
            self._urls.append(link.url)
            self._anchors.add(link)
        return self._numbers[link.url]


def _as_score(measures: Floats) -> Floats:
    """Keeps the order of the best pages, whose measures pass 1, and stays below the examples."""
    return np.asarray(measures**2 / (measures**2 + 0.5))
