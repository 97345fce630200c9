"""The chore that makes the web one of a topic's sources."""

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from math import ceil
from typing import TYPE_CHECKING

from autonomic.chores.base import Chore
from knowledge.plurals import counted
from knowledge.policies.policy import Policy
from knowledge.policies.web import Web
from knowledge.query import DOMAIN
from knowledge.records import Entry
from knowledge.store import journal, web_pages
from knowledge.store.database import upsert
from knowledge.store.schema import topics
from knowledge.store.web_pages import Visit
from knowledge.times import DAY, HOUR, MINUTE

if TYPE_CHECKING:
    from managed.crawler.crawl import Brief

SOURCE = "web"
REMEMBERED = 2_000  # the latest pages, whose links are candidates
FIRST_WAIT = 10 * MINUTE  # between looks, until there is something to start from


class Crawling(Chore):
    name = "web"

    @staticmethod
    def is_wanted(policy: Policy) -> bool:
        return policy.web is not None

    def run(self, last_run: float | None) -> float | None:
        from managed.crawler.crawl import Crawl  # most topics follow no links
        from managed.web.fetcher import Fetcher

        place, policy, now = self.place, self.place.policy, self.place.clock()
        assert policy.web
        if place.has_ended:
            return None
        if wait := place.time_off():
            return wait
        with place.database.write() as connection:
            # A topic with no other source has no track to register it.
            row = {"topic": policy.topic, "policy": policy.model_dump(mode="json")}
            connection.execute(
                upsert(topics, "policy"), {**row, "paused": False, "created_at": now}
            )
            history = web_pages.history(connection, policy.topic)
        if not (fetches := allowance(policy.web, history, now)):
            return HOUR
        brief = self._brief(policy.web, history, now)
        fetcher = Fetcher(brief.named, policy.web.delay, should_stop=place.should_stop)
        crawl = Crawl(place.database, brief, fetcher, REMEMBERED, place.clock)
        visits = []
        with suppress(InterruptedError):
            for step in crawl.run(fetches):
                visits.append(step.visit)
                if place.should_stop():
                    break
        crawl.rescore()
        if visits:
            with place.database.write() as connection:
                entry = summary(visits, by_model=brief.model is not None)
                journal.record(connection, policy.topic, SOURCE, place.clock(), [entry])
        place.alert("web start pages", trouble_at_start(policy.web, [*history, *visits]))
        return HOUR if history or visits else FIRST_WAIT

    def _brief(self, web: Web, history: Sequence[Visit], now: float) -> "Brief":
        from managed.crawler import posts
        from managed.crawler.crawl import Brief

        policy = self.place.policy
        with self.place.database.read() as connection:
            leads = posts.shared_links(connection, policy.topic) if web.follows_posts else []
            held = web_pages.addresses(connection, policy.topic)
            model = None
            if not web.examples:
                model = posts.trained_model(connection, policy.topic, policy.examples)
        return Brief(
            policy.topic,
            named=web.named,
            examples=web.examples or web.urls,
            model=model,
            leads=leads,
            banned=[term.removeprefix(DOMAIN) for term in policy.banned if term.startswith(DOMAIN)],
            stale=stale(web, history, held, now),
        )


def allowance(web: Web, history: Sequence[Visit], now: float) -> int:
    """An hour's share of the day's pages, so that some are left for links that come later."""
    today = sum(visit.fetched for visit in history if visit.at > now - DAY)
    share = ceil(web.pages_per_day / 24) + (0 if history else len(web.named))
    return max(min(share, web.pages_per_day - today), 0)


def stale(web: Web, history: Sequence[Visit], held: Collection[str], now: float) -> list[str]:
    """Start pages last tried over a day ago: a front page gains links. Examples stay as read."""
    tried = {visit.url: visit.at for visit in history}
    kept = {visit.url for visit in history if visit.page in held} - {*web.examples}
    due = [url for url in web.urls if url in kept and tried[url] <= now - DAY]
    # The longest unread come first, and leave at least half of a run to new pages.
    return sorted(due, key=tried.__getitem__)[: ceil(web.pages_per_day / 48)]


def summary(visits: Sequence[Visit], *, by_model: bool) -> Entry:
    problems = Counter(visit.problem for visit in visits if visit.problem)
    read = len(visits) - problems.total()
    reason = f"read {read:,} of {counted(len(visits), 'page')}"
    reason += ", judged by " + ("the topic's model" if by_model else "the example pages")
    if problems:
        cause, count = problems.most_common(1)[0]
        reason += f"; skipped {count:,} because {cause}"
    return Entry("crawled", reason, details={"read": read, "skipped": problems.total()})


def trouble_at_start(web: Web, history: Sequence[Visit]) -> str | None:
    last = {visit.url: visit.problem for visit in history}
    return "; ".join(f"{url}: {last[url]}" for url in web.named if last.get(url)) or None
