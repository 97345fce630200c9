"""`topictrack crawl` and `topictrack export-pages`."""

import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from typer.testing import CliRunner

from benchmarks import crawler as benchmark
from console.main import app
from knowledge.errors import InputError


@pytest.fixture
def crawl(web, tmp_path):
    def crawl(*paths, pages=20):
        urls = [web.origin + path for path in paths]
        options = ["--pages", str(pages), "--out", str(tmp_path), "--delay", "0"]
        result = CliRunner().invoke(app, ["crawl", *urls, *options], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        crawl.said = result.output
        return [json.loads(line) for line in (tmp_path / "pages.jsonl").read_text().splitlines()]

    return crawl


def paths(web, pages):
    return [page["url"].removeprefix(web.origin) for page in pages]


def test_it_writes_pages_in_fetch_order_and_scores_the_subject_highest(web, crawl):
    web.two_subjects()
    pages = crawl("/0", "/2", pages=40)
    assert paths(web, pages) == web.paths
    assert len(set(web.paths)) == 40
    assert (pages[0]["title"], pages[0]["score"]) == ("/0", 1)
    assert pages[0]["text"].startswith("This is about the feathers")
    birds, trains = ([p["score"] for p in pages if int(p["url"][-1]) % 2 == odd] for odd in (0, 1))
    assert 1 >= max(birds) >= min(birds) > max(trains) >= 0
    assert len(birds) >= 24  # of 30


def test_a_chain_of_pages_is_followed_to_its_end(web, crawl):
    for number in range(45):
        web.page(f"/{number}", links=["/0", f"/{min(number + 1, 44)}"])
    assert paths(web, crawl("/0", pages=99)) == [f"/{number}" for number in range(45)]
    assert "No more links" in crawl.said


def test_one_example_is_enough(web, crawl):
    web.two_subjects()
    scores = {int(page["url"][-1]) % 2: page["score"] for page in crawl("/0", pages=12)}
    assert scores[0] > scores[1]


def test_the_limit_counts_start_pages_failures_and_earlier_runs(web, crawl):
    web.two_subjects()
    assert len(crawl("/0", "/missing", "/2", "/4", pages=3)) == 2
    assert len(crawl("/0", "/missing", "/2", "/4", pages=3)) == 2
    assert len(web.paths) == 3
    assert len(crawl("/0", "/missing", "/2", "/4", pages=9)) == 8
    assert len(web.paths) == len(set(web.paths)) == 9


def test_bad_pages_are_reported_and_stop_nothing(web, crawl):
    bad = ["/missing", "/broken", "/no", "/again", "http://10.0.0.1/", "http://gone.test/"]
    web.page("/", links=[*bad, "/empty", "/photo.JPG", "/good", "/good#part"])
    web.page("/good")
    web.redirect("/again", "/")
    web.names["gone.test"] = []
    web.routes["/robots.txt"] = (200, {}, "User-agent: *\nDisallow: /no")
    web.routes |= {"/broken": (500, {}, ""), "/empty": (200, {}, "")}
    assert sorted(paths(web, crawl("/"))) == ["/", "/empty", "/good"]
    assert crawl.said.count("Skipped") == len(bad)
    assert sorted(web.paths) == ["/", "/again", "/broken", "/empty", "/good", "/missing"]
    assert {address for address, _ in web.dialled} == {"127.0.0.1"}

    web.page("/broken")
    assert paths(web, crawl("/"))[3:] == ["/broken"]
    assert web.paths[6:] == ["/broken"]


def test_a_failing_site_does_not_use_up_the_limit(web, crawl):
    web.page("/", links=[f"http://down.test/{number}" for number in range(30)])
    web.routes |= {f"/{number}": (502, {}, "") for number in range(30)}
    crawl("/")
    assert len(web.paths) == 1 + 5


def test_it_resumes_after_a_kill(web, crawl, tmp_path):
    web.two_subjects()
    reached, killed, routes = threading.Event(), threading.Event(), dict(web.routes)

    def stall_at_the_tenth(handler):
        if len(web.paths) == 10:
            reached.set()
            killed.wait(60)
        return routes[handler.path]

    web.routes = dict.fromkeys(routes, stall_at_the_tenth)
    command = [Path(sys.executable).with_name("topictrack"), "crawl", f"{web.origin}/0"]
    with subprocess.Popen([*command, "--pages=20", "--delay=0", "--out", tmp_path]) as child:
        try:
            assert reached.wait(120)
            with pytest.raises(InputError, match="already running"):
                crawl("/0")
        finally:
            child.kill()
    killed.set()
    written = tmp_path / "pages.jsonl"
    assert len(written.read_text().splitlines()) == 9
    written.write_bytes(written.read_bytes()[:-20])
    assert paths(web, crawl("/0")) == web.paths[:9] + web.paths[10:]
    assert len({*web.paths[:9], *web.paths[10:]}) == len(web.paths) - 1 == 20


def test_it_keeps_off_other_work(web, crawl, tmp_path):
    web.two_subjects()
    (tmp_path / "pages.jsonl").write_text("mine")
    with pytest.raises(InputError, match="would be overwritten"):
        crawl("/0")
    (tmp_path / "pages.jsonl").unlink()
    with pytest.raises(InputError, match="no start page could be read"):
        crawl("/typo", pages=1)
    assert len(crawl("/0", pages=1)) == 1
    with pytest.raises(InputError, match="holds a crawl that started from"):
        crawl("/1")


def test_stored_pages_are_exported(web, crawl, tmp_path):
    web.routes["/"] = (200, {}, '<meta name=date content="2024-05-01"><p>\x1b[31m\x9b red')
    pages = crawl("/")
    result = CliRunner().invoke(app, ["export-pages", "--store", str(tmp_path)])
    assert [json.loads(result.stdout)] == pages
    assert pages[0]["created_at"] == "2024-05-01T00:00:00Z"
    assert result.stdout.strip().isprintable()
    result = CliRunner().invoke(app, ["export-pages", "--store", str(tmp_path), "--topic", "x"])
    assert "one that holds pages: crawl" in str(result.exception)


@pytest.mark.skipif(not benchmark.DATA.exists(), reason="../shared holds no pages")
def test_it_finds_more_of_real_subjects_than_breadth_first():
    site = benchmark.Site(benchmark.DATA)
    ours, theirs = (
        sum(benchmark.share_found(task, method(site, task)) for task in site.tasks()[3::13])
        for method in (
            lambda *given: benchmark.explored(benchmark.Explorer, *given),
            benchmark.breadth_first,
        )
    )
    assert ours > 1.3 * theirs
