"""The review page as a real process on loopback, over HTTP and in a real browser."""

import re
import shutil
from contextlib import contextmanager

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from console.review.guard import TOKEN_VARIABLE, Guard
from console.review.views import VIEWS
from knowledge.errors import InputError
from knowledge.store import orders

TOKEN = "a-token-for-these-tests"
# The browser reaches nothing but the page under test.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
LISTED = [view for view in VIEWS if view.is_listed]


@pytest.fixture
def serve(spawn, request):
    @contextmanager
    def serve(**variables):
        with spawn("review", "--port", "0", **variables) as child:
            link = re.search(r"http://127.0.0.1:\S+", child.stdout.readline())[0]
            address = link.rpartition("/")[0]
            with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
                yield address, client, link
            if "tab" in request.fixturenames:  # or it may ask a server that is gone for its icon
                tab = request.getfixturevalue("tab")
                tab.wait_for_load_state()
                tab.goto("about:blank")

    return serve


@pytest.fixture
def tab():
    """A browser's tab, in which nothing may go wrong, such as a breach of the security policy."""
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("no Chromium is on PATH")
    with sync_playwright() as playwright:
        tab, faults = playwright.chromium.launch(executable_path=path, args=FLAGS).new_page(), []
        tab.on("console", lambda said: said.type == "error" and faults.append(said.text))
        tab.on("pageerror", lambda error: faults.append(str(error)))
        expect.set_options(timeout=30_000)
        yield tab
    assert [fault for fault in faults if "401" not in fault] == []


def test_an_operator_reviews_steers_and_labels(serve, tab, database):
    with serve() as (address, _, link):
        asked = []
        tab.on("request", lambda request: asked.append(request.url))
        tab.set_viewport_size({"width": 375, "height": 700})
        tab.goto(link)
        expect(tab).to_have_url(f"{address}/")
        expect(tab.locator(".chart .gap")).to_have_count(1)
        expect(tab.locator("main")).to_contain_text("rival story")

        def go(title):
            tab.locator(".tabs").get_by_text(title, exact=True).click()
            expect(tab).to_have_title(re.compile(f"^{title} "))
            tab.wait_for_load_state()

        for view in LISTED:
            go(view.title)
            assert tab.evaluate("() => document.documentElement.scrollWidth") <= 375, view.name
            assert not tab.locator("main img, .graph b").count()

        go("Posts")
        expect(tab.locator("main")).to_contain_text("<img src=x onerror=")
        tab.get_by_label("Search the posts").fill("sao paulo")
        tab.keyboard.press("Enter")
        expect(tab.locator(".post .text")).to_have_text(["Sandbags wanted in São Paulo"])

        go("Graph")
        tab.locator(".graph").get_by_text("levee").click()
        expect(tab.locator("main")).to_contain_text("it adds about 40")

        go("Suggestions")
        expect(tab.locator(".post .text")).to_have_text("the levee is holding")
        tab.get_by_role("button", name="Accept").click()
        expect(tab.locator(".message")).to_contain_text("Accepted levee")

        go("Terms")
        for term, told in (("#flood", "is a seed"), ("golf", "Banned golf")):
            tab.get_by_label("What to ban").fill(term)
            tab.keyboard.press("Enter")
            expect(tab.locator(".message")).to_contain_text(told)

        go("Label")
        assert not re.search(r"score|0\.\d", tab.locator("main").inner_text())
        for key in "ybnsy":
            with tab.expect_navigation():
                tab.keyboard.press(key)
        expect(tab.locator("main")).to_contain_text("2 posts labelled, 1 on the topic")
    with database.read() as connection:
        assert sorted(orders.labels(connection, "flood").values()) == [(False, True), (True, True)]
    assert all(url.startswith(address) for url in asked)


def test_a_token_is_asked_for_once_and_the_report_stands_alone(serve, tab, run, tmp_path):
    with serve(**{TOKEN_VARIABLE: TOKEN}) as (address, client, link):
        assert TOKEN not in link
        assert client.get("/posts").status_code == 401
        assert client.get("/posts", headers={"Authorization": "Bearer no"}).status_code == 401
        assert client.get("/posts", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
        pause = client.post("/overview", data={"action": "pause"}, headers={"Origin": address})
        assert pause.status_code == 401
        tab.goto(address)
        for token, shown in (("wrong", "That is not the token"), (TOKEN, "Delivered")):
            tab.get_by_label("The page's token").fill(token)
            tab.keyboard.press("Enter")
            expect(tab.locator("main")).to_contain_text(shown)
    run("report", "--out", tmp_path / "report.html")
    tab.goto((tmp_path / "report.html").as_uri())
    expect(tab.locator("body")).to_have_css("max-width", "860px")
    expect(tab.locator(".chart")).to_have_count(4)


def test_by_default_only_the_printed_link_opens_the_page(serve, run):
    with serve() as (address, client, link), serve() as (other, _, other_link):
        for path in ("/", "/posts", "/?token=", f"/?token={TOKEN}", other_link.removeprefix(other)):
            reply = client.get(path)
            assert reply.status_code == 401 and "flood" not in reply.text
        pause = client.post("/overview", data={"action": "pause"}, headers={"Origin": address})
        assert pause.status_code == 401
        client.get(link)
        client.get(other_link)
        assert "the river is over the bridge" in client.get("/posts").text
        assert client.get(f"{other}/posts").status_code == 200
    assert "paused" not in run("log")


def test_other_sites_and_bad_input_are_refused(serve, run, tmp_path):
    (tmp_path / "mine.csv").write_text("text,created_at\na quake,2024-03-01\n")
    run("import", tmp_path / "mine.csv", "--topic", "mine & <yours>")
    with serve() as (address, client, link):
        client.get(link)
        for view in LISTED:
            reply = client.get(view.name, params={"topic": "mine & <yours>"})
            assert reply.status_code == 200 and "<yours>" not in reply.text
            assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
        assert client.get("/", headers={"Host": "rebound.example"}).status_code == 403
        for headers in ({}, {"Origin": "null"}, {"Origin": "http://other.example"}):
            reply = client.post("/overview?topic=flood", data={"action": "pause"}, headers=headers)
            assert reply.status_code == 403
        for bad in (
            "/?topic=no",
            "/posts?verdict=no",
            "/posts?q=%22",
            "/explain?post=99",
            "/explain",
        ):
            assert client.get(bad).status_code == 400, bad
        assert client.get(f"/journal?before={'9' * 30}").status_code == 400
        assert client.get("/docs").status_code == 404
        ours = {"headers": {"Origin": address}, "follow_redirects": True}
        assert client.post("/overview", content="a" * 20_000, **ours).status_code == 413
        for form in ({}, {"action": "on"}, {"action": "on", "subject": "99"}, {"action": "drop"}):
            assert "Not done" in client.post("/overview?topic=flood", data=form, **ours).text
    assert "paused" not in run("log")


def test_any_other_address_needs_a_good_token(monkeypatch):
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)
    assert len({Guard.for_address("::1", [], None).token for _ in range(2)}) == 2
    for host, names in (("0.0.0.0", []), ("", []), ("::", []), ("localhost", ["desk.example"])):
        with pytest.raises(InputError, match=TOKEN_VARIABLE):
            Guard.for_address(host, names, None)
    monkeypatch.setenv(TOKEN_VARIABLE, "too-guessable")
    with pytest.raises(InputError, match="could be guessed"):
        Guard.for_address("0.0.0.0", [], None)
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)
    guard = Guard.for_address("0.0.0.0", ["Desk.example"], None)
    hosts = [
        "desk.example:80",
        "192.0.2.1:80",
        "[::1]:80",
        "other.example",
        "localhost.example",
        "",
    ]
    assert [guard.refusal("GET", {"host": h}) is None for h in hosts] == [True] * 3 + [False] * 3
