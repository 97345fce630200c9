"""Keyword discovery: how well it tells stories apart, and what it adds to tracking."""

import random
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import NamedTuple

import typer
from sqlalchemy import select

from autonomic.loop import Loop
from benchmarks.scenarios import YARDSTICK, Scenario, quietly, scenarios, track, yardstick
from console.exports import Selection, records
from knowledge.records import Post, Verdict
from knowledge.store import posts, schema
from knowledge.store.database import Database
from knowledge.store.posts import Catch
from managed.discovery.stream import Stream

STORIES_IN_A_STREAM = 8
SIZES = (40, 300)  # the fewest posts of a story that is used, and the most that are taken of it
CHATTER = 0.2  # of a stream, as a tracker delivers by mistake
BATCH = 100
app = typer.Typer(help=__doc__, add_completion=False)

Labelled = list[tuple[str | None, str]]  # each post's story, if it has one, and its text


class Score(NamedTuple):
    precision: float  # B-cubed, with a post in no sub-story standing alone
    recall: float
    found: float  # the share of stories that make up most of some sub-story
    flags: float  # sub-stories for each story that was found
    false: float  # sub-stories in which no story has half the posts
    first: float  # the share of the other sub-stories whose flagged post is of their story


def streams() -> Iterator[Labelled]:
    """Labelled stories, each used once, that start at different times among ordinary posts."""
    read, dice = yardstick("streams").rows, random.Random(0)
    stories = defaultdict(list)
    for post in sorted(read(YARDSTICK / "corpora/topics.jsonl.gz"), key=lambda p: p["time"]):
        if post["on_topic"]:
            stories[post["topic"]].append(post["text"])
    chatter = [post["text"] for post in read(YARDSTICK / "corpora/background.jsonl.gz")]
    names = sorted(name for name, texts in stories.items() if len(texts) >= SIZES[0])
    dice.shuffle(names)
    for at in range(0, len(names) - STORIES_IN_A_STREAM + 1, STORIES_IN_A_STREAM):
        timed: list[tuple[float, str | None, str]] = []
        for name in names[at : at + STORIES_IN_A_STREAM]:
            onset, texts = dice.uniform(0, 0.7), stories[name][: SIZES[1]]
            timed += [(onset + 0.3 * n / len(texts), name, text) for n, text in enumerate(texts)]
        idle = dice.sample(chatter, int(len(timed) * CHATTER / (1 - CHATTER)))
        timed += [(dice.random(), None, text) for text in idle]
        yield [(name, text) for _, name, text in sorted(timed, key=lambda post: post[0])]


def cluster(stream: Labelled) -> tuple[list[int | None], dict[int, int]]:
    """Deliver the posts in batches. Returns the sub-story of each, and each one's flagged post."""
    with TemporaryDirectory() as scratch, closing(Database(Path(scratch), durable=False)) as store:
        discovery = Stream(store, "mixed")
        every = [Post("mixed", f"{n:06}", n, "", text) for n, (_, text) in enumerate(stream)]
        for at in range(0, len(every), BATCH):
            with store.write() as connection:
                batch = every[at : at + BATCH]
                numbers = posts.save(connection, batch).numbers
                catches = [Catch(numbers[post.id], post, (), False) for post in batch]
                posts.hold(connection, "mixed", "", at, catches)
                posts.judge(connection, "mixed", [Verdict(c.number, 1, True) for c in catches])
            discovery.catch_up(at)
        with store.read() as connection:
            taken = schema.story_posts.c
            flags = connection.scalars(select(schema.journal.c.details))
            firsts = {flag["story"]: int(flag["first_post"]) for flag in flags}
            return list(connection.scalars(select(taken.story).order_by(taken.post))), firsts


def score(stream: Labelled, found: list[int | None], firsts: dict[int, int]) -> Score:
    pairs = [(name, story) for (name, _), story in zip(stream, found, strict=True)]
    both, names, sizes = Counter(pairs), Counter(name for name, _ in pairs), Counter(found)
    told = [(name, story) for name, story in pairs if name]
    precision = mean(both[pair] / sizes[pair[1]] if pair[1] else 1 for pair in told)
    recall = mean((both[pair] if pair[1] else 1) / names[pair[0]] for pair in told)
    owners = {s: name for (name, s), count in both.items() if name and s and count > sizes[s] / 2}
    named, false = len(set(owners.values())), len(firsts) - len(owners)
    first = mean(stream[firsts[story]][0] == name for story, name in owners.items())
    return Score(precision, recall, named / STORIES_IN_A_STREAM, len(owners) / named, false, first)


@app.command()
def stories() -> None:
    """Cluster mixed streams. The thresholds were chosen on the even ones."""
    quietly()
    scores = [score(stream, *cluster(stream)) for stream in streams()]
    print(f"{'streams':12}", *(f"{name:>9}" for name in Score._fields))
    for part, some in {"tuning": scores[::2], "held out": scores[1::2]}.items():
        print(
            f"{len(some)} {part:10}",
            *(f"{mean(column):9.2f}" for column in zip(*some, strict=True)),
        )


@app.command()
def tracking(set_name: str = "yardstick") -> None:
    """Track each scenario without discovery and with it."""
    quietly()
    print(
        f"{'':26} {'F1 without':>10} {'with':>6} {'CPU s without':>14} {'with':>6} {'adopted':>8}"
    )
    rows = []
    for scenario in scenarios(set_name):
        without, with_ = _tracked(scenario, discovery=False), _tracked(scenario, discovery=True)
        rows.append((without[0], with_[0], without[1], with_[1], with_[2]))
        _print_row(scenario.name, *rows[-1])
    _print_row("mean", *map(mean, zip(*rows, strict=True)))


def _print_row(name: str, *row: float) -> None:
    print(f"{name:26} {row[0]:10.3f} {row[1]:6.3f} {row[2]:14.1f} {row[3]:6.1f} {row[4]:8.1f}")


def _tracked(scenario: Scenario, *, discovery: bool) -> tuple[float, float, int]:
    """F1, seconds of CPU, and how many of discovery's proposals were adopted."""

    def switch(loop: Loop) -> None:  # nothing is delivered before the first cycle has ended
        loop.track.policy = loop.track.policy.model_copy(update={"discovery": discovery})

    with TemporaryDirectory() as scratch:
        began = time.process_time()
        track_ = track(scenario, Path(scratch), switch).track
        seconds = time.process_time() - began
        with closing(track_.database) as store, store.read() as connection:
            delivered = {post["id"] for post in records(connection, Selection(track_.name[0]))}
    delivered -= set(scenario.truth["unscored"])
    wanted = set(scenario.truth["on_topic"])
    adopted = [r for r in track_.clauses.values() if r.origin == "discovery" and r.adopted_at]
    return 2 * len(delivered & wanted) / (len(delivered) + len(wanted)), seconds, len(adopted)


if __name__ == "__main__":
    app()
