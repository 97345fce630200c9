"""Where a store is: in a folder, or on a PostgreSQL server. Every command imports this."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

from knowledge.errors import InputError

if TYPE_CHECKING:
    from knowledge.policies.policy import Policy

DEFAULT_FOLDER = Path.home() / ".local/state/topictrack"
PASSWORD = "TOPICTRACK_STORE_PASSWORD"
_SCHEME = re.compile(r"postgres(?:ql)?(?:\+\w+)?://", re.IGNORECASE)
_NO_FOLDER = re.compile(r"\s*(?:[\w+:]+://|postgres(?:ql)?:)|.*\b(?:host|dbname|password)=", re.I)
# Loosely, since a password that was not escaped may hold any character.
_HOLDS_PASSWORD = re.compile(r":.*@|password\s*=", re.IGNORECASE | re.DOTALL)


class Server(NamedTuple):
    url: str  # as libpq reads it, and never with a password
    password_env: str = PASSWORD
    password_file: Path | None = None


@dataclass(frozen=True, slots=True)
class Location:
    folder: Path  # with a server, it keeps only what belongs to this machine, such as logins
    server: Server | None = None

    @staticmethod
    def of(store: "Path | Location") -> "Location":
        return store if isinstance(store, Location) else Location(store)

    @staticmethod
    def parse(typed: str) -> "Location":
        """From a folder's name or a URL."""
        if not _NO_FOLDER.match(typed):
            return Location(Path(typed))
        try:
            server = Server(postgres_url(typed))
        except ValueError as fault:
            raise InputError(f"the store's address cannot be used: {fault}") from None
        return Location(Path(os.environ.get("STATE_DIRECTORY") or DEFAULT_FOLDER), server)

    def __str__(self) -> str:
        return self.server.url if self.server else str(self.folder)


def postgres_url(typed: str) -> str:
    """In one spelling. A refusal never repeats what was typed, which may hold a password."""
    typed = typed.strip()
    if not (scheme := _SCHEME.match(typed)) or not typed.isprintable():
        raise ValueError("give a URL such as postgresql://user@host/database")
    if _HOLDS_PASSWORD.search(unquote(rest := typed[scheme.end() :])):
        raise ValueError(
            f"leave the password out of the URL: put it in {PASSWORD}, PGPASSWORD or ~/.pgpass"
        )
    return f"postgresql://{rest}"


def store_of(policies: Sequence["Policy"], given: Path | Location) -> Location:
    """The one store that the policies, and --store, agree on."""
    given = Location.of(given)
    named = [(policy.topic, policy.store.server) for policy in policies if policy.store]
    if not named:
        return given
    first, server = named[0]
    if given.server and given.server.url != server.url:
        raise InputError(
            f"the topic {first!r} is kept in {server.url}, but --store or TOPICTRACK_STORE "
            f"names {given}: give both the same"
        )
    for policy in policies:
        if (policy.store.server != server) if policy.store else not given.server:
            raise InputError(
                f"the topics {first!r} and {policy.topic!r} differ in `store`: "
                "give both the same, or run them apart"
            )
    return replace(given, server=server)
