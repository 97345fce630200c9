"""What a producer and a consumer share: the library, its configuration, and its faults in words."""

from collections import deque
from typing import Any, TypeVar

from knowledge.errors import InputError, PermanentError, SourceError, TemporaryError
from knowledge.policies.sources import KafkaCluster
from knowledge.secrets import read_secret, redact

try:
    from confluent_kafka import (
        Consumer,
        KafkaError,
        KafkaException,
        Message,
        Producer,
        TopicPartition,
    )
except ImportError:
    raise InputError(
        "Kafka needs the package confluent-kafka: install topictrack with its `kafka` extra."
    ) from None

__all__ = [
    "Client",
    "Consumer",
    "KafkaError",
    "KafkaException",
    "Message",
    "Producer",
    "TopicPartition",
]

Handle = TypeVar("Handle", Producer, Consumer)
_FILES = {
    "ssl.ca.location": "ca_file",
    "ssl.certificate.location": "certificate_file",
    "ssl.key.location": "key_file",
}
_VAGUE = (
    KafkaError._TRANSPORT,
    KafkaError._TIMED_OUT,
    KafkaError._MSG_TIMED_OUT,
    KafkaError._ALL_BROKERS_DOWN,
)
_LOGIN = "Check `username`, `mechanism` and the password."
_RIGHTS = "Check the account's rights."
_REMEDIES = {
    KafkaError._AUTHENTICATION: _LOGIN,
    KafkaError.SASL_AUTHENTICATION_FAILED: _LOGIN,
    KafkaError._SSL: "Check `tls` and the certificates.",
    KafkaError.TOPIC_AUTHORIZATION_FAILED: _RIGHTS,
    KafkaError.GROUP_AUTHORIZATION_FAILED: _RIGHTS,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED: _RIGHTS,
    KafkaError.UNKNOWN_TOPIC_OR_PART: "Check the topic's name, or create it.",
}
# A handshake also fails when a broker restarts in the middle of it.
_MAY_PASS = (KafkaError._SSL, KafkaError.UNKNOWN_TOPIC_OR_PART)


class Client:
    """Opens producers and consumers on one cluster. Nothing connects until one is opened."""

    def __init__(self, cluster: KafkaCluster) -> None:
        self._brokers = ",".join(cluster.brokers)
        # A call that fails says only that it timed out. The reason comes by a callback.
        heard: deque[KafkaError] = deque(maxlen=20)
        self._heard = heard
        protocol = "ssl" if cluster.is_encrypted else "plaintext"
        self._config: dict[str, Any] = {
            "bootstrap.servers": self._brokers,
            "client.id": "topictrack",
            "security.protocol": f"sasl_{protocol}" if cluster.username else protocol,
            "ssl.endpoint.identification.algorithm": "https",
            "enable.metrics.push": False,
            "log_level": 0,  # it would write to standard error, past the log and its redaction
            "error_cb": heard.append,
        }
        for name, setting in _FILES.items():
            if file := getattr(cluster, setting):
                self._config[name] = str(file.expanduser())
        if cluster.username:
            self._config |= {
                "sasl.mechanisms": cluster.mechanism.upper(),
                "sasl.username": cluster.username,
                "sasl.password": read_secret(
                    "The Kafka password", cluster.password_env, cluster.password_file
                ),
            }

    def open(self, kind: type[Handle], config: dict[str, Any]) -> Handle:
        self._heard.clear()
        try:
            return kind(self._config | config)
        except KafkaException as refusal:
            # Its words may hold a path, and that may be a key pasted in the wrong place.
            named = [f"`{ours}`" for name, ours in _FILES.items() if name in refusal.args[0].str()]
            suspect = named[0] if named else "each certificate and key"
            raise PermanentError(
                f"kafka: the client cannot be set up: check that {suspect} is a readable PEM file."
            ) from None

    def fault(self, error: KafkaError, topic: str) -> SourceError:
        """Poll the producer or consumer first, so that the callback has run."""
        heard = [one for one in self._heard if one.code() != KafkaError._ALL_BROKERS_DOWN]
        self._heard.clear()
        is_vague = error.code() in _VAGUE
        causes = [error, *reversed(heard)] if is_vague else [error]
        cause = next((one for one in causes if one.code() in _REMEDIES), causes[-1])
        words = " ".join(redact(cause.str()).split())[:300].rstrip(".")
        remedy = _REMEDIES.get(cause.code(), "")
        message = f"kafka: {topic} at {self._brokers} cannot be used: {words}. {remedy}".strip()
        is_lasting = remedy and cause.code() not in _MAY_PASS
        return PermanentError(message) if is_lasting else TemporaryError(message)
