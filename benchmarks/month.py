"""A busy topic for a simulated month. `benchmarks.endurance` runs it."""

import os
import random
import statistics
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import func, select

import daemon
from knowledge.policies.policy import Policy
from knowledge.query import Query
from knowledge.records import Post
from knowledge.store import schema
from knowledge.store.database import Database
from knowledge.times import DAY, HOUR, Span, iso
from managed.clock import VirtualClock
from managed.sources import simulated
from managed.sources.base import Capabilities, Page, Source
from managed.sources.replay import ReplaySource

TOPIC_POSTS_A_DAY = 35_000
POLL_EVERY = 6 * HOUR


class Day(NamedTuple):
    number: int
    posts: int  # in the store
    cycles: int
    cycle_seconds: float  # of CPU time, the mean
    megabytes: float  # resident, the highest
    clauses: int


class RepeatingSource(Source):
    """One simulated day, again and again with new ids, authors and rare words, so that the source
    itself takes no more memory as the days pass.
    """

    name = credential = platform = "simulated"
    capabilities = Capabilities(page_sizes=(10, 500), poll_waits=(POLL_EVERY, POLL_EVERY))

    def __init__(self) -> None:
        chance, world = random.Random(0), simulated.simulate(TOPIC_POSTS_A_DAY, 10_000)
        posts = []
        for post in world.posts:
            is_tagged = post.id in world.on_topic and chance.random() < 0.6
            text = f"{post.text} {simulated.SEED}" if is_tagged else post.text
            posts.append(replace(post, created_at=chance.randrange(DAY), text=text))
        self._day = ReplaySource(posts, lambda: DAY, self.capabilities)

    def search(self, query: Query, window: Span, size: int, token: str | None = None) -> Page:
        end, _, cursor = (token or f"{window.end} ").partition(" ")
        midnight, part = _by_day(Span(window.start, float(end)))[-1]
        page = self._day.search(query, part, size, cursor or None)
        following = f"{midnight} " if midnight > window.start else None
        return Page(
            tuple(_renewed(post, midnight) for post in page.posts),
            Span(midnight + page.covered.start, window.end),
            f"{end} {page.next_token}" if page.next_token else following,
        )

    def count(self, query: Query, window: Span) -> dict[int, int]:
        return {
            midnight // HOUR + hour: posts
            for midnight, part in _by_day(window)
            for hour, posts in self._day.count(query, part).items()
        }


def _by_day(window: Span) -> list[tuple[int, Span]]:
    midnights = range(int(window.start // DAY * DAY), int(window.end), DAY)
    return [(m, Span(max(window.start - m, 0), min(window.end - m, DAY))) for m in midnights]


def _renewed(post: Post, midnight: int) -> Post:
    day = midnight // DAY
    return replace(
        post,
        id=f"{day}-{post.id:0>6}",
        created_at=midnight + post.created_at,
        author_id=f"{day}-{post.author_id}",
        text=f"{post.text} w{day}x{post.id}",
    )


def live_through(folder: Path, days: int) -> Iterator[Day]:
    """The autonomic strategy, on a durable store."""
    first = simulated.FIRST
    clock = VirtualClock(first + HOUR)
    policy = Policy.model_validate(
        {"topic": "month", "seeds": [simulated.SEED], "start": iso(first)}
    )
    with closing(Database(folder)) as database:
        loop = daemon.wire(policy, RepeatingSource(), database, clock)
        for number in range(1, days + 1):
            seconds, megabytes = [], 0.0
            while clock.now < first + HOUR + number * DAY:
                began = time.process_time()
                clock.now += loop.cycle().wait or 0
                seconds.append(time.process_time() - began)
                megabytes = max(megabytes, _resident_megabytes())
            with database.read() as connection:
                posts = connection.scalars(select(func.count()).select_from(schema.posts)).one()
            mean, clauses = round(statistics.mean(seconds), 3), len(loop.track.clauses)
            yield Day(number, posts, len(seconds), mean, round(megabytes), clauses)


def _resident_megabytes() -> float:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20
