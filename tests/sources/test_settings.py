"""Settings, secrets and the sharing of a rate limit."""

import pytest
from pydantic import ValidationError

from knowledge.errors import InputError, PermanentError, TemporaryError
from knowledge.policies.sources import MastodonSettings, Sources
from knowledge.secrets import read_secret, redact
from managed.sources.pacing import Pacer, Rate
from managed.sources.registry import open_source


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"x": {}}, "needs a spending cap"),
        ({"x": True}, "needs a spending cap"),
        ({"x": {"cap": {"per": "day"}}}, "either `reads` or `dollars`"),
        ({"x": {"cap": {"dollars": float("inf")}}}, "finite"),
        ({"vk": {"token": "hunter2"}}, "Extra inputs"),
        ({"vk": {"token_env": "hunter2"}}, "not the secret"),
        ({"mastodon": {"url": "https://me:hunter2@example.org"}}, "no account"),
        ({"jetstream": {"url": "https://example.org"}}, "wss://"),
    ],
)
def test_bad_settings_are_refused_without_being_repeated(given, complaint):
    with pytest.raises(ValidationError, match=complaint) as refusal:
        Sources(**given)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("typed", ["Example.org", " https://example.org/ ", "HTTPS://example.org"])
def test_addresses_as_people_type_them(typed):
    assert MastodonSettings(url=typed).url == "https://example.org"


def test_a_secret_comes_from_a_file_the_environment_or_systemd(tmp_path, monkeypatch):
    (tmp_path / "SOME_TOKEN").write_text("\ufefffrom/systemd\r\n")
    (tmp_path / "own").write_text("from-a-file")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    assert read_secret("It", "SOME_TOKEN") == "from/systemd"
    monkeypatch.setenv("SOME_TOKEN", "from-a-variable")
    assert read_secret("It", "SOME_TOKEN") == "from-a-variable"
    assert read_secret("It", "SOME_TOKEN", tmp_path / "own") == "from-a-file"
    assert redact("a from%2Fsystemd from-a-file") == "a [secret] [secret]"


def test_a_missing_secret_says_where_it_belongs(tmp_path, monkeypatch, clock):
    monkeypatch.delenv("VK_TOKEN", raising=False)
    with pytest.raises(InputError, match="set the environment variable VK_TOKEN"):
        open_source("vk", Sources(vk=True), tmp_path, clock)
    with pytest.raises(InputError, match="No such file"):
        open_source("vk", Sources(vk={"token_file": tmp_path / "absent"}), tmp_path, clock)


def test_a_token_cannot_add_headers(connect, reopen):
    _, double = connect("x")
    double.secret = "token\r\nX-Other: header"
    with pytest.raises(PermanentError, match="stray character"):
        reopen(double).verify()


def test_a_greedy_topic_cannot_take_the_turn_of_one_that_waits(clock):
    pacer = Pacer("test", clock, Rate(1, 100))

    def wait_of(caller):
        with pytest.raises(TemporaryError) as limited:
            pacer.take(caller)
        return limited.value.retry_after

    pacer.take("greedy")
    assert (wait_of("quiet"), wait_of("greedy")) == (100, 200)
    clock.sleep(100)
    assert wait_of("greedy") == 100
    pacer.take("quiet")
    clock.sleep(100)
    pacer.take("greedy")
