"""`replay` and `demo`, as real processes."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from knowledge.times import iso
from managed.sources.simulated import SEED, START

COMMAND = Path(sys.executable).with_name("topictrack")


@pytest.fixture
def stream(tmp_path, simulation):
    rows = (
        {"id": p.id, "created_at": iso(p.created_at), "author_id": p.author_id, "text": p.text}
        for p in simulation.posts
    )
    path = tmp_path / "stream.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def topictrack(folder, *arguments):
    done = subprocess.run(
        [COMMAND, *map(str, arguments)], cwd=folder, capture_output=True, text=True
    )
    assert "Traceback" not in done.stderr
    return done


def lines(text):
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def test_replay_writes_its_files_logs_each_phase_and_resumes_after_a_kill(tmp_path, stream):
    with stream.open("a") as file:
        file.write("{broken\n")
    arguments = [
        "replay",
        stream,
        "--seed",
        SEED,
        "--budget",
        2000,
        "--start",
        iso(START),
        "--out",
        "out",
    ]
    with subprocess.Popen(
        [COMMAND, *map(str, arguments)], cwd=tmp_path, stderr=subprocess.PIPE, text=True
    ) as first:
        next(line for line in first.stderr if '"adopted"' in line and '"marlowick"' in line)
        first.kill()

    done = topictrack(tmp_path, *arguments)
    assert done.returncode == 0
    assert f"line {len(stream.read_text().splitlines())} skipped" in done.stderr
    events = lines(done.stderr)
    assert {"monitor", "analyze", "plan", "execute", "quality"} <= {e["event"] for e in events}
    assert not any(e["event"] == "adopted" and e["subject"] == SEED for e in events)
    posts = lines((tmp_path / "out/posts.jsonl").read_text())
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert 600 < len({post["id"] for post in posts}) == len(posts) <= summary["reads"] <= 2000
    assert {type(post["relevant"]) for post in posts} == {bool}
    assert summary["malformed_lines"] == 1
    assert summary["recall"]["low"] <= summary["recall"]["estimate"] <= summary["recall"]["high"]

    other = topictrack(tmp_path, "replay", stream, "--seed", "#other", "--out", "out")
    assert "differs in its seeds" in other.stderr
    later = topictrack(tmp_path, *arguments, "--start", iso(START + 60))
    assert "differs in its start" in later.stderr


def test_a_seed_that_matches_nothing_is_said_plainly(tmp_path, stream):
    done = topictrack(tmp_path, "replay", stream, "--seed", "#nothing")
    assert "No post within reach matches #nothing" in done.stdout
    assert (tmp_path / "topictrack-replay/posts.jsonl").read_text() == ""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--seed", SEED], "holds no posts"),
        (["--seed", SEED, "--budget", 3], "too small to start"),
        (["--seed", "!!"], "nothing to search for"),
        ([], "give a --seed"),
    ],
)
def test_bad_input_gets_a_plain_message(tmp_path, options, message):
    (tmp_path / "empty.jsonl").touch()
    done = topictrack(tmp_path, "replay", "empty.jsonl", *options)
    assert done.returncode == 1
    assert message in done.stderr


def test_the_demo_says_it_is_simulated_and_beats_the_seed(tmp_path):
    output = topictrack(tmp_path, "demo").stdout
    assert "simulated" in output
    alone, ours = (float(recall) for recall in re.findall(r"(\d\.\d\d)\W*\n", output)[-2:])
    assert ours > 3 * alone
    assert not list(tmp_path.iterdir())
