"""Posts a CPU second from raw events to stored verdicts, against classifying every post."""

import heapq
import json
import time
from bisect import bisect_left
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sqlalchemy import func, select

import daemon
from autonomic.loop import Loop
from benchmarks.speed.events import START, Stream, compose, corpus, served, topics
from benchmarks.speed.targets import against
from knowledge.policies.policy import Policy
from knowledge.policies.sources import JetstreamSettings
from knowledge.query import Query
from knowledge.store import schema
from knowledge.store.database import Database
from knowledge.times import Span, iso
from managed.clock import VirtualClock
from managed.sources.base import Page
from managed.sources.jetstream import JetstreamSource
from managed.sources.stretch import Stretch

BATCH = 1_000
BASELINE_POSTS = 50_000  # before each run, and again after it
BUFFER_MEGABYTES = 4_096  # the whole stream, so that a new term's past is not read a second time


class Case(NamedTuple):
    topics: int = 1
    share: float = 0.001  # of the posts, that are on any of the topics
    events: int = 1_500_000
    pace: int = 10_000  # events a second


ONE_TOPIC, MANY_TOPICS = Case(), Case(topics=100)
OTHER_CASES = (
    Case(share=0.0001),
    Case(share=0.01),
    Case(events=150_000),
    Case(topics=100, pace=2_500),  # ten minutes, in which the topics grow
    Case(events=360_000, pace=100),  # about Bluesky's own pace
)


class Result(NamedTuple):
    rate: float  # posts a CPU second
    source_rate: float  # the same, of parsing and matching alone
    judged: float  # verdicts for each post of the stream


class TimedSource(JetstreamSource):
    """With a `stream`, it is handed the messages in batches, as by a message broker's client."""

    stream: Stream | None = None
    seconds = 0.0  # of CPU time, in searches

    def read(self, stretch: Stretch, end: int, deadline: float) -> int:
        if not self.stream:
            return super().read(stretch, end, deadline)
        times, messages, _ = self.stream
        last = bisect_left(times, end)
        for first in range(bisect_left(times, stretch.start), last, BATCH):
            batch = slice(first, min(first + BATCH, last))
            stretch.add(times[batch], messages[batch])
        return end

    def search(self, query: Query, window: Span, size: int, token: str | None = None) -> Page:
        began = time.process_time()
        page = super().search(query, window, size, token)
        self.seconds += time.process_time() - began
        return page


def track(stream: Stream, topic_count: int, *, websocket: bool = False) -> Result:
    """From the topics' first cycles to the stream's end, on a new durable store."""
    clock = VirtualClock(START)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        url = stack.enter_context(served(stream)) if websocket else "ws://127.0.0.1:1"
        database = stack.enter_context(closing(Database(folder)))
        settings = JetstreamSettings(url=url, buffer_megabytes=BUFFER_MEGABYTES, timeout=120)
        source = stack.enter_context(closing(TimedSource(settings, clock)))
        source.stream = None if websocket else stream
        policies = (
            Policy.model_validate({"topic": f"t{n}", "seeds": [topic.seed], "start": iso(START)})
            for n, topic in enumerate(topics()[:topic_count])
        )
        loops = [daemon.wire(policy, source, database, clock) for policy in policies]
        can, began = source.capabilities, time.process_time()
        lag = can.delay + can.poll_waits[0]  # a loop leaves a shorter window for its next poll
        _run(loops, clock, Span(START + lag, stream.end + lag))
        seconds = time.process_time() - began
        for loop in loops:
            assert loop.seen and loop.seen.seeds[0].covered[-1].end >= stream.end, "it stopped"
        with database.read() as connection:
            judged = connection.scalars(select(func.count()).select_from(schema.verdicts)).one()
    return Result(stream.posts / seconds, stream.posts / source.seconds, judged / stream.posts)


def _run(loops: list[Loop], clock: VirtualClock, span: Span) -> None:
    """Each loop whenever it is due, and at the end until it has nothing left to do."""
    due = [(span.start, number) for number in range(len(loops))]
    while due:
        clock.now, number = heapq.heappop(due)
        wait, health, summary = loops[number].cycle()
        assert wait is not None and health != "retrying", summary
        if clock.now < span.end or wait == 0:
            heapq.heappush(due, (min(clock.now + wait, span.end), number))


@cache
def _classifier() -> Callable[[list[str]], object]:
    wanted, others = topics()[0].texts, [row["text"] for row in corpus("background")[:10_000]]
    model = make_pipeline(CountVectorizer(), LinearSVC())
    model.fit([*wanted, *others], [True] * len(wanted) + [False] * len(others))
    return lambda texts: model.predict(texts)


def baseline(stream: Stream) -> float:
    """Posts a CPU second. Its model is trained beforehand, and it stores nothing."""
    classify, posts = _classifier(), 0
    began = time.process_time()
    for first in range(0, min(BASELINE_POSTS, len(stream.messages)), BATCH):
        commits = (json.loads(one)["commit"] for one in stream.messages[first : first + BATCH])
        texts = [commit["record"]["text"] for commit in commits if "record" in commit]
        classify(texts)
        posts += len(texts)
    return posts / (time.process_time() - began)


def stream_of(case: Case) -> Stream:
    return compose(case.events, case.pace, topics()[: case.topics], case.share)


def _measure(case: Case, stream: Stream, *, websocket: bool = False) -> float:
    before, result, after = (
        baseline(stream),
        track(stream, case.topics, websocket=websocket),
        baseline(stream),
    )
    rival, feed = (before + after) / 2, "websocket" if websocket else "batches"
    print(
        f"{feed:10}{case.topics:7}{case.events:11,}{case.pace:8,}"
        f"{case.share:9.2%}{result.judged:8.2%}{result.source_rate:10,.0f}{result.rate:10,.0f}"
        f"{rival:10,.0f}{result.rate / rival:7.2f}"
    )
    return result.rate / rival


def report() -> None:
    track(stream_of(Case(share=0.02, events=50_000, pace=500)), 1)  # loads the loop's libraries
    print("Posts a CPU second: of parsing and matching, of all, and of the baseline.")
    print(
        "Feed       Topics     Events    Pace On topic  Judged  Matching       All  Baseline  Ratio"
    )
    stream = stream_of(ONE_TOPIC)
    one = _measure(ONE_TOPIC, stream)
    _measure(ONE_TOPIC, stream, websocket=True)
    del stream
    many = _measure(MANY_TOPICS, stream_of(MANY_TOPICS))
    for case in OTHER_CASES:
        _measure(case, stream_of(case))
    print(against("One topic, times the baseline", one, least=3))
    print(against("100 topics, of the rate with one", many / one, least=0.5))
