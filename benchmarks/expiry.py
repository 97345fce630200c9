"""How often `last_day` is exactly right on annotated posts, and how fast, against dateparser.

Every fourth line is held out. The grammar was tuned on the others.
"""

import gzip
import time
from collections.abc import Callable
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated, NamedTuple

import orjson
import typer
from dateparser.search import search_dates

from managed.expiry.mentions import latest_date

POSTS = Path(__file__).parents[2] / "shared/data/dated-posts.jsonl.gz"


class Sample(NamedTuple):
    text: str
    posted: date
    last_day: date | None


def samples_in(path: Path) -> list[Sample]:
    with gzip.open(path) as lines:
        rows = [orjson.loads(line) for line in lines]
    read = date.fromisoformat
    return [
        Sample(row["text"], read(row["posted"]), row["last_day"] and read(row["last_day"]))
        for row in rows
    ]


def by_topictrack(text: str, posted: date) -> date | None:
    named = latest_date(text, posted, today=posted)
    return named.last_day if named else None


def by_dateparser(text: str, posted: date) -> date | None:
    """Told that the text is English, which is by far its fastest setting."""
    base = datetime(posted.year, posted.month, posted.day, tzinfo=UTC).replace(tzinfo=None)
    found = search_dates(text, languages=["en"], settings={"RELATIVE_BASE": base})
    return max((moment.date() for _, moment in found or ()), default=None)


def run(read: Callable[[str, date], date | None], samples: list[Sample]) -> float:
    """Print the shares that are right, and return the CPU seconds."""
    read("on 5 May", samples[0].posted)  # both load their words at first use
    began = time.process_time()
    right = [read(text, posted) == last_day for text, posted, last_day in samples]
    seconds = time.process_time() - began
    print(f"{read.__name__.removeprefix('by_')}: {len(samples) / seconds:,.0f} posts a CPU second")
    for name, part in {"tuning": (0, 1, 2), "held out": (3,), "all": (0, 1, 2, 3)}.items():
        pairs = [(one, right[line]) for line, one in enumerate(samples) if line % 4 in part]
        dated = [is_right for sample, is_right in pairs if sample.last_day]
        undated = [is_right for sample, is_right in pairs if not sample.last_day]
        shares = (f"{sum(hits) / len(hits):.1%} of {len(hits)}" for hits in (dated, undated))
        print("  {:9} dated {}, undated {}".format(name, *shares))
    return seconds


def main(posts: Annotated[Path, typer.Argument(help="Gzipped JSONL.")] = POSTS) -> None:
    if not posts.exists():
        print(f"Skipped the benchmark of outdated information: {posts} is absent.")
        return
    samples = samples_in(posts)
    ours, theirs = run(by_topictrack, samples), run(by_dateparser, samples)
    print(f"topictrack is {theirs / ours:.0f} times as fast")


if __name__ == "__main__":
    typer.run(main)
