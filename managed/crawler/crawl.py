"""A crawl: the explorer chooses, the fetcher reads, and the store keeps each step as it is made."""

import re
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from knowledge.store import web_pages
from knowledge.store.database import Database
from knowledge.store.web_pages import Visit
from knowledge.times import DAY
from managed.crawler.explorer import Explorer
from managed.web.errors import PageError
from managed.web.extraction import Document, Link
from managed.web.fetcher import Fetcher
from managed.web.urls import is_on, origin_of

if TYPE_CHECKING:
    from managed.crawler.topic_model import TopicModel  # scikit-learn is slow to load

MOST_TRIES = 3  # at a page whose trouble may pass, one in each run
MOST_FAULTS = 5  # in a row, after which a site is left alone for the rest of the run
_FILE = re.compile(
    r"[^?]*\.(?:avi|css|docx?|exe|gif|gz|ico|jpe?g|mov|mp[34]|ogg|pdf|png|pptx?|rar|svg|web[mp]"
    r"|xlsx?|zip)(?:\?|$)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Brief:
    """What to look for, and from where."""

    topic: str
    named: Sequence[str]  # the operator's pages, which are read first
    examples: Collection[str]  # those of them that show what is wanted
    model: "TopicModel | None" = None  # judges pages instead of the examples
    leads: Sequence[str] = ()  # links from posts, best first, which get every other fetch
    banned: Collection[str] = ()  # domains
    stale: Collection[str] = ()  # named pages to read again, for their new links


@dataclass(frozen=True)
class Step:
    visit: Visit
    page: dict[str, Any] | None  # as it is exported


class Crawl:
    def __init__(
        self,
        database: Database,
        brief: Brief,
        fetcher: Fetcher,
        remembered: int,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """Goes on from the topic's stored visits, steering by the latest `remembered` pages."""
        self._database, self._brief, self._fetcher, self._clock = database, brief, fetcher, clock
        self._faults: Counter[str] = Counter()  # by origin
        self._explorer = Explorer(brief.model)
        with database.read() as connection:
            history = web_pages.history(connection, brief.topic)
            self._done = _settled(history, brief.named, clock())
            for row in web_pages.held(connection, brief.topic, remembered, brief.named):
                if row.asked in brief.stale:
                    self._done -= {row.asked, row.url}
                else:
                    links = tuple(Link(*pair) for pair in row.links)
                    self._learn(row.asked, Document(row.url, row.title, row.text, links))

    def run(self, fetches: int) -> Iterator[Step]:
        """Ask for at most this many pages, each committed before it is yielded."""
        urls = self._urls()
        while fetches > 0 and (url := next(urls, None)):
            step = self._visit(url)
            fetches -= step.visit.fetched
            yield step

    def rescore(self) -> None:
        """Judge every page again, by all that is known now."""
        scores = self._explorer.scores()
        with self._database.write() as connection:
            web_pages.set_scores(connection, self._brief.topic, scores)

    def _urls(self) -> Iterator[str]:
        yield from filter(self._is_due, self._brief.named)
        if self._explorer.can_judge:
            leads = filter(self._is_worth_following, self._brief.leads)
            yield from _in_turn(leads, self._explorer.links(self._is_worth_following))

    def _is_due(self, url: str) -> bool:
        return url not in self._done and self._faults[origin_of(url)] < MOST_FAULTS

    def _is_worth_following(self, url: str) -> bool:
        return self._is_due(url) and not _FILE.match(url) and not is_on(url, self._brief.banned)

    def _visit(self, url: str) -> Step:
        requests = self._fetcher.requests
        page = None
        try:
            document = self._fetcher.fetch(url, self._objection)
        except PageError as fault:
            fetched = self._fetcher.requests > requests
            visit = Visit(url, self._clock(), fetched, None, (), fault.cause, fault.temporary)
            # A site that cannot even be asked would turn away all its other links too.
            self._faults[origin_of(url)] += fault.temporary * (1 if fetched else MOST_FAULTS)
        else:
            visit = Visit(url, self._clock(), True, document.url, [*map(tuple, document.links)])
            self._faults[origin_of(url)] = 0
            said = ("title", "text", "created_at", "edited_at")
            page = {name: getattr(document, name) for name in said}
            page["score"] = self._learn(url, document)
        self._done |= {url, visit.page or url}
        with self._database.write() as connection:
            web_pages.add_visit(connection, self._brief.topic, visit, page)
        where = {"url": visit.page, "fetched_at": visit.at}
        return Step(visit, web_pages.as_record(page | where) if page else None)

    def _objection(self, target: str) -> str | None:
        if is_on(target, self._brief.banned):
            return "it redirects to a banned domain"
        return "it redirects to a page that was tried before" if target in self._done else None

    def _learn(self, asked: str, document: Document) -> float:
        is_example = asked in self._brief.examples or document.url in self._brief.examples
        return self._explorer.add(asked, document, is_example=is_example)


def _settled(history: Sequence[Visit], named: Collection[str], now: float) -> set[str]:
    """What needs no visit now. The operator's own pages get a new chance every day."""
    tries: Counter[str] = Counter()
    for visit in history:
        if visit.page:
            tries.update(dict.fromkeys((visit.url, visit.page), MOST_TRIES))
        elif visit.url not in named or visit.at > now - DAY:
            tries[visit.url] += 1 if visit.temporary else MOST_TRIES
    return {url for url, count in tries.items() if count >= MOST_TRIES}


def _in_turn(leads: Iterator[str], links: Iterator[str | None]) -> Iterator[str]:
    """One of each. `links` gives None while it has nothing, and a lead's page may refill it."""
    while True:
        if lead := next(leads, None):
            yield lead
        if link := next(links):
            yield link
        if not lead and not link:
            return
