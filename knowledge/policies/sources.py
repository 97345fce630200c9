"""The `sources` section of a policy. It says where secrets are kept, and never holds one."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator, model_validator

from knowledge.policies.section import Budget, Section, switched


def _address(typed: str, secure: str, plain: str) -> str:
    typed = typed.strip()
    parts = urlsplit(typed if "://" in typed else f"{secure}://{typed}")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("give the server's address alone, with no account, password or query")
    if parts.scheme not in (secure, plain) or not parts.hostname or " " in typed or parts.port == 0:
        raise ValueError(f"give an address such as {secure}://example.org")
    return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}"


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]{0,63}", name):
        raise ValueError("give the name of an environment variable, in capitals, not the secret")
    return name


def _broker(typed: str) -> str:
    found = re.fullmatch(r"([a-z0-9_.-]+|\[[0-9a-f:.]+\])(?::(\d{1,5}))?", typed.strip().lower())
    if not found or not 0 < int(found[2] or KAFKA_PORT) < 2**16:
        raise ValueError("give each broker's host and port alone, such as kafka.example.org:9092")
    return f"{found[1]}:{found[2] or KAFKA_PORT}"


def _kafka_topic(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name) or name in (".", ".."):
        raise ValueError("a Kafka topic's name has up to 249 of a-z, A-Z, 0-9, `.`, `_` and `-`")
    return name


KafkaTopic = Annotated[str, AfterValidator(_kafka_topic)]
WebAddress = Annotated[str, AfterValidator(lambda typed: _address(typed, "https", "http"))]
SocketAddress = Annotated[str, AfterValidator(lambda typed: _address(typed, "wss", "ws"))]
Variable = Annotated[str, AfterValidator(_variable)]

MASTODON_TOKEN = "MASTODON_TOKEN"
KAFKA_PORT = 9092
_LOOPBACK = re.compile(r"(localhost|127(\.\d+){3}|\[::1\]):\d+")
_VARIABLE = "The environment variable, or the systemd credential, that holds the {}."
_FILE = "A file that holds the {}, read instead of the variable."


class SourceSettings(Section):
    timeout: float = Field(
        default=30, gt=0, le=600, description="The most seconds that one request may take in all."
    )


class XSettings(SourceSettings):
    cap: Budget = Field(
        description="The most that X may bill, over every topic and command. Required."
    )
    archive: bool = Field(
        default=False, description="Search back to 2006, not only the last seven days."
    )
    post_price: float = Field(default=0.005, ge=0, description="Dollars for each post read.")
    count_price: float = Field(
        default=0.005, ge=0, description="Dollars for a count of the last seven days."
    )
    archive_count_price: float = Field(
        default=0.010, ge=0, description="Dollars for a count of up to 31 days of the archive."
    )
    token_env: Variable = Field(
        default="X_BEARER_TOKEN", description=_VARIABLE.format("app's bearer token")
    )
    token_file: Path | None = Field(default=None, description=_FILE.format("token"))
    url: WebAddress = Field(default="https://api.x.com", description="The address of the API.")

    @model_validator(mode="before")
    @classmethod
    def _has_cap(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("cap") is None:
            raise ValueError(
                "X bills every read, so it needs a spending cap, such as "
                "`cap: {dollars: 50, per: month}`"
            )
        return given


class BlueskySettings(SourceSettings):
    handle: Annotated[str, AfterValidator(lambda typed: typed.strip().removeprefix("@"))] = Field(
        min_length=1, description="The account to log in as, such as `name.bsky.social`."
    )
    password_env: Variable = Field(
        default="BLUESKY_APP_PASSWORD", description=_VARIABLE.format("app password")
    )
    password_file: Path | None = Field(default=None, description=_FILE.format("app password"))
    url: WebAddress = Field(default="https://bsky.social", description="The server to log in at.")


class JetstreamSettings(SourceSettings):
    url: SocketAddress = Field(
        default="wss://jetstream.us-east.bsky.network", description="The Jetstream server."
    )
    replay_hours: float = Field(
        default=36, gt=0, description="How many hours of the past the server keeps."
    )
    buffer_megabytes: float = Field(
        default=128, gt=0, description="Memory for the recent posts that all topics search."
    )
    lookup_url: WebAddress = Field(
        default="https://public.api.bsky.app",
        description="The server that says, with no account, how posts stand now.",
    )


class MastodonSettings(SourceSettings):
    url: WebAddress = Field(description="The server, such as `https://mastodon.social`.")
    full_text: bool = Field(
        default=False, description="Search words as well as hashtags. Needs a token."
    )
    token_env: Variable | None = Field(
        default=None,
        description=_VARIABLE.format("access token")
        + f" With `full_text` it is {MASTODON_TOKEN} by default; otherwise none is sent.",
    )
    token_file: Path | None = Field(default=None, description=_FILE.format("token"))


class VkSettings(SourceSettings):
    token_env: Variable = Field(
        default="VK_TOKEN", description=_VARIABLE.format("service or user token")
    )
    token_file: Path | None = Field(default=None, description=_FILE.format("token"))
    calls_per_month: int = Field(
        default=10_000, gt=0, description="The account's quota, which is spread over the month."
    )
    url: WebAddress = Field(default="https://api.vk.ru", description="The address of the API.")


class KafkaCluster(SourceSettings):
    """How to reach the brokers, for the source and the sink alike."""

    brokers: tuple[Annotated[str, AfterValidator(_broker)], ...] = Field(
        min_length=1, description="Some of the cluster's brokers, each as `host:port`."
    )
    tls: bool | None = Field(
        default=None,
        description="Whether to encrypt. By default, unless every broker is on this machine.",
    )
    ca_file: Path | None = Field(
        default=None, description="The authorities to trust, as PEM, instead of the system's."
    )
    certificate_file: Path | None = Field(
        default=None, description="The client's certificate, as PEM, where brokers ask for one."
    )
    key_file: Path | None = Field(default=None, description="Its private key, as PEM.")
    username: str | None = Field(default=None, description="The account to log in as, with SASL.")
    mechanism: Literal["plain", "scram-sha-256", "scram-sha-512"] = Field(
        default="plain", description="For SASL: `plain`, `scram-sha-256` or `scram-sha-512`."
    )
    password_env: Variable = Field(
        default="KAFKA_PASSWORD", description=_VARIABLE.format("account's password")
    )
    password_file: Path | None = Field(default=None, description=_FILE.format("password"))

    @field_validator("brokers", mode="before")
    @classmethod
    def _split(cls, given: Any) -> Any:
        """Kafka's own tools take one string with commas."""
        typed = [given] if isinstance(given, str) else given
        if isinstance(typed, list | tuple) and all(isinstance(one, str) for one in typed):
            return " ".join(typed).replace(",", " ").split()
        return given

    @field_validator("mechanism", "format", mode="before", check_fields=False)
    @classmethod
    def _in_any_case(cls, given: Any) -> Any:
        return given.lower() if isinstance(given, str) else given

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.certificate_file is None) != (self.key_file is None):
            raise ValueError("give `certificate_file` and `key_file` together")
        if self.tls is False and (self.ca_file or self.certificate_file):
            raise ValueError("certificates need TLS: remove them, or `tls: false`")
        if self.password_file and not self.username:
            raise ValueError("a password needs a `username`")
        return self

    @property
    def is_encrypted(self) -> bool:
        if self.tls is not None:
            return self.tls
        is_local = all(map(_LOOPBACK.fullmatch, self.brokers))
        return bool(self.ca_file or self.certificate_file) or not is_local


class KafkaSettings(KafkaCluster):
    topic: KafkaTopic = Field(description="The Kafka topic that holds the posts.")
    format: Literal["x", "bluesky", "mastodon", "vk", "plain"] = Field(
        description="Whose JSON the messages are: `x`, `bluesky`, `mastodon`, `vk` or `plain`."
    )
    group: str = Field(
        default="topictrack",
        min_length=1,
        description="A consumer group that the account may use. It is never joined.",
    )
    replay_hours: float = Field(
        default=168, gt=0, description="The most hours to look back, if Kafka keeps as many."
    )
    buffer_megabytes: float = Field(
        default=128, gt=0, description="Memory for the recent posts that all topics search."
    )


class Sources(Section):
    x: XSettings | None = Field(default=None, description="X: paid search and counts.")
    bluesky: BlueskySettings | None = Field(
        default=None, description="Bluesky's search: free, with an account."
    )
    jetstream: JetstreamSettings | None = Field(
        default=None, description="Bluesky's firehose, matched locally: free, with no account."
    )
    mastodon: MastodonSettings | None = Field(
        default=None, description="One Mastodon server: hashtags with no account, or full text."
    )
    vk: VkSettings | None = Field(default=None, description="VK's search: free, with a token.")
    kafka: KafkaSettings | None = Field(
        default=None, description="A firehose that others publish to Kafka, matched locally."
    )

    _switched = field_validator("*", mode="before")(switched)

    @property
    def chosen(self) -> dict[str, SourceSettings]:
        """The sources that are set, by name."""
        return {name: settings for name, settings in self if settings is not None}
