"""Who may use the review page.

Every user of the machine can reach loopback, so the page always has a token. Any site open in the
operator's browser can send requests there too. Checking Host stops one that points its own name
here in order to read, and checking Origin stops one that posts a form.
"""

import hmac
import os
import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path
from typing import Self

from knowledge.errors import InputError
from knowledge.secrets import read_secret

TOKEN_VARIABLE = "TOPICTRACK_REVIEW_TOKEN"
SHORTEST_TOKEN = 16
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # with no-referrer, a form's Origin is null
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",  # an erased post must not live on in the browser
}
_HOST = re.compile(r"(?:\[(?P<v6>[\da-f:.]+)\]|(?P<name>[\w.-]+))(?::\d+)?")


@dataclass(frozen=True)
class Guard:
    token: str = field(repr=False)
    names: frozenset[str] = frozenset()  # by which others reach it; none if it is on loopback only
    is_made_up: bool = False  # the token is for this run only, and the operator has to be told it
    ticket: str = field(default_factory=secrets.token_urlsafe, repr=False)  # a browser's cookie

    @classmethod
    def for_address(cls, host: str, names: Sequence[str], token_file: Path | None) -> Self:
        public = frozenset(name.lower() for name in (host, *names) if not _is_loopback(name))
        if not (public or token_file or os.environ.get(TOKEN_VARIABLE)):
            return cls(secrets.token_hex(16), is_made_up=True)
        what = "a token, which the page needs off loopback," if public else "the page's token"
        token = read_secret(what, TOKEN_VARIABLE, token_file)
        if len(token) < SHORTEST_TOKEN:
            raise InputError(
                f"the token could be guessed: use at least {SHORTEST_TOKEN} random characters"
            )
        return cls(token, public)

    def refusal(self, method: str, headers: Mapping[str, str]) -> str | None:
        """Why the request cannot have come from the page itself, if so."""
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not self._answers_to(host):
            return "The page does not answer to this host name. Name it with --name."
        if origin is None and method in ("GET", "HEAD"):
            return None
        if origin not in (f"http://{host}", f"https://{host}"):
            return "The request came from another site, or does not say where it came from."
        return None

    def admits(self, headers: Mapping[str, str], cookie: str) -> bool:
        bearer = headers.get("authorization", "").removeprefix("Bearer ")
        return self.is_token(bearer) or _same(cookie, self.ticket)

    def is_token(self, given: str) -> bool:
        return _same(given.strip(), self.token)

    def _answers_to(self, host: str) -> bool:
        if not (found := _HOST.fullmatch(host)):
            return False
        name = found["v6"] or found["name"]
        # Only a name can be pointed here by a stranger, so any number will do.
        is_number = bool(found["v6"]) or name.replace(".", "").isdecimal()
        return _is_loopback(name) or name in self.names or (bool(self.names) and is_number)


def _is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def _same(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(), wanted.encode())
