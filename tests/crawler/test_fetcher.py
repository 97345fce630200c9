"""Manners and limits, against a real server."""

import gzip
import time
from itertools import pairwise

import pytest

from managed.web.download import MOST_BYTES
from managed.web.errors import PageError
from managed.web.fetcher import Fetcher

SITE = "http://site.test"


def refusal(url, **settings):
    with pytest.raises(PageError) as raised:
        Fetcher(delay=0, **settings).fetch(url)
    return raised.value


def test_robots_txt_is_read_once_and_covers_redirects(web):
    rules = "\ufeffUser-agent: *\nDisallow: /\n\nUser-agent: topictrack\nDisallow: /*secret\n"
    web.routes["/robots.txt"] = (200, {"Content-Type": "text/plain"}, rules)
    web.page("/open")
    web.redirect("/door", "/a/secret")
    fetcher = Fetcher(delay=0)
    fetcher.fetch(f"{SITE}/open")
    for path in ("/secret", "/door"):
        with pytest.raises(PageError, match=r"robots\.txt forbids"):
            fetcher.fetch(SITE + path)
    assert [path for _, path, *_ in web.requests] == ["/robots.txt", "/open", "/door"]
    assert web.requests[0][3]["User-Agent"] == "topictrack"


@pytest.mark.parametrize("status", [429, 500, 503])
def test_nothing_is_fetched_while_robots_txt_fails(web, status):
    web.routes["/robots.txt"] = (status, {}, "")
    assert refusal(f"{SITE}/").temporary
    assert web.paths == []


@pytest.mark.parametrize(("delay", "robots"), [(0.1, ""), (0, "User-agent: *\nCrawl-delay: 0.1")])
def test_a_host_is_paced_by_the_longer_of_the_two_delays(web, delay, robots):
    web.routes["/robots.txt"] = (200, {}, robots)
    web.redirect("/old", "/new")
    web.page("/new")
    Fetcher(delay=delay).fetch(f"{SITE}/old")
    moments = [moment for _, _, moment, _ in web.requests]
    assert [later - earlier >= 0.1 for earlier, later in pairwise(moments)] == [True, True]


def test_a_host_that_asks_for_a_long_rest_gets_it(web):
    web.routes["/"] = (429, {"Retry-After": "3600"}, "")
    fetcher = Fetcher(delay=0)
    for cause in ("status 429", "asks for a wait"):
        with pytest.raises(PageError, match=cause):
            fetcher.fetch(f"{SITE}/")
    assert web.paths == ["/"]


@pytest.mark.parametrize(
    ("route", "cause"),
    [
        ((404, {}, "gone"), "status 404"),
        ((302, {"Location": "/"}, ""), "more than 5 times"),
        ((302, {"Location": "ftp://site.test/file"}, ""), "other than a web page"),
        ((302, {}, ""), "other than a web page"),
        ((200, {"Content-Type": "image/png"}, "x"), "image/png"),
        ((200, {}, b"%PDF-1.4"), "not a web page"),
        ((200, {}, b"x" * (MOST_BYTES + 1)), "over 5 MB"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(b" " * 4 * MOST_BYTES)), "over 5 MB"),
        ((200, {"Content-Encoding": "gzip"}, b"not zipped"), "decompressing"),
        ((200, {"Content-Encoding": "br"}, b"\x1b\x03"), "packed as br"),
        ((200, {"Content-Length": "999"}, "cut"), "complete message"),
        ((200, {}, "<div>" * 100_000), "nest over"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_reply_is_named(web, route, cause):
    web.routes["/"] = route
    assert cause in refusal(f"{SITE}/").cause


def test_a_reply_that_drips_is_cut_off(web):
    def drip(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nX: ")
        while True:
            handler.wfile.write(b"x")
            time.sleep(0.05)

    web.routes["/"] = drip
    assert "no complete reply in 0.5 seconds" in refusal(f"{SITE}/", timeout=0.5).cause


@pytest.mark.parametrize(
    ("headers", "body"),
    [
        ({"Content-Type": "text/html; charset=KOI8-R"}, "<p>Паводок".encode("koi8-r")),
        ({}, "<meta charset=windows-1251><p>Паводок".encode("cp1251")),
        ({"Content-Type": "text/html; charset=nonsense"}, "<p>Паводок".encode()),
        ({"Content-Encoding": "gzip"}, gzip.compress("<p>Паводок".encode(), mtime=0)),
        ({"Content-Type": "text/plain"}, "Паводок\n".encode()),
    ],
)
def test_text_is_decoded_as_declared(web, headers, body):
    web.routes["/"] = (200, headers, body)
    assert Fetcher(delay=0).fetch(f"{SITE}/").text == "Паводок"


@pytest.mark.parametrize("directives", ["noarchive, nofollow", "None"])
def test_a_header_can_forbid_following_links(web, directives):
    web.routes["/"] = (200, {"X-Robots-Tag": directives}, "<a href=/next>next</a>")
    assert Fetcher(delay=0).fetch(f"{SITE}/").links == ()
