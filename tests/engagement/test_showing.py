"""The series on the page, in the terminal, and as data."""

import csv
import json
from io import BytesIO

import pytest
from typer.testing import CliRunner

from console.exports.series import write_csv
from console.main import app
from console.review.server import Page
from knowledge.errors import InputError
from knowledge.times import HOUR
from tests.engagement.rig import post
from tests.sources.stage import NOW


@pytest.fixture
def topic(rig):
    world = [post(1, words="#flood <script>alert(1)</script>"), post(2, NOW + 99, "bob.test")]
    topic = rig("bluesky", world)
    topic.fading({1: 1_000, 2: 50})
    topic.ask({"posts": [topic.double.id_of(world[0])], "accounts": ["bob.test"]}).run(9 * HOUR)
    return topic


def command(topic, *arguments):
    given = ["engagement", *map(str, arguments), "--store", str(topic.database.folder)]
    return CliRunner().invoke(app, given, catch_exceptions=False).stdout


def test_the_series_can_be_listed_and_taken_away(topic, tmp_path):
    assert "100 comments, 300 reposts, 600 likes" in command(topic)
    listed = json.loads(command(topic, "--json"))
    assert sorted(one["kind"] for one in listed) == ["account", "post", "post"]
    command(topic, "--out", tmp_path / "a.CSV")
    command(topic, "--out", tmp_path / "a.jsonl", "--pseudonyms")
    rows = list(csv.DictReader((tmp_path / "a.CSV").read_text().splitlines()))
    lines = (tmp_path / "a.jsonl").read_text()
    likes = topic.column("SELECT likes FROM readings ORDER BY post, at")
    assert [int(row["likes"]) for row in rows] == likes
    assert [json.loads(line)["likes"] for line in lines.splitlines()] == likes
    assert "alice" in rows[0]["id"] and "alice" not in lines
    with pytest.raises(InputError, match="CSV or JSONL"):
        command(topic, "--out", tmp_path / "a.db")


def test_an_id_is_never_a_formula():
    file = BytesIO()
    write_csv(["id"], [{"id": "=1+1"}, {"id": "-15_7"}], file)
    assert file.getvalue().split() == [b"id", b"'=1+1", b"-15_7"]


def test_the_page_draws_each_poll(topic):
    page = Page(topic.database)
    for number in topic.column("SELECT DISTINCT post FROM readings"):
        html = page.show("engagement", {"post": str(number)}).body.decode()
        polls = topic.rows(f"SELECT at FROM readings WHERE post = {number}")
        assert html.count("<circle") == 3 * len(polls)
    html = page.show("engagement", {}).body.decode()
    assert "&lt;script&gt;alert" in html and "bob.test" in html
    assert page.show("engagement", {"post": "99"}).status_code == 400
