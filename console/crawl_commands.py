"""The commands that crawl the web, and export the pages that a topic holds."""

import math
import sys
from contextlib import closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from console.options import DEFAULT_STORE, StoreOption
from knowledge.errors import InputError
from knowledge.plurals import counted

if TYPE_CHECKING:
    from knowledge.store.database import Database

TOPIC = "crawl"  # under which a crawl's own store keeps its pages
PAGES_FILE = "pages.jsonl"
MOST_PAGES = 20_000


def crawl(
    urls: Annotated[list[str], typer.Argument(help="Start pages, which show what is wanted.")],
    out: Annotated[
        Path, typer.Option(file_okay=False, help="A folder for pages.jsonl and the crawl's state.")
    ],
    pages: Annotated[
        int, typer.Option(min=1, max=MOST_PAGES, help="The most to fetch, earlier runs included.")
    ] = 100,
    delay: Annotated[
        float, typer.Option(min=0, max=600, help="Seconds between two requests to one host.")
    ] = 1.0,
) -> None:
    """Find web pages like the start pages. Run it again to resume, or to go further."""
    from knowledge.store.database import FILE_NAME, Database
    from knowledge.urls import typed_url
    from managed.lock import only_one

    starts = list(dict.fromkeys(map(typed_url, urls)))
    if math.isnan(delay):
        raise InputError("--delay must be a number of seconds")
    if (out / PAGES_FILE).exists() and not (out / FILE_NAME).exists():
        raise InputError(f"{out / PAGES_FILE} would be overwritten: choose another --out")
    with closing(Database(out, durable=False)) as database, only_one(out):
        _crawl(database, starts, pages, delay)


def _crawl(database: "Database", starts: list[str], most: int, delay: float) -> None:
    from console.exports.writers import write_jsonl
    from managed.crawler.crawl import Brief, Crawl
    from managed.web.fetcher import Fetcher

    path = database.folder / PAGES_FILE
    fetched = _fetched_before(database, starts)
    crawler = Crawl(database, Brief(TOPIC, starts, starts), Fetcher(starts, delay), MOST_PAGES)
    _write(database, TOPIC, path)  # a kill may have cut its last line
    with path.open("ab", buffering=0) as file:
        for step in crawler.run(most - fetched):
            fetched += step.visit.fetched
            if not step.page:
                print(f"Skipped {step.visit.url}: {step.visit.problem}", file=sys.stderr)
                continue
            write_jsonl([step.page], file)
            if sys.stderr.isatty():
                print(f"{fetched:>6,} {step.page['score']:.2f} {step.page['url']}", file=sys.stderr)
    crawler.rescore()
    if not (count := _write(database, TOPIC, path)):
        raise InputError("no start page could be read, so there is nothing to judge pages by")
    ending = "" if fetched >= most else " No more links can be followed now."
    fetches = counted(fetched, "fetch", "fetches")
    print(f"Wrote {counted(count, 'page')} to {path}, in {fetches}.{ending}")


def _fetched_before(database: "Database", starts: list[str]) -> int:
    from knowledge.store import web_pages

    with database.read() as connection:
        history = web_pages.history(connection, TOPIC)
    read = [visit for visit in history if visit.page]
    if not read:  # a crawl that never began costs the next one nothing
        with database.write() as connection:
            web_pages.forget_visits(connection, TOPIC)
        return 0
    if read[0].url not in starts:
        raise InputError(
            f"{database.folder} holds a crawl that started from {read[0].url}: "
            "give that address too, or choose another --out"
        )
    return sum(visit.fetched for visit in history)


def export_pages(
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", dir_okay=False, help="The file. By default, standard output."),
    ] = None,
    topic: Annotated[str | None, typer.Option(help="Needed if several topics hold pages.")] = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Write a topic's web pages as JSONL, in the order in which they were fetched."""
    from knowledge.store import web_pages
    from knowledge.store.database import Database

    if out and not out.name.lower().endswith((".jsonl", ".ndjson")):
        raise InputError("pages are written as JSONL: end --out with .jsonl")
    with closing(Database(store, create=False)) as database:
        with database.read() as connection:
            known = web_pages.topics(connection)
        if not known:
            raise InputError(f"{store} holds no web pages: add `web` to a policy")
        if topic not in known and (topic or len(known) > 1):
            raise InputError(f"give --topic, with one that holds pages: {', '.join(known)}")
        count = _write(database, topic or known[0], out)
    print(f"Wrote {counted(count, 'page')} of {topic or known[0]}.", file=sys.stderr)


def _write(database: "Database", topic: str, out: Path | None) -> int:
    from console.exports import replacing
    from console.exports.writers import write_jsonl
    from knowledge.store import web_pages

    opened = replacing(out) if out else nullcontext(sys.stdout.buffer)
    with database.read() as connection, opened as file:
        return write_jsonl(web_pages.records(connection, topic), file)
