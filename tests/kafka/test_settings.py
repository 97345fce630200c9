"""Settings, secrets, and what is said when a connection cannot be made."""

import shutil
import subprocess
import sys

import pytest
from pydantic import ValidationError

from knowledge.errors import InputError, PermanentError, SourceError
from knowledge.policies.file import load_policy
from knowledge.policies.kafka import KafkaSink
from managed.kafka.sink import Sink
from tests.doubles.kafka import Cluster, behind_tls


@pytest.mark.parametrize(
    "typed", ["a.test:9093, B.test", "a.test:9093,b.test:9092", "[a.test:9093, ' b.test']"]
)
def test_brokers_may_be_typed_in_several_ways(typed, tmp_path):
    file = tmp_path / "flood.yaml"
    file.write_text(f"seeds: [flood]\nkafka:\n  brokers: {typed}\n  mechanism: SCRAM-SHA-512\n")
    sink = load_policy(file).kafka
    assert (sink.brokers, sink.mechanism) == (("a.test:9093", "b.test:9092"), "scram-sha-512")


@pytest.mark.parametrize(
    ("brokers", "encrypted"),
    [
        ("localhost, 127.0.0.1:1, [::1]:9092", False),
        ("localhost, kafka.test", True),
        ("127.0.0.1.kafka.test", True),
    ],
)
def test_what_leaves_the_machine_is_encrypted_by_default(brokers, encrypted):
    assert KafkaSink(brokers=brokers).is_encrypted == encrypted
    assert not KafkaSink(brokers=brokers, tls=False).is_encrypted


@pytest.mark.parametrize(
    "wrong",
    [
        {"brokers": "user:hunter2@kafka.test"},
        {"brokers": "kafka.test:99999"},
        {"brokers": ""},
        {"password": "hunter2"},
        {"password_env": "hunter2"},
        {"password_file": "hunter2"},
        {"key_file": "hunter2"},
        {"ca_file": "ca.pem", "tls": False},
        {"posts_topic": "two words"},
        {"posts_topic": "topictrack.queries"},
    ],
)
def test_wrong_settings_are_refused_and_not_repeated(wrong):
    with pytest.raises(ValidationError) as refusal:
        KafkaSink(**{"brokers": "kafka.test", **wrong})
    assert "hunter2" not in str(refusal.value)


def test_a_failed_login_is_named_without_its_password(cluster, monkeypatch, capfd):
    """The mock knows no SASL."""
    settings = KafkaSink(brokers=cluster.brokers, username="reader", timeout=1)
    monkeypatch.delenv("KAFKA_PASSWORD", raising=False)
    with pytest.raises(InputError, match="KAFKA_PASSWORD"):
        Sink(settings)
    monkeypatch.setenv("KAFKA_PASSWORD", "kafka-hunter2")
    with pytest.raises(SourceError, match="SASL") as refusal:
        Sink(settings).verify()
    assert "hunter2" not in f"{refusal.value} {capfd.readouterr()}"


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
def test_tls_needs_a_trusted_certificate_of_the_brokers_name(stack, tmp_path):
    pem, key = tmp_path / "broker.pem", tmp_path / "broker.key"
    making = "openssl req -x509 -nodes -subj /CN=localhost -newkey rsa:2048"
    subprocess.run([*making.split(), "-out", pem, "-keyout", key], check=True, capture_output=True)
    port = stack.enter_context(behind_tls(stack.enter_context(Cluster()), pem, key))
    own = {"certificate_file": pem, "key_file": key}
    sink = Sink(KafkaSink(brokers=f"localhost:{port}", ca_file=pem, **own))
    assert sink.send("posts", [("key", {"id": "1"})]) == ([0], [], None)
    for host, trust in (("localhost", {"tls": True}), ("127.0.0.1", {"ca_file": pem})):
        with pytest.raises(SourceError, match="Check `tls` and the certificates"):
            Sink(KafkaSink(brokers=f"{host}:{port}", timeout=1, **trust)).verify()


def test_an_unreadable_certificate_is_named(cluster, tmp_path):
    with pytest.raises(PermanentError, match="`ca_file`"):
        Sink(KafkaSink(brokers=cluster.brokers, ca_file=tmp_path / "absent.pem"))


def test_the_library_is_needed_only_for_kafka():
    script = (
        "import sys; sys.modules['confluent_kafka'] = None\n"
        "import autonomic.chores.publishing, managed.sources.registry; print('the rest loads')\n"
        "import managed.kafka.sink"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "the rest loads\n"
    assert done.stderr.endswith("install topictrack with its `kafka` extra.\n")
