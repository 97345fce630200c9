import json
import subprocess
import sys
import time
from contextlib import nullcontext
from functools import partial
from importlib.metadata import version

import pytest
import structlog
from typer.testing import CliRunner

from console import logs
from console.main import app
from knowledge.errors import InputError
from knowledge.policies.policy import Policy
from knowledge.store import erasure, schema, stories, tracks
from knowledge.times import HOUR


def test_status_gives_every_figure(tracker, run, database):
    with tracker():
        [topic] = json.loads(run("status", "--json"))["topics"]
        text = run("status")
    kinds = {"seed": 2, "expansion": 3, "imported": 0, "rejected": 2, "quarantined": 1, "erased": 0}
    assert topic["posts"] == {"delivered": 5, **kinds}
    [budget] = topic["spend"]["allowances"]
    assert (budget["spent"], budget["days_left"]) == (200, pytest.approx(8, abs=0.02))
    assert topic["tracks"][0]["quality"]["recall"] == {"estimate": 0.6, "low": 0.4, "high": 0.75}
    assert topic["gaps"][0]["start"].endswith("Z")
    for part in ("flood: ok", "8 days left", "0.90 (0.80–0.95)", "2.0 hours", "thin evidence"):
        assert part in text


@pytest.mark.parametrize(
    ("stored", "late", "failures", "is_running", "health", "code"),
    [
        ("idle", 0, 0, True, "idle", 0),
        ("paused", 0, 0, True, "paused", 0),
        ("ended", HOUR, 0, False, "ended", 0),
        ("retrying", 0, 1, True, "retrying", 0),
        ("retrying", 0, 3, True, "retrying", 3),
        ("ok", 0, 0, False, "stopped", 3),
        ("ok", HOUR, 0, True, "stalled", 3),
        ("degraded", 0, 0, True, "degraded", 3),
        ("parked", 0, 0, True, "parked", 3),
        ("out of budget", 0, 0, True, "out of budget", 3),
    ],
)
def test_status_exits_by_health(
    tracker, run, database, stored, late, failures, is_running, health, code
):
    at, memory = time.time() - late, tracks.Memory(0, failures=failures).to_json()
    with database.write() as connection:
        row = {"health": stored, "due_at": at, "cycled_at": at, "memory": memory}
        tracks.update(connection, "flood", "bluesky", **row)
    with tracker() if is_running else nullcontext():
        assert json.loads(run("status", "--json", code=code))["topics"][0]["health"] == health


@pytest.mark.parametrize(("command", "allowed"), [("--help", set()), ("status", {"sqlalchemy"})])
def test_quick_commands_load_no_heavy_library(database, command, allowed):
    program = "from console.main import main; main()"
    arguments = [command, "--store", str(database.folder)] if command == "status" else [command]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", program, *arguments],
        capture_output=True,
        text=True,
    )
    loaded = {line.rpartition("|")[2].strip().split(".")[0] for line in done.stderr.splitlines()}
    heavy = {"sqlalchemy", "alembic", "yaml", "structlog", "numpy", "scipy", "networkx"}
    assert (
        "knowledge.policies.policy" not in done.stderr
    )  # Typer loads pydantic, but builds no model
    assert "flood" in done.stdout or "Usage" in done.stdout
    assert loaded & {*heavy, "sklearn", "fastapi", "jinja2", "httpx"} == allowed


def test_log_is_filtered(run):
    def subjects(*options):
        return [json.loads(line)["subject"] for line in run("log", "--json", *options).splitlines()]

    assert subjects() == ["#flood", "sandbags", "ferry", "levee", "#golf"]
    assert subjects("--all", "-n", 3) == ["levee", "levee", "#golf"]
    assert subjects("--event", "Adopted", "--grep", "LOOK") == ["sandbags"]
    assert subjects("--since", time.time() - 30 * HOUR) == ["levee", "#golf"]
    assert subjects("--grep", "%") == subjects("--source", "x") == []
    with pytest.raises(InputError, match="the store holds flood"):
        run("log", "--topic", "flod")


def test_log_follows_the_journal(run, spawn):
    with spawn("log", "--follow", "-n", "1") as child:
        assert "rival story #golf" in child.stdout.readline()
        run("pin", "bridge")
        assert "pinned bridge" in child.stdout.readline()


@pytest.mark.parametrize(
    ("subject", "parts"),
    [
        ("#Flood", ["is in the query", "It is a seed", "over the bridge"]),
        ("sandbags", ["its posts look right", "3 posts, 2 of them delivered", "rejected 0.48"]),
        ("ferry", ["is not in the query", "its voices say", "a ferry timetable"]),
        ("levee", ["waited for the operator", "it adds about 40"]),
        ("#giveaway", ["It is banned"]),
        ("bridge", ["never proposed", "over the bridge"]),
        ("this", ["never proposed"]),
        ('"101"', ["101 is not in the query"]),
        ("103", ["It is delivered", "80%", "by sandbags", "would not have", "for 2.5 posts"]),
        ("https://x.com/alice/status/107?s=20", ["It is rejected", "5%"]),
        ("108", ["quarantined: many accounts"]),
    ],
)
def test_explain_says_why(run, subject, parts):
    text = run("explain", subject)
    assert [part for part in parts if part not in text] == []
    assert json.loads(run("explain", subject, "--json"))["reasons"][0] in text


def test_explain_refuses_posts_that_are_not_held(run, database):
    with database.write() as connection:
        erasure.erase(connection, "bluesky", ["101"], time.time())
    with pytest.raises(InputError, match="erased"):
        run("explain", "101")
    with pytest.raises(InputError, match="does not hold"):
        run("explain", "1440716895355764743")


def test_text_stays_text_in_a_terminal(run):
    text, as_json = run("explain", "102"), run("explain", "102", "--json")
    assert "[bold]red[/bold]" in text and "evil line" in text
    assert not {"\x1b", "\x9b", "\u202e", "\r"} & {*text, *as_json}
    assert "\x1b[31m\x9b \u202e" in json.loads(as_json)["post"]["text"]


def test_an_imported_topic_is_shown_and_not_steered(run, database, tmp_path):
    file = tmp_path / "mine.csv"
    file.write_text("id,text,created_at\n1,a quake,2024-03-01\n")
    run("import", file, "--topic", "mine")
    assert run("status", "--topic", "mine") == "mine: imported\n  delivered     1 (1 imported)\n"
    assert "such posts are not judged" in run("explain", "1", "--topic", "mine")
    run("report", "--topic", "mine", "--out", tmp_path / "mine.html")
    assert "The data set holds 1 post," in (tmp_path / "mine.html").read_text()
    with pytest.raises(InputError, match="never tracked"):
        run("pin", "quake", "--topic", "mine")
    with pytest.raises(InputError, match="give --topic"):
        run("pause")
    with database.read() as connection:
        assert not connection.execute(schema.orders.select()).all()


def test_the_report_holds_the_method_and_no_people(run, tmp_path):
    out = tmp_path / "report.html"
    run("ban", "@carol")
    run("report", "--out", out)
    page = out.read_text()
    wanted = ["seed #flood", "Version 3", "its posts look right", "an outage", "200 reads ($1.00)"]
    wanted += [
        "0.90 (0.80–0.95)",
        "includes 1 repost,",
        "On 1 day",
        "by topictrack 0.",
        "banned @user_",
    ]
    assert [part for part in wanted if part not in page] == []
    unwanted = ["Alice", "Smith", "@bob", "carol", "river", "<script", "href=", "src=", "url("]
    assert [part for part in unwanted if part in page] == []
    run("report", "--out", out, "--real-names")
    assert "from:Alice Smith" in out.read_text()
    with pytest.raises(InputError, match=r"\.html"):
        run("report", "--out", tmp_path / "store" / "topictrack.db")


def test_labels_that_no_cycle_will_see_still_measure_precision(run, database, tmp_path):
    """Four of five: the exact 90% interval is from 0.343 to 0.990."""
    figure = "0.80 (0.34–0.99)"
    assert figure in run("label", typed="y\ny\nn\ny\ny\n")
    assert figure in run("status", code=3)
    run("report", "--out", tmp_path / "report.html")
    assert f"precision was {figure}" in (tmp_path / "report.html").read_text()
    with database.write() as connection:
        tracks.update(connection, "flood", "bluesky", cycled_at=time.time())
    assert figure not in run("status", code=3)


def test_an_imported_topic_shows_the_keywords_that_were_found_for_it(run, database, tmp_path):
    (tmp_path / "mine.csv").write_text("text,created_at\na quake,2024-03-01\n")
    run("import", tmp_path / "mine.csv", "--topic", "mine")
    with database.write() as connection:
        stories.set_keywords(connection, "mine", [("aftershock", 0.25)])
    shown = run("stories", "--topic", "mine")
    assert "25.0%  aftershock" in shown and "pin" not in shown


def test_a_word_is_neither_pinned_nor_offered_where_only_hashtags_are_found(run, database):
    policy = Policy(topic="tags", seeds=["#flood"], sources={"mastodon": {"url": "127.0.0.1:9"}})
    with database.write() as connection:
        tracks.begin(connection, policy, "mastodon", "mastodon", "server", time.time())
        stories.set_keywords(connection, "tags", [("levee", 0.3), ("#levee", 0.2)])
    found = json.loads(run("stories", "--topic", "tags", "--json"))["keywords"]
    assert [keyword["standing"] for keyword in found] == ["out of reach", "not tried"]
    with pytest.raises(InputError, match="mastodon cannot search for levee"):
        run("pin", "levee", "--topic", "tags")
    assert "paid" not in run("pin", "#levee", "--topic", "tags")
    with database.write() as connection:
        tracks.begin(connection, policy, "jetstream", "bluesky", "", time.time())
    assert "in the query on jetstream until" in run("pin", "levee", "--topic", "tags")


def test_help_sorts_the_commands_and_the_version_is_told():
    assert "Steer" in CliRunner().invoke(app, ["--help"]).output
    assert CliRunner().invoke(app, ["--version"]).output == f"topictrack {version('topictrack')}\n"


def test_the_log_stays_json_where_a_figure_is_infinite(capsys, request):
    request.addfinalizer(partial(structlog.configure, **structlog.get_config()))
    logs.configure()
    structlog.get_logger().info("monitor", reads_left=float("inf"))
    assert json.loads(capsys.readouterr().err)["reads_left"] is None
