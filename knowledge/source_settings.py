"""The `sources` section of a policy. It says where secrets are kept, and never holds one."""

import re
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator, model_validator

from knowledge.settings import Budget, Section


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


WebAddress = Annotated[str, AfterValidator(lambda typed: _address(typed, "https", "http"))]
SocketAddress = Annotated[str, AfterValidator(lambda typed: _address(typed, "wss", "ws"))]
Variable = Annotated[str, AfterValidator(_variable)]

MASTODON_TOKEN = "MASTODON_TOKEN"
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

    @field_validator("*", mode="before")
    @classmethod
    def _switched(cls, given: Any) -> Any:
        """`jetstream: true` takes every default, and `false` leaves the source out."""
        return ({} if given else None) if isinstance(given, bool) else given

    @property
    def chosen(self) -> dict[str, SourceSettings]:
        """The sources that are set, by name."""
        return {name: settings for name, settings in self if settings is not None}
