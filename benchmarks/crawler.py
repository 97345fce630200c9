"""The share of a subject that the crawler finds in the Wikipedia Selection for Schools.

The crawler's own figure comes from whole crawls over HTTP on loopback. Its rivals and the variants
that show the tree's part read the same HTML from memory.
"""

import gzip
import html
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cache, partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from statistics import fmean, stdev
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import numpy as np
import orjson
import typer
from sklearn.feature_extraction.text import TfidfVectorizer

from knowledge.store.database import Database
from knowledge.urls import typed_url
from managed.crawler.crawl import Brief, Crawl
from managed.crawler.explorer import Explorer
from managed.crawler.ranking import WEIGHTS, standings
from managed.web.extraction import Document, Link, extract
from managed.web.fetcher import Fetcher

DATA = Path(__file__).parents[2] / "shared/data/pages.jsonl.gz"
app = typer.Typer(help=__doc__, add_completion=False)


class Task(NamedTuple):
    starts: list[str]
    wanted: set[str]

    @property
    def fetches(self) -> int:
        return 2 * len(self.wanted)


class Site:
    """The articles as HTML. Their subjects go into the tasks alone."""

    def __init__(self, path: Path) -> None:
        with gzip.open(path) as file:
            self.articles = {page["name"]: page for page in map(orjson.loads, file)}
        self.document = cache(self._document)

    def tasks(self) -> list[Task]:
        """One for each subject with 50 to 250 pages, in the order of the subjects' names."""
        sizes = Counter(subject for page in self.articles.values() for subject in page["subjects"])
        tasks = []
        for subject in sorted(subject for subject, size in sizes.items() if 50 <= size <= 250):
            names = {name for name, page in self.articles.items() if subject in page["subjects"]}
            starts = [name for name in sorted(names) if len(self.articles[name]["links"]) >= 10]
            tasks.append(Task(starts[:3], names))
        return tasks

    def html(self, name: str) -> str | None:
        if not (page := self.articles.get(name)):
            return None
        links = "".join(f'<li><a href="{_path(to)}">{_shown(to)}</a>' for to in page["links"])
        return f"<title>{_shown(name)}</title><p>{html.escape(page['text'])}</p><ul>{links}</ul>"

    def _document(self, name: str) -> Document:
        return extract(self.html(name) or "", typed_url(f"http://wiki.invalid{_path(name)}"))

    @contextmanager
    def served(self) -> Iterator[str]:
        page_called = self.html

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                page = page_called(_name(self.path))
                self.send_response(200 if page else 404)
                self.send_header("Content-Type", "text/html; charset=utf-8")
                self.end_headers()
                self.wfile.write((page or "").encode())

            def log_message(self, *_: object) -> None:
                pass

        with HTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            yield f"http://127.0.0.1:{server.server_port}"
            server.shutdown()


def _path(name: str) -> str:
    return f"/wiki/{quote(name, safe='')}"


def _name(url: str) -> str:
    return unquote(url.rpartition("/")[2])


def _shown(name: str) -> str:
    return html.escape(name.replace("_", " "))


def over_http(site: Site, task: Task) -> list[str]:
    with site.served() as origin, TemporaryDirectory() as scratch:
        starts = [typed_url(origin + _path(name)) for name in task.starts]
        with closing(Database(Path(scratch), durable=False)) as database:
            brief = Brief("bench", starts, starts)
            crawl = Crawl(database, brief, Fetcher(starts, delay=0), task.fetches)
            return [_name(step.visit.url) for step in crawl.run(task.fetches)]


def explored(kind: type[Explorer], site: Site, task: Task) -> list[str]:
    explorer = kind()
    for page in map(site.document, task.starts):
        explorer.add(page.url, page, is_example=True)
    links = explorer.links(lambda url: True)
    while len(explorer.pages) < task.fetches and (url := next(links)):
        explorer.add(url, site.document(_name(url)))
    return [*map(_name, explorer.pages)]


class WithoutTree(Explorer):
    weights: Mapping[str, float] = {**WEIGHTS, "cluster": 0}


class TreeAlone(Explorer):
    """The paper's rule: the next page is the one that the best leaf links to most."""

    def __init__(self) -> None:
        super().__init__()
        self._targets: list[list[str]] = []

    def add(self, asked: str, page: Document, *, is_example: bool = False) -> float:
        self._targets.append([link.url for link in page.links])
        return super().add(asked, page, is_example=is_example)

    def _groups(self) -> list[list[int]]:
        worth = self._judge()[2]
        self._regrouped(worth)
        standing = standings(self.tree, worth)
        *_, leaves = self.tree.levels()
        return [leaf.pages() for leaf in sorted(leaves, key=lambda leaf: -standing[leaf])]

    def ranked(self) -> Iterator[str]:
        for group in self._groups():
            linked = Counter(url for page in group for url in self._targets[page])
            yield from (url for url, _ in linked.most_common() if url not in self.pages)


class BestPageAlone(TreeAlone):
    """The same rule and judge with no tree: each page is a cluster of its own."""

    def _groups(self) -> list[list[int]]:
        return [[page] for page in np.argsort(-self._judge()[2], kind="stable").tolist()]


def breadth_first(site: Site, task: Task) -> list[str]:
    queue = list(task.starts)
    for name in queue:
        if len(queue) >= task.fetches:
            break
        queue += [to for link in site.document(name).links if (to := _name(link.url)) not in queue]
    return queue[: task.fetches]


def best_first(site: Site, task: Task) -> list[str]:
    """By the parent's TF-IDF similarity to the start pages, with the whole site's IDF for free."""
    rows, vectors = _tf_idf(site)
    closeness = vectors @ vectors[[rows[name] for name in task.starts]].sum(axis=0).A1
    read: list[str] = []
    frontier = dict.fromkeys(task.starts, np.inf)
    while frontier and len(read) < task.fetches:
        read.append(max(frontier, key=frontier.__getitem__))
        del frontier[read[-1]]
        for name in (_name(link.url) for link in site.document(read[-1]).links):
            if name not in read:
                frontier[name] = max(frontier.get(name, 0), closeness[rows[read[-1]]])
    return read


@cache
def _tf_idf(site: Site) -> tuple[dict[str, int], Any]:
    texts = {name: page["text"] for name, page in site.articles.items()}
    vectors = TfidfVectorizer(stop_words="english", sublinear_tf=True).fit_transform(texts.values())
    return {name: row for row, name in enumerate(texts)}, vectors


METHODS: dict[str, Callable[[Site, Task], list[str]]] = {
    "topictrack, over HTTP": over_http,
    "topictrack without the tree": partial(explored, WithoutTree),
    "best cluster alone (the paper)": partial(explored, TreeAlone),
    "best page alone": partial(explored, BestPageAlone),
    "best-first": best_first,
    "breadth-first": breadth_first,
}


def share_found(task: Task, read: list[str]) -> float:
    assert len(read) <= task.fetches
    return len(task.wanted.intersection(read)) / len(task.wanted)


@app.command()
def found(data: Path = DATA) -> None:
    """Every method on every subject. The weights were tuned on the first, third, fifth..."""
    if not data.exists():
        print(f"Skipped: there is no {data}")
        return
    site = Site(data)
    tasks = site.tasks()
    ours: list[float] = []
    print(f"{'':32}{'tuning':>8}{'held out':>10}{'all':>7}   behind topictrack, ± standard error")
    for name, method in METHODS.items():
        shares = [share_found(task, method(site, task)) for task in tasks]
        ours = ours or shares
        gaps = [a - b for a, b in zip(ours, shares, strict=True)]
        print(
            f"{name:32}{fmean(shares[::2]):8.3f}{fmean(shares[1::2]):10.3f}{fmean(shares):7.3f}"
            f"   {fmean(gaps):.3f} ± {stdev(gaps) / len(gaps) ** 0.5:.3f}",
            flush=True,
        )


@app.command()
def speed(pages: int = 8_000) -> None:
    """CPU time for a page as a crawl grows, on an endless generated site, with no network."""
    dice = random.Random(0)
    words = ["".join(dice.choices("abcdefghiklmnoprstu", k=7)) for _ in range(30_000)]

    def page_at(url: str) -> Document:
        number = int(_name(url))
        near = [number + round(dice.gauss(0, dice.choice([30, 30, 30_000]))) for _ in range(50)]
        links = [
            Link(f"http://site.invalid/{n}", words[n % len(words)]) for n in {*near} - {number}
        ]
        text = " ".join(words[int(len(words) ** dice.random()) - 1] for _ in range(600))
        return Document(url, "", text, tuple(links))

    explorer = Explorer()
    explorer.add("http://site.invalid/0", page_at("http://site.invalid/0"), is_example=True)
    links = explorer.links(lambda url: True)
    for size in (pages // 16, pages // 8, pages // 4, pages // 2, pages):
        before, start = len(explorer.pages), time.process_time()
        while len(explorer.pages) < size and (url := next(links)):
            explorer.add(url, page_at(url))
        each = (time.process_time() - start) / (size - before)
        print(f"pages {before:>5,} to {size:>5,}: {1000 * each:.1f} ms each", flush=True)


if __name__ == "__main__":
    app()
