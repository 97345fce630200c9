"""Paging over any feed of timed messages."""

import json
import random

import pytest

from knowledge.times import Span
from managed.formats import bluesky, x
from managed.sources.stretch import MICRO
from tests.sources.stage import FLOOD, START, ListSource, ids_in, pages

WINDOW = Span(START, START + 3)


@pytest.mark.parametrize("size", [1, 2, 7, 100])
def test_pages_may_end_within_a_moment_and_within_a_message(size):
    chance, feed, wanted = random.Random(size), [], []
    for number in range(40):
        at = START * MICRO + chance.choice((-1, 0, 1, MICRO, 3 * MICRO - 1, 3 * MICRO))
        posts = [
            {"id": f"{n}{number}", "text": chance.choice(("#flood", "dry")), "created_at": START}
            for n in range(1, 4)
        ]
        feed.append((at, json.dumps({"data": posts}).encode()))
        if WINDOW.start * MICRO <= at < WINDOW.end * MICRO:
            wanted += [post["id"] for post in posts if post["text"] == "#flood"]
    run = list(pages(ListSource(x.parse, feed), FLOOD, WINDOW, size))
    assert ids_in(run) == sorted(wanted)
    assert max(len(page.posts) for page in run) <= size
    assert run[-1].covered == WINDOW


def test_a_fault_that_only_parsing_shows_is_reported_to_those_it_could_match():
    commit = {"operation": "create", "collection": bluesky.POSTS, "rkey": "k"}
    event = {"did": "a", "time_us": 1, "commit": {**commit, "record": {"text": "#flood", "n": "?"}}}
    message = json.dumps(event).encode().replace(b"?", b"\xff")
    (page,) = pages(ListSource(bluesky.parse, [(START * MICRO, message)]), FLOOD, WINDOW)
    assert (page.posts, len(page.unreadable)) == ((), 1)
