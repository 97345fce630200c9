"""A researcher follows an event on X, from `init` to a data set and a methods report.

The daemon is a real process. The event began two days ago, so the first run has it all to read.
"""

import csv
import json
import time
from contextlib import closing
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from console.main import app
from knowledge.store.database import Database
from knowledge.times import DAY, iso
from managed.sources import simulated
from tests.doubles import DOUBLES
from tests.service.scene import eventually, rows
from tests.service.test_daemon import Daemon

WRONG = "thing"


@pytest.fixture
def event():
    """Simulated posts up to a few minutes ago, and the ids of those on the topic."""
    world, cut = simulated.simulate(400, 2_000), simulated.ONSET + 2 * DAY
    shift = int(time.time() - 300 - cut)
    posts = [
        replace(post, created_at=post.created_at + shift)
        for post in world.posts
        if post.created_at < cut
    ]
    noise = [post for post in posts if post.id not in world.on_topic][-20:]
    posts += [replace(p, id=f"n{p.id}", text=f"{WRONG} {p.text}", repost_of=None) for p in noise]
    return posts, world.on_topic


def test_from_init_to_a_methods_report(event, tmp_path, monkeypatch):
    posts, on_topic = event
    file, store = tmp_path / "flood.yaml", tmp_path / "store"
    monkeypatch.setenv("TOPICTRACK_STORE", str(store))

    def run(*arguments, typed=None):
        result = CliRunner().invoke(app, [*map(str, arguments)], typed, catch_exceptions=False)
        assert result.exit_code in (0, 3), result.output
        return result.stdout

    def status():
        return json.loads(run("status", "--json"))["topics"][0]

    def rests_after(moment):
        with closing(Database(store)) as database:
            asked = "SELECT 1 FROM tracks WHERE cycled_at > :moment AND due_at > cycled_at + 30"
            eventually(lambda: rows(database, asked, moment=moment))

    with DOUBLES["x"](posts, time.time) as x:
        monkeypatch.setenv("X_BEARER_TOKEN", x.secret)
        run("init", file, "--seed", simulated.SEED)
        source = f'x: {{url: "{x.url}", cap: {{dollars: 300}}}}'
        rules = f"budget: {{dollars: 300}}\nend: {iso(time.time() + 21 * DAY)[:10]}\n"
        file.write_text(file.read_text().replace("jetstream: true", source) + rules)
        assert "The budget of $300.00 in all is enough" in run("check", file)

        with Daemon(file, store=store) as daemon:
            rests_after(0)
            assert status()["healthy"] and daemon.stop() == 0
        assert status()["health"] == "stopped"
        assert "paid for" in run("pin", WRONG)

        restarted = time.time()
        with Daemon(file, store=store) as daemon:
            eventually(lambda: "first to fetch" in run("explain", WRONG))
            rests_after(restarted)
            [pin] = json.loads(run("explain", WRONG, "--json"))["clauses"]
            assert pin["delivered"] < pin["fetched"] / 2, pin
            run("unpin", WRONG)
            run("ban", WRONG)
            eventually(lambda: WRONG not in status()["tracks"][0]["query"])
            assert "enough to the end at this pace" in run("status")
            assert daemon.stop() == 0

    assert "from 10 random labels" in run("label", "-n", 10, typed="y\n" * 10)
    run("export", "--out", tmp_path / "flood.csv")
    with (tmp_path / "flood.csv").open(encoding="utf-8") as lines:
        exported = list(csv.DictReader(lines))
    found = {row["id"] for row in exported}
    truth = {x.id_of(post) for post in posts if post.id in on_topic and not post.is_repost}
    assert len(found & truth) > 0.8 * max(len(found), len(truth))
    assert {row["weight"] for row in exported} - {""} == {"1.0"}  # today has none yet

    last = status()
    assert last["posts"]["delivered"] == len(exported)
    # The restart may fall on another UTC day, at a moment that the two sides see differently.
    assert last["spend"]["dollars"] == pytest.approx(x.meter.dollars, abs=0.051)
    run("report", "--out", tmp_path / "methods.html")
    report = (tmp_path / "methods.html").read_text()
    wanted = [f"holds {len(exported):,} posts", f"(${last['spend']['dollars']:.2f})"]
    wanted += [f"banned {WRONG}", "leave out reposts", "random sample of 10", "recent search"]
    assert [part for part in wanted if part not in report] == []
