"""Rules on a real store: scope, actions, reports and schedule."""

import random
import re
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import httpx
import orjson
import pytest
from pydantic import ValidationError
from sqlalchemy import select

from autonomic.chores.base import Workplace
from autonomic.chores.expiring import Expiring, next_run
from autonomic.chores.tidying import Retention
from autonomic.service.roster import Roster
from autonomic.service.schedule import Schedule
from knowledge.dates import parse_moment as at
from knowledge.errors import InputError
from knowledge.policies.expiry import Rule
from knowledge.policies.policy import Policy
from knowledge.records import Post
from knowledge.store import erasure, posts, schema, web_pages
from knowledge.store.database import Database
from knowledge.store.expiry_reports import findings_of, reports_of
from knowledge.store.ledger import Account
from knowledge.store.schema import purchases
from knowledge.times import DAY
from managed.archives.importing import import_file
from managed.expiry import stored
from managed.expiry.runs import run_rule
from managed.purge import sweep
from managed.sources.base import Capabilities, Lookup, Source
from tests.doubles import DOUBLES
from tests.service import scene

TOPICTRACK = Path(sys.executable).with_name("topictrack")
NOW = at("2018-07-01T12:00:00Z")
SITE = "https://example.org"
POSTS = {
    "1": "Shelter open until 2 June",
    "2": "The river flooded on 10 May",
    "3": "Thank you all",
    "4": "Benefit concert on 5 September",
}
PAGES = {  # title, text, created, edited
    "/news": ("News", "Open day on 2 June 2018", "2018-05-01", None),
    "/news/fair": ("Ярмарок 3 червня", "Ласкаво просимо", "2018-05-01", None),
    "/news/report": ("Report", "It was held on 2 June 2018", "2018-05-01", "2018-06-10"),
    "/newsletter": ("Letter", "Inscrições até 2 de junho de 2018", None, None),
    "/about": ("About", "We help", "2015-01-01", None),
}
EXPIRED = {"1", "/news", "/news/fair", "/newsletter"}
EVERYTHING = {*POSTS, *PAGES}


def bring(database, topic="flood", texts=POSTS):
    file = database.folder / "posts.jsonl"
    rows = ({"id": id_, "text": text, "created_at": "2018-05-16"} for id_, text in texts.items())
    file.write_bytes(b"\n".join(map(orjson.dumps, rows)))
    import_file(database, topic, file, NOW - DAY, print)


def crawl(database):
    with database.write() as connection:
        for path, (title, text, created, edited) in PAGES.items():
            dates = {"created_at": created and at(created), "edited_at": edited and at(edited)}
            visit = web_pages.Visit(SITE + path, NOW, True, SITE + path, [[SITE + "/", "home"]])
            page = {"title": title, "text": text, "score": 1, **dates}
            web_pages.add_visit(connection, "flood", visit, page)


@pytest.fixture
def database(tmp_path):
    database = Database(tmp_path, durable=False)
    bring(database)
    crawl(database)
    yield database
    database.close()


def held(database, topic="flood"):
    ids = select(schema.posts.c.id).where(
        schema.posts.c.number == schema.verdicts.c.post,
        schema.verdicts.c.topic == topic,
        schema.posts.c.text != "",
    )
    with database.read() as connection:
        paths = {page["url"].removeprefix(SITE) for page in web_pages.records(connection, topic)}
        return paths | set(connection.scalars(ids))


def run(database, now=NOW, **settings):
    return run_rule(database, "flood", Rule(**settings), now)


def found(database, report):
    with database.read() as connection:
        return {one.id.removeprefix(SITE) for one in findings_of(connection, report)}


def rows(database, table, topic):
    columns = [column for column in table.c if column.name != "topic"]
    with database.read() as connection:
        return connection.execute(select(*columns).where(table.c.topic == topic)).all()


def test_by_default_a_rule_reports_and_changes_nothing(database):
    report = run(database)
    assert str(report) == "notify all: 4 outdated, 3 actual, 2 with no date; 4 reported"
    assert found(database, report) == EXPIRED
    assert held(database) == EVERYTHING
    assert str(report) in [row.reason for row in rows(database, schema.journal, "flood")]


def test_an_item_is_reported_once_when_it_expires(database):
    run(database)
    assert run(database, NOW + DAY).found == 0
    assert found(database, run(database, at("2018-09-05T23:00:00Z"))) == set()
    assert found(database, run(database, at("2018-09-06"))) == {"4"}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"section": "posts"}, {"1"}),
        ({"section": "pages"}, EXPIRED - {"1"}),
        ({"page": "example.org/news/"}, {"/news"}),
        ({"page": SITE + "/news", "nested": True}, {"/news", "/news/fair"}),
        ({"page": SITE, "nested": True}, EXPIRED - {"1"}),
        ({"fields": ["Title"]}, {"/news/fair"}),
        ({"fields": ["text"]}, EXPIRED - {"/news/fair"}),
        ({"since": "2018-05-10"}, {"1"}),
        ({"fields": ["edited"], "before": "2018-05-02"}, {"/news", "/news/fair", "/about"}),
        (
            {"fields": ["created"], "before": "2018-05-02"},
            {"/news", "/news/fair", "/news/report", "/about"},
        ),
        ({"fields": ["title", "edited"], "older_than_days": 365}, {"/news/fair", "/about"}),
    ],
)
def test_a_rule_touches_only_its_scope_by_its_fields(database, settings, expected):
    assert found(database, run(database, action="delete", **settings)) == expected
    assert held(database) == EVERYTHING - expected


@pytest.mark.parametrize("action", ["copy", "move", "delete"])
def test_a_dry_run_lists_what_the_real_run_then_touches(database, action):
    for _ in range(2):
        dry = run(database, action=action, dry_run=True)
        assert found(database, dry) == EXPIRED and "would be" in str(dry)
    assert held(database) == EVERYTHING and held(database, "flood-archive") == set()
    assert found(database, run(database, action=action)) == EXPIRED


@pytest.mark.parametrize("action", ["copy", "move"])
def test_an_archive_keeps_the_whole_item(database, action):
    with database.write() as connection:
        label = {"topic": "flood", "post": 1, "relevant": True, "random": False, "at": NOW}
        connection.execute(schema.labels.insert(), label)
        counts = dict.fromkeys(("comments", "reposts", "likes"), 7)
        connection.execute(schema.readings.insert().values(topic="flood", post=1, at=NOW, **counts))
        watch = {"topic": "flood", "platform": "file", "kind": "post", "subject": "1", "post": 1}
        state = {"origin": "popular", "state": "watching", "note": "", "covered": []}
        connection.execute(schema.watches.insert().values(began_at=NOW, **watch, **state))
        whole = connection.execute(select(schema.posts)).all()
    tables = (schema.verdicts, schema.labels, schema.readings, schema.pages, schema.visits)
    before = [rows(database, table, "flood") for table in tables]
    run(database, action=action, archive="old")
    assert held(database, "old") == EXPIRED
    assert [watch.state for watch in rows(database, schema.watches, "old")] == ["ended"]
    assert len(rows(database, schema.watches, "flood")) == (action == "copy")
    assert held(database) == (EVERYTHING if action == "copy" else EVERYTHING - EXPIRED)
    for table, originals in zip(tables, before, strict=True):
        copies = rows(database, table, "old")
        assert copies and all(copy in originals for copy in copies)
    with database.read() as connection:
        assert connection.execute(select(schema.posts)).all() == whole


@pytest.mark.parametrize("action", ["move", "delete"])
def test_what_was_removed_does_not_come_back(database, action):
    bring(database, "other")  # so the post itself stays in the store
    run(database, action=action)
    bring(database)
    crawl(database)
    with database.write() as connection:
        catch = posts.Catch(1, Post("file", "1", NOW, "", POSTS["1"]), ["shelter"], False)
        posts.hold(connection, "flood", "x", NOW, [catch])
    assert held(database) == EVERYTHING - EXPIRED
    assert held(database, "other") == set(POSTS)


@pytest.mark.sqlite
def test_deleting_leaves_no_text_on_the_disk(database):
    (database.folder / "posts.jsonl").unlink()
    run(database, action="delete")
    disk = b"".join(file.read_bytes() for file in database.folder.iterdir())
    assert b"Thank you all" in disk
    assert b"Shelter open" not in disk and b"Open day" not in disk


def test_an_archived_post_ends_when_its_author_deletes_it(database):
    report = run(database, action="move")
    with database.write() as connection:
        erasure.erase(connection, "file", ["1"], NOW)
        assert [one.excerpt for one in findings_of(connection, report) if one.id == "1"] == [""]
    assert "1" not in held(database, "flood-archive")


def test_another_topic_is_never_used_as_an_archive(database):
    bring(database, "other", {"9": "unrelated"})
    with pytest.raises(InputError, match="already a topic"):
        run(database, action="move", archive="other")
    assert held(database) == EVERYTHING and held(database, "other") == {"9"}


def test_other_topics_no_longer_borrow_a_time_that_lost_posts(database):
    day = at("2018-05-16")
    bought = {"without": [], "languages": [], "reposts": True, "covered": [[0, NOW]]}
    with database.write() as connection:
        connection.execute(purchases.insert().values(topic="flood", source="x", key="a", **bought))
    run(database, action="delete")
    assert rows(database, purchases, "flood")[0].covered == [[0, day], [day + 1, NOW]]


def test_an_interrupted_run_says_so_and_the_next_does_the_rest(database, monkeypatch):
    monkeypatch.setattr(stored, "POSTS_AT_A_TIME", 1)
    rule, stops = Rule(action="move"), iter([False, False, True])
    first = run_rule(database, "flood", rule, NOW, lambda: next(stops))
    assert found(database, first) == {"1"} and "unfinished" in str(first)
    assert found(database, run_rule(database, "flood", rule, NOW)) == EXPIRED - {"1"}
    assert held(database, "flood-archive") == EXPIRED


@pytest.mark.parametrize(
    "settings",
    [
        {"before": "2018-01-01"},
        {"fields": ["edited"]},
        {"fields": ["edited"], "before": "2018-01-01", "older_than_days": 3},
        {"fields": []},
        {"nested": True},
        {"page": ""},
        {"page": SITE, "section": "posts"},
        {"action": "delete", "archive": "old"},
        {"action": "move", "archive": "../old"},
        {"start": "01/02/2018"},
    ],
)
def test_a_rule_that_could_be_misread_is_refused(settings):
    with pytest.raises(ValidationError):
        Rule(**settings)


def test_a_monthly_rule_keeps_its_day_and_hour():
    rule = Rule(start="2020-01-31T03:00:00Z", schedule="monthly")
    due = first = next_run(rule, None)
    days = []
    for _ in range(4):
        days.append(datetime.fromtimestamp(due, UTC).strftime("%m-%d %H"))
        due = next_run(rule, (first, due + 600))
    assert days == ["01-31 03", "02-29 03", "03-31 03", "04-30 03"]


def test_the_next_run_is_within_one_period_of_the_last():
    dice = random.Random(1)
    for schedule, days in {"daily": 1, "weekly": 7, "monthly": 31, "yearly": 366}.items():
        for _ in range(200):
            first = NOW + dice.uniform(0, 400 * DAY)
            last = first + dice.choice([0, dice.uniform(0, 4_000 * DAY)])
            assert 0 < next_run(Rule(schedule=schedule), (first, last)) - last <= days * DAY + 1


def test_the_chore_runs_each_rule_on_its_schedule_across_restarts(database):
    rules = [
        {"name": "tell", "schedule": "weekly"},
        {"name": "tidy", "action": "move", "schedule": "once", "start": NOW + DAY},
    ]
    policy, alerts = Policy(topic="flood", seeds=["#flood"], outdated=rules), []

    def step(now):
        place = Workplace(
            policy, database, {}, lambda: now, alert=lambda *told: alerts.append(told)
        )
        return Expiring(place).run(None)

    assert step(NOW) == DAY and held(database) == EVERYTHING
    assert step(NOW + 1) == DAY - 1
    assert step(NOW + DAY) == 6 * DAY and held(database) == EVERYTHING - EXPIRED
    assert step(NOW + 30 * DAY) == 5 * DAY
    with database.read() as connection:
        assert [one.label for one in reports_of(connection, "flood", 9)] == ["tell", "tidy", "tell"]
    (subject, news), over = alerts
    assert "4 reported" in news and over == (subject, None)


def test_the_retention_period_holds_in_the_archive_too(database):
    run(database, action="move")
    policy = Policy(topic="flood", seeds=["#flood"], retention_days=1)
    Retention(Workplace(policy, database, {}, lambda: NOW + DAY)).run(None)
    assert "1" not in held(database, "flood-archive")


class Network(Source):
    """One on which every post has been deleted."""

    name, platform, credential = "x", "file", "key"
    capabilities = Capabilities(lookup_size=100)

    def search(self, *_):
        raise AssertionError("a sweep never searches")

    def lookup(self, ids):
        return Lookup((), tuple(ids), 0)


@pytest.mark.parametrize("action", ["copy", "move"])
def test_a_sweep_checks_each_archived_post_once(database, action):
    run(database, action=action)
    swept = sweep(database, Network(), Account("flood", "x", "key"), 1, lambda: NOW)
    assert swept.checked == len(POSTS) and "1" not in held(database, "flood-archive")


def test_the_running_service_sends_the_notice(database, monkeypatch):
    with scene.Pager() as pager, DOUBLES["x"]([], time.time) as double:
        monkeypatch.setenv("TOPICTRACK_ALERT_URLS", pager.url)
        sources = {"x": double.settings(database.folder)}
        with closing(Roster(database, Schedule(), time.time)) as roster:
            roster.apply([scene.policy(sources=sources, outdated=True)])
            scene.eventually(lambda: "flood: new outdated items (notify all)" in pager.titles)
        pager.shutdown()
    assert "5 reported" in pager.alerts[0]["message"] and held(database) == EVERYTHING


def test_the_review_page_shows_a_report_as_text(database):
    bring(database, texts={"5": "<script>alert(1)</script> tomorrow"})
    run(database, action="move")
    command = [TOPICTRACK, "review", "--port", "0", "--store", database.folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            address = re.search(r"http://\S+", child.stdout.readline())[0]
            with httpx.Client(trust_env=False, timeout=60) as browser:
                page = browser.get(browser.get(address).url.join("/outdated?topic=flood")).text
        finally:
            child.terminate()
    assert "5 moved to flood-archive" in page and "Ярмарок 3 червня" in page
    assert "&lt;script&gt;alert(1)" in page and "<script>alert" not in page
