"""A small world of posts, and ways to drive a source through it."""

import json
import random
from pathlib import Path

import pytest

from knowledge.errors import TemporaryError
from knowledge.query import Clause, Query, Searchable
from knowledge.records import Post
from knowledge.times import HOUR, Span
from managed.sources.base import Capabilities
from managed.sources.buffered import BufferedSource

START = 1_780_000_000 // HOUR * HOUR
WINDOW = Span(START, START + HOUR)
NOW = WINDOW.end + 600
REAL = Path(__file__).parents[3] / "shared" / "data" / "formats"
WORDS = (
    *("#flood", "#Flood", "#river", "#Überschwemmung", "#паводок", "flood", "floods", "river"),
    *("city centre", "centre", "and", "or", "football", "café", "R&D", "<b>", "東京タワー", "🌊"),
)


class Clock:
    def __init__(self, now=NOW):
        self.now = now

    def __call__(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


class ListSource(BufferedSource):
    """A feed of (time, message) pairs, handed over whole and in no order."""

    name = platform = "list"
    capabilities = Capabilities()

    def __init__(self, parse, feed):
        super().__init__(parse, 100, 10, Clock())
        self._feed = feed

    def read(self, stretch, end, deadline):
        stretch.add(*zip(*self._feed, strict=True))
        return end


def post(number, at, text="#flood river", **fields):
    return Post("test", str(number), at, f"{number % 7}", text, f"user{number % 7}", **fields)


def world(size=240, seed=0):
    """Posts round the window, with bursts in single seconds, its first and last among them."""
    chance = random.Random(seed)
    bursts = (WINDOW.start - 1, WINDOW.start, START + 1_000, WINDOW.end - 1, WINDOW.end)
    return [
        post(
            number,
            chance.choice(bursts)
            if number % 3 == 0
            else START + chance.randrange(-300, HOUR + 300),
            " ".join(chance.sample(WORDS, 5)),
            language=chance.choice(("en", "de", None)),
            links=("https://www.example.org/a",) * (number % 5 == 0),
        )
        for number in range(size)
    ]


def ask(*clauses, **filters):
    return Query(tuple(map(Clause.parse, clauses)), **filters)


FLOOD = ask("#flood")


def matching(posts, query, window=WINDOW):
    inside = [one for one in posts if window.start <= one.created_at < window.end]
    return [one for one in inside if query.matches(Searchable(one))]


def pages(source, query=FLOOD, window=WINDOW, size=10, clock=None):
    """A run of pages. Given the clock, it waits out temporary faults as the loop would."""
    token = None
    for _ in range(2_000):
        try:
            page = source.search(query, window, size, token)
        except TemporaryError as error:
            if clock is None:
                raise
            clock.sleep(error.retry_after or 1)
            continue
        yield page
        if (token := page.next_token) is None:
            return
    pytest.fail("the pages never end")


def ids_in(run):
    return sorted(one.id for page in run for one in page.posts)


def real(name):
    """The records in a file of real replies."""
    if not REAL.is_dir():
        pytest.skip("the real replies in ../shared/data/formats are absent")
    content = (REAL / name).read_text(encoding="utf-8-sig")
    if name.endswith(".json"):
        return [json.loads(content)]
    return [json.loads(line) for line in content.split("\n") if line.rstrip().endswith("}")]
