"""`init`, `check` and the systemd unit."""

import json
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from typer.testing import CliRunner

from console.main import app
from knowledge.errors import InputError
from knowledge.policies.file import load_policy
from knowledge.store import ledger, tracks
from knowledge.times import DAY, HOUR, iso
from tests.doubles import DOUBLES
from tests.service.scene import policy as policy_of
from tests.service.scene import steady
from tests.service.test_daemon import COMMAND

SHIPPED_UNIT = Path(__file__).parents[2] / "config" / "topictrack.service"


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("seeds", [[], ["#Überschwemmung", "no", 'city "centre"', "007", "🌊"]])
def test_init_writes_a_policy_that_loads_also_with_its_examples_switched_on(seeds, tmp_path):
    file = tmp_path / "new" / "my topic.yaml"
    command("init", file, *(f"--seed={seed}" for seed in seeds))
    policy = load_policy(file)
    assert (policy.topic, len(policy.seeds)) == ("my topic", len(seeds) or 1)
    file.write_text(re.sub(r"# (?=[a-z_]+: )", "", file.read_text()))
    assert len(load_policy(file).sources.chosen) == 5
    with pytest.raises(InputError, match="exists already"):
        command("init", file)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd-analyze is absent")
def test_the_shipped_and_the_written_unit_are_valid_and_confined(tmp_path):
    subprocess.run([COMMAND, "init", "--unit"], cwd=tmp_path, check=True, capture_output=True)
    written = tmp_path / SHIPPED_UNIT.name
    assert f'ExecStart="{Path(COMMAND).resolve()}" run' in written.read_text()
    for unit in (SHIPPED_UNIT, written):
        for asked in (
            ["verify", "--recursive-errors=no"],
            ["security", "--offline=true", "--threshold=20"],
        ):
            subprocess.run(["systemd-analyze", *asked, unit], check=True, capture_output=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give a policy file"),
        (["--seed", "#a"], "--mastodon"),
        (["a.yaml", "--seed", "#a"], "either"),
    ],
)
def test_run_says_what_is_missing(arguments, message):
    with pytest.raises(InputError, match=message):
        command("run", *arguments)


def test_a_word_is_no_seed_for_hashtag_timelines(tmp_path):
    with pytest.raises(InputError, match="only hashtags"):
        command("init", tmp_path / "a.yaml", "--seed", "flood", "--mastodon", "127.0.0.1:9")


@pytest.fixture
def check(stack, tmp_path, database):
    """On a network with 720 posts a day."""

    def checked(kind, *options, rules=None, before=lambda _: None, posts=None, **changes):
        posts = posts or steady(time.time() - (8 if kind == "x" else 1) * DAY, time.time(), 120)
        double = stack.enter_context(DOUBLES[kind](posts, time.time))
        sources = {double.name: double.settings(tmp_path, **changes)}
        file = tmp_path / "flood.yaml"
        file.write_text(json.dumps({"seeds": ["#flood"], "sources": sources, **(rules or {})}))
        before(double)
        return command("check", file, "--store", database.folder, *options), double

    return checked


@pytest.mark.parametrize("kind", DOUBLES)
def test_check_previews_the_volume_on_every_network(kind, check):
    result, _ = check(kind)
    assert result.exit_code == 0
    assert int(re.search(r"about (\d+) posts a day", result.output)[1]) == pytest.approx(
        720, rel=0.05
    )


def test_check_names_its_own_cost_first_and_the_day_the_budget_runs_out(check, database):
    rules = {"budget": {"dollars": 72}, "end": iso(time.time() + 60 * DAY)}
    result, double = check("x", rules=rules)
    assert "at most 1 read." in result.output
    assert result.output.index("will cost $0.005") < result.output.index("$3.60 a day")
    days = (iso(time.time() + days * DAY)[:10] for days in (12.9, 13.1))  # 20, less the first week
    assert any(f"would run out on {day}" in result.output for day in days)
    with database.read() as connection:
        assert ledger.spent_by_credential(connection, "x").dollars == double.meter.dollars == 0.005


def test_check_keeps_to_the_cap(check):
    cap = {"dollars": 0.007, "per": "total"}
    assert check("x", cap=cap)[0].exit_code == 0
    result, double = check("x", cap=cap)
    assert (result.exit_code, double.meter.dollars) == (1, 0)
    assert "might exceed" in result.output
    assert check("x", "--no-preview", cap=cap)[0].exit_code == 0


def test_check_prices_an_event_that_has_just_begun_at_its_present_rate(check):
    """A post a minute for five hours is $7.20 a day, where the week's mean is $0.21."""
    posts = steady(time.time() - 5 * HOUR, time.time(), 60)
    rules = {"budget": {"dollars": 50}, "end": iso(time.time() + 21 * DAY)}
    output = check("x", posts=posts, rules=rules)[0].output
    assert float(re.search(r"\$([\d.]+) a day", output)[1]) == pytest.approx(7.2, rel=0.02)
    assert "The budget of $50.00 in all would run out" in output


@pytest.mark.parametrize("cap", [{"dollars": 0.004}, {"dollars": 0.004, "per": "day"}])
def test_the_cap_of_another_topic_holds_until_that_topic_ends(cap, check, database):
    with database.write() as connection:
        for name, its_cap in (("other", cap), ("flood", {"dollars": 1_000})):
            policy = policy_of(name, sources={"x": {"url": "http://127.0.0.1:9", "cap": its_cap}})
            tracks.begin(connection, policy, "x", "x", "x", time.time())
    result, double = check("x")
    assert (result.exit_code, double.meter.dollars) == (1, 0)
    assert "as the topic other has it" in result.output
    status = command("status", "--topic", "flood", "--store", database.folder).output
    assert "cap on x      $0.00 of $0.00" in status
    with database.write() as connection:
        tracks.update(connection, "other", "x", health="ended")
    assert check("x")[0].exit_code == 0


def test_check_fails_on_a_refused_token(check):
    result, double = check("x", before=lambda double: setattr(double, "revoked", True))
    assert result.exit_code == 1
    assert "token was refused" in result.output
    assert double.secret not in result.output


def test_a_bad_address_for_alerts_is_refused_without_being_shown(check, monkeypatch):
    for typed in ("nowhere://user:hunter2@host", "hunter2"):
        monkeypatch.setenv("TOPICTRACK_ALERT_URLS", typed)
        with pytest.raises(InputError, match="Address 1") as refusal:
            check("x")
        assert "hunter2" not in str(refusal.value)


def test_purge_keeps_to_the_cap_of_another_topic(stack, tmp_path, database):
    posts = steady(time.time() - DAY, time.time(), HOUR)
    double = stack.enter_context(DOUBLES["x"](posts, time.time))
    x = double.settings(tmp_path)
    other = policy_of("other", sources={"x": x | {"cap": {"dollars": 0.5}}})
    with database.write() as connection:
        tracks.begin(connection, other, "x", "x", "x", time.time())
    held = [{"id": double.id_of(one), "text": "a", "created_at": iso(0)} for one in posts]
    notes = {"edit_history_tweet_ids": [], "author_id": "1"}
    (tmp_path / "posts.json").write_text(json.dumps({"data": [one | notes for one in held]}))
    command("import", tmp_path / "posts.json", "--topic", "flood", "--store", database.folder)
    file = tmp_path / "flood.yaml"
    file.write_text(json.dumps({"seeds": ["#flood"], "sources": {"x": x}}))
    command("purge", file, "--store", database.folder)
    assert double.meter.dollars == pytest.approx(0.05)  # a sweep's tenth of the cap
