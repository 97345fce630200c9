"""Keyed pseudonyms. One person has one pseudonym under a key; without it, none can be checked."""

import hmac
import os
import re
import secrets
from contextlib import closing, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Self

from knowledge.errors import InputError
from knowledge.query import AUTHOR
from knowledge.store import service_state
from knowledge.store.database import Database
from knowledge.store.location import Location

KEY_FILE = "pseudonyms.key"
KEY_NAME = "key of pseudonyms"
SHORTEST_KEY = 16  # bytes
_TO_A_BREAK = r"""[^\s"'<>()\[\]`]*[^\s"'<>()\[\]`.,;:!?]"""
# Where a link names an account, or leads straight to one.
_NETWORKS = (
    r"(?:[\w-]{1,63}\.){0,3}(?:twitter\.com|x\.com|fxtwitter\.com|vxtwitter\.com|t\.co|bsky\.app|"
    r"bsky\.social|vk\.com|vk\.ru|facebook\.com|instagram\.com|threads\.net|t\.me|linkedin\.com)"
)
_PERSONAL_PATH = re.compile(r"/(?:@|%40|~|(?:users?|u|profile|notes|objects)/)|did(?::|%3A)")
_ON_A_NETWORK = re.compile(rf"(?:https?://)?{_NETWORKS}(?:[/:?#]|$)", re.IGNORECASE)
# One pattern, so that a pseudonym is never itself replaced.
_PERSONAL = re.compile(
    rf"""
      (?<=")from:(?P<quoted_author>[^"\n]{{1,200}})(?=")
    | \bfrom:@?(?P<author>{_TO_A_BREAK})
    | (?P<post>at://{_TO_A_BREAK} | (?<![\w#-])-?\d+_\d+\b)
    | (?P<link>(?i:https?://){_TO_A_BREAK}
        | (?<![\w.@-])(?i:{_NETWORKS})/{_TO_A_BREAK}
        | (?<![\w.@-])[\w.-]+\.[a-z]+/@{_TO_A_BREAK})
    | (?P<did>\bdid:(?:plc|web):{_TO_A_BREAK})
    | \[(?P<vk>(?:id|club|public)\d+)\|[^\[\]]*\]
    | (?P<address>(?<![\w.+-])(?![Rr][Tt]@)[\w.+-]+@[\w-]+(?:\.[\w-]+)+)
    | [@＠](?P<handle>\w+(?:[\w.-]*@[\w-]+(?:\.[\w-]+)+ | [\w-]*(?:\.[a-z0-9-]+)*\.[a-z]{{2,}}\b)?)
    """,
    re.VERBOSE,
)
_MAY_BE_PERSONAL = re.compile(r"[@＠:/_|]")


def _key_in(folder: Path) -> bytes:
    path = folder / KEY_FILE
    if not path.exists():
        # A link makes the key appear whole and private, and never replaces another's.
        with NamedTemporaryFile(dir=folder, buffering=0) as fresh, suppress(FileExistsError):
            fresh.write(_new_key())
            os.fsync(fresh.fileno())
            path.hardlink_to(fresh.name)
    return path.read_bytes()


def _key_on_server(database: Database) -> bytes:
    """In the database, so that every machine gives the same pseudonyms."""
    with database.write() as connection:
        if not (key := service_state.recall(connection, "", KEY_NAME)):
            service_state.keep(connection, "", KEY_NAME, key := _new_key().hex())
    return bytes.fromhex(key)


def _new_key() -> bytes:
    return secrets.token_hex(32).encode()


class Pseudonyms:
    def __init__(self, key: bytes) -> None:
        self._key = key

    @classmethod
    def open(cls, store: Path | Location, key_file: Path | None = None) -> Self:
        with closing(Database(store, create=False)) as database:
            return cls.of(database, key_file)

    @classmethod
    def of(cls, database: Database, key_file: Path | None = None) -> Self:
        """With the key in `key_file`, or else the store's own, which is made on first use."""
        if key_file:
            key = key_file.read_bytes()
        else:
            key = _key_on_server(database) if database.is_shared else _key_in(database.folder)
        key = key.strip()
        if len(key) < SHORTEST_KEY:
            raise InputError(
                f"the key in {key_file or database.location} could be guessed: "
                f"use at least {SHORTEST_KEY} random characters"
            )
        return cls(key)

    def author(self, name: str) -> str:
        """For an account's id, handle or name. An unknown author stays unknown."""
        return name and f"user_{self._digest(name.removeprefix('@').lower())}"

    def post_id(self, id_: str) -> str:
        """An id of digits alone is kept. Those of Bluesky, Mastodon and VK spell out the author."""
        return id_ if id_.isdecimal() else f"post_{self._digest(id_)}"

    def link(self, url: str) -> str:
        """A link to a person or their post is replaced. Others are kept."""
        if url.startswith("at://") or _ON_A_NETWORK.match(url) or _PERSONAL_PATH.search(url):
            return self.post_id(url)
        return url

    def term(self, value: str) -> str:
        """For one whole term or value of the graph, where an author's name may have spaces."""
        if value.startswith(AUTHOR):
            return AUTHOR + self.author(value.removeprefix(AUTHOR))
        return self.text(value)

    def text(self, text: str) -> str:
        """Any string, be it a post, a query or a reason, with the people in it replaced."""
        return _PERSONAL.sub(self._replace, text) if _MAY_BE_PERSONAL.search(text) else text

    def _replace(self, found: re.Match[str]) -> str:
        kind = found.lastgroup or ""
        if kind == "link":
            return self.link(found[kind])
        if kind == "post":
            return self.post_id(found[kind])
        prefix = AUTHOR if kind.endswith("author") else "@" if kind in ("handle", "vk") else ""
        return prefix + self.author(found[kind])

    def _digest(self, value: str) -> str:
        return hmac.digest(self._key, value.encode(), "sha256")[:8].hex()
