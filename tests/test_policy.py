import random
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

from knowledge.errors import InputError
from knowledge.policies.file import load_policies, load_policy
from knowledge.policies.policy import Budget, Policy

ROOT = Path(__file__).parent.parent


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "flood.yaml").write_text(text, encoding="utf-8")
        return load_policy(tmp_path / "flood.yaml")

    return load


def test_values_mean_what_was_typed(load, tmp_path):
    policy = load(
        'Seeds: ["#YYCFlood", 007, null, Río  Bravo, "#yycflood"]\n'
        "languages: [no, EN-gb, deu]\n"
        "banned: on  # a comment\n"
        "#lean: recall\n"
        "pinned: flood “City Centre” -Football\n"
        "reposts: no\n"
        "lean: Precision\n"
        "budget:\n  reads: 5,000\n"
        "start: 1 March 2024\n"
        "end: 2024-03-01\n"
        "sources: [jetstream]\n"
        "purge: yes\n"
        "alerts: {urls_file: urls.txt}\n"
    )
    assert policy.topic == "flood"
    assert policy.seeds == ("#yycflood", "007", "null", "rio bravo")
    assert policy.languages == ("no", "en", "de")
    assert (policy.banned, policy.pinned) == (("on",), ('"city centre" flood -football',))
    assert (policy.reposts, policy.lean, policy.budget.reads) == (False, "precision", 5000)
    assert policy.start == datetime(2024, 3, 1, tzinfo=UTC)
    assert policy.end == datetime(2024, 3, 2, tzinfo=UTC)
    assert list(policy.sources.chosen) == ["jetstream"]
    assert (policy.purge.every_days, policy.alerts.urls_file) == (7, tmp_path / "urls.txt")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("seeds: #yyc", 'line 1, `seeds`.*"#yyc" in quotes'),
        ("seeds:\n  - flood\n  - #yyc\n", 'line 3, `seeds`.*"#yyc"'),
        ("seeds:\n  - flood #yyc\n", 'line 2, `seeds`.*"#yyc"'),
        ("seeds:\n  - flood\n  #yyc\n", 'line 3, `seeds`.*"#yyc"'),
        ("seeds: [flood, #yyc]\nlean: recall", 'line 1, `seeds`.*"#yyc"'),
        ("seeds: [flood, #yyc,\n  rain]", 'line 1, `seeds`.*"#yyc"'),
        ("seeds: a\nbanned: #спам", 'line 2, `banned`.*"#спам"'),
        ("topic: #yyc\nseeds: a", 'line 1, `topic`.*"#yyc"'),
        ("seeds: a\nlean: recall\nseeds: b", "line 3, `seeds`.*also on line 1"),
        ("seeds: a\nbudget:\n  raeds: 5", "line 3, `budget.raeds`.*did you mean `reads`"),
        ("seeds:\n\t- a", "line 2, `seeds`.*tabs"),
        ("seeds:\n  flood\n  rain", "line 2, `seeds`.*run together"),
        ("seeds: flood, rain", "several terms"),
        ('seeds: "#a #b"', "several terms"),
        ("seeds:\n  - @nasa", "line 2, `seeds`.*quotes"),
        ("seeds:\n  - from: nasa", "line 2, `seeds`.*quotes"),
        ("seeds:\n  - a\n  - '...'", "line 3, `seeds`.*nothing to search"),
        ("seeds: []", "`seeds`.*empty"),
        ("lean: recall", "`seeds`.*required"),
        ("", "line 1: a policy is"),
        ("seeds: &a [x, x]\nbanned: [*a, *a]", "line 1, `seeds`.*cannot start with &"),
        ("seeds: " + "[" * 5000, "deeper than 20"),
        ("# " + "x" * 250_000, "too long"),
        ("seeds: a\n---\nseeds: b", "line 2.*one topic"),
        ('seeds: "a\nlean: recall', "line 1, `seeds`.*quote"),
        ("seeds: a\nbudget: {reads: 5}", "line 2, `budget`.*add `end`"),
        ("seeds: a\nbudget: 500", "line 2, `budget`.*reads, dollars, per"),
        ("seeds: a\nbudget: {reads:5}", "`budget.reads`.*space after the colon"),
        ("seeds: a\nbudget: {reads: -5, per: day}", "`budget.reads`.*greater than 0"),
        ("seeds: a\nstart: 2024-03-02\nend: 2024-03-01", "line 3, `end`.*later than"),
        ("seeds: a\nend: 01/02/2024", "line 2, `end`.*ambiguous"),
        ("seeds: a\nlanguages: [English]", "line 2, `languages`.*code"),
        ("seeds: a\npinned: b OR c", "line 2, `pinned`.*not one clause"),
        ("seeds: a\npinned: -b", "line 2, `pinned`.*not negated"),
        ("seeds: a\nbanned: A", "line 2, `banned`.*also a seed"),
        ("seeds: a\nsources:\n  x:", "line 3, `sources.x`.*cap"),
        ("seeds: a\ntopic: ../b", "line 2, `topic`.*slash"),
    ],
    ids=lambda text: text[:30],
)
def test_an_error_names_file_line_key_and_fix(load, text, expected):
    with pytest.raises(InputError, match=f"flood.yaml.*{expected}"):
        load(text)


@pytest.mark.parametrize("alerts", ["tgram://hunter2", "{urls_env: 'tgram://hunter2'}"])
def test_a_misplaced_secret_is_not_repeated(load, alerts):
    with pytest.raises(InputError, match="alerts") as refusal:
        load(f"seeds: a\nalerts: {alerts}")
    assert "hunter2" not in str(refusal.value)


def test_a_damaged_policy_loads_or_is_refused_in_words(load):
    text = (ROOT / "config/crisis.yaml").read_text()
    dice = random.Random(1)
    refusals = []
    for _ in range(300):
        at = dice.randrange(len(text))
        try:
            load(text[:at] + dice.choice("#:-[]{}\"'\t\n&*!|>?~\0 ") + text[at + 1 :])
        except InputError as refusal:
            refusals.append(str(refusal))
    assert refusals
    assert all(re.search(r"flood.yaml, line \d+", refusal) for refusal in refusals)


def test_the_examples_load_and_survive_the_store():
    policies = load_policies([ROOT / "config", ROOT / "config/minimal.yaml"])
    assert {"minimal", "open-science", "river-flood"} <= {policy.topic for policy in policies}
    for policy in policies:
        assert Policy.model_validate(policy.model_dump(mode="json")) == policy


def test_two_files_cannot_share_a_topic(tmp_path):
    with pytest.raises(InputError, match="holds no policy"):
        load_policies([tmp_path])
    (tmp_path / "a.yaml").write_text("seeds: a")
    (tmp_path / "b.YML").write_text("seeds: b\ntopic: a")
    with pytest.raises(InputError, match=r"a\.yaml and .*b\.YML both define"):
        load_policies([tmp_path])


def test_code_needs_no_source_and_no_end():
    policy = Policy(topic="t", seeds=("#A",), budget=Budget(reads=10))
    assert (policy.seeds, policy.sources.chosen) == (("#a",), {})


def test_dollars_may_have_their_sign(load):
    assert load("seeds: a\nbudget: {dollars: $300, per: month}").budget.dollars == 300
