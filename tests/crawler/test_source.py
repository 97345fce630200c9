"""The web as a topic's source: the policy, the chore, the daemon and the review page."""

import random
import re
import subprocess
import sys
import threading
from pathlib import Path

import httpx
import pytest
from sqlalchemy import select

from autonomic.chores.base import Workplace
from autonomic.chores.crawling import Crawling
from knowledge.errors import InputError
from knowledge.policies.file import load_policy
from knowledge.policies.policy import Policy
from knowledge.records import Post, Verdict
from knowledge.store import posts, schema, web_pages
from knowledge.times import DAY, HOUR
from managed.clock import VirtualClock

NOW = 1.7e9
SITE = "http://site.test"
BIRDS = "feathers nest wings beak eggs migration plumage song flock chicks"


class Topic:
    def __init__(self, database, banned=(), **web):
        settings = {"topic": "birds", "seeds": ["#birds"], "banned": banned}
        policy = Policy.model_validate({**settings, "web": {"delay": 0, **web}})
        self.database, self.clock, self.alerts = database, VirtualClock(NOW), {}
        self.chore = Crawling(
            Workplace(policy, database, {}, self.clock, alert=self.alerts.__setitem__)
        )

    def run(self, after=0):
        self.clock.now += after
        self.chore.run(None)
        with self.database.read() as connection:
            return {page["url"]: page for page in web_pages.records(connection, "birds")}

    def post(self, text, relevant=True, quarantine=None, links=()):
        post = Post("bluesky", text, NOW, text, text, links=links)
        with self.database.write() as connection:
            number = posts.save(connection, [post]).numbers[post.id]
            posts.hold(
                connection, "birds", "bluesky", NOW, [posts.Catch(number, post, ["#birds"], True)]
            )
            posts.judge(
                connection, "birds", [Verdict(number, relevant * 1.0, relevant, quarantine)]
            )

    def chatter(self):
        dice = random.Random(0)
        for _ in range(15):
            self.post(f"#birds look at the {' '.join(dice.sample(BIRDS.split(), 4))}")


@pytest.mark.parametrize(
    ("section", "named", "follows_posts"),
    [
        ("web: true", (), True),
        ("web:\n  urls: Site.test/a", ("https://site.test/a",), False),
        ("web:\n  examples: [http://a.test]\n  from posts: yes", ("http://a.test/",), True),
    ],
)
def test_a_policy_switches_it_on(tmp_path, section, named, follows_posts):
    (path := tmp_path / "birds.yaml").write_text(f"seeds: birds\n{section}")
    web = load_policy(path).web
    assert (web.named, web.follows_posts) == (named, follows_posts)


def test_it_is_off_by_default_and_bad_settings_are_named(tmp_path):
    for section in ("", "web: false"):
        (path := tmp_path / "birds.yaml").write_text(f"seeds: birds\n{section}")
        assert not Crawling.is_wanted(load_policy(path))
    for urls in ("http://a.test/, http://b.test/", "a.test/x b.test/y", "file:///notes"):
        path.write_text(f"seeds: birds\nweb:\n  urls: {urls}")
        with pytest.raises(InputError, match=r"line 3, `web.urls`.*address"):
            load_policy(path)


def test_links_in_delivered_posts_are_followed_and_judged_by_the_topics_model(web, database):
    web.two_subjects()
    web.redirect("short.test/a", f"{SITE}/0")
    web.redirect("short.test/b", "http://www.spam.test/2")
    topic = Topic(database, banned=["url:spam.test"], pages_per_day=24 * 20)
    topic.post("#birds (see http://short.test/a).")
    assert topic.run() == {}  # too few posts to judge a page by
    topic.chatter()
    topic.post("#birds look", links=("http://10.0.0.1/0", "http://short.test/b"))
    topic.post("#birds http://cdn.spam.test/0 https://x.com/a/status/1 http://cut.test/sh…")
    topic.post("#birds https://vk.ru/wall-1_2 https://m.vk.com/wall-1_2")
    topic.post("the Eagles won http://rejected.test/0", relevant=False)
    topic.post("#birds win a phone http://bots.test/0", quarantine="a flood of copies")
    pages = topic.run(HOUR)
    assert {host for host, *_ in web.requests} == {"short.test", "site.test"}
    assert len(pages) == 19
    assert all((page["score"] > 0.5) == (int(url[-1]) % 2 == 0) for url, page in pages.items())
    with database.read() as connection:
        reason = connection.scalar(select(schema.journal.c.reason).filter_by(source="web"))
    assert reason.startswith("read 19 of 21 pages, judged by the topic's model")


def test_examples_judge_even_when_there_is_a_model(web, database):
    web.two_subjects()
    topic = Topic(database, examples=[f"{SITE}/1", f"{SITE}/3"], urls=[f"{SITE}/0"])
    topic.chatter()
    pages = topic.run()
    assert pages[f"{SITE}/0"]["score"] < 0.5 < pages[f"{SITE}/1"]["score"]


def test_the_daily_limit_holds_and_a_start_page_is_read_again_for_new_links(web, database):
    web.two_subjects()
    topic = Topic(database, urls=[f"{SITE}/0", f"{SITE}/2"], pages_per_day=5)
    assert [len(topic.run(HOUR)) for _ in range(5)] == [3, 4, 5, 5, 5]
    web.page("/0", "The front page has changed: feathers, eggs", ["/2"])
    with database.write() as connection:  # as a rule on outdated pages may
        connection.execute(schema.pages.delete().filter_by(url=f"{SITE}/2"))
    pages = topic.run(DAY)
    assert "has changed" in pages[f"{SITE}/0"]["text"]
    with database.read() as connection:
        assert len([*web_pages.records(connection, "birds")]) == 4
    assert len(topic.run(HOUR)) == 5
    assert (web.paths.count("/0"), web.paths.count("/2")) == (2, 1)


def test_a_start_page_that_fails_raises_an_alert_until_it_is_read(web, database):
    topic = Topic(database, urls=[f"{SITE}/late"])
    topic.run()
    assert "status 404" in topic.alerts["web start pages"]
    web.page("/late")
    assert len(topic.run(DAY)) == 1
    assert topic.alerts["web start pages"] is None


def test_a_stop_cuts_a_wait_short(web, database):
    policy = Topic(database, urls=["http://slow.test/"], delay=600).chore.place.policy
    place = Workplace(policy, database, {}, VirtualClock(NOW), lambda: bool(web.requests))
    Crawling(place).run(None)
    assert [path for _, path, *_ in web.requests] == ["/robots.txt"]


def test_a_paused_topic_fetches_nothing(web, database):
    with database.write() as connection:
        row = {"topic": "birds", "policy": {}, "paused": True, "created_at": NOW}
        connection.execute(schema.topics.insert(), row)
    Topic(database, urls=[f"{SITE}/0"]).run()
    assert web.requests == []


def test_the_daemon_crawls_and_the_review_page_shows_it_as_text(web, database, tmp_path):
    web.page("/", "&lt;b&gt;eggs", ["/last"], title="<img src=x>")
    finished = threading.Event()
    web.routes["/last"] = lambda handler: finished.set()
    (policy := tmp_path / "birds.yaml").write_text(
        f"seeds: birds\nweb:\n  urls: {web.origin}\n  delay: 0"
    )
    program, store = Path(sys.executable).with_name("topictrack"), ["--store", database.folder]
    with subprocess.Popen([program, "run", policy, *store]) as daemon:
        try:
            assert finished.wait(60)
        finally:
            daemon.terminate()
    assert daemon.returncode == 0

    command = [program, "review", "--port", "0", *store]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://127.0.0.1:(\d+)\S*", server.stdout.readline())
            web.destination = ("127.0.0.1", int(address[1]))
            with httpx.Client(trust_env=False, timeout=60) as browser:
                shown = browser.get(browser.get(address[0]).url.join("/web")).text
        finally:
            server.terminate()
    assert "&lt;img src=x&gt;" in shown
    assert "&lt;b&gt;eggs" in shown
    assert "status 404" in shown
