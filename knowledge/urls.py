"""One spelling for each address, so that a page is fetched once."""

import re
from functools import lru_cache
from urllib.parse import urljoin

import httpx

from knowledge.errors import InputError

LONGEST = 2_000  # characters
_TRACKING = re.compile(r"(?:utm_\w+|fbclid|gclid|igshid|mc_[ce]id)=")
_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}")
_UNRESERVED = re.compile(r"[\w.~-]", re.ASCII)


def resolved(link: str, base: str = "") -> str | None:
    """The link as an absolute address, or None unless it is plain HTTP(S) with no password."""
    if len(link) > LONGEST:
        return None
    try:
        return _normal(urljoin(base, link.strip()).partition("#")[0])
    except (ValueError, httpx.InvalidURL):
        return None


def typed_url(typed: str) -> str:
    """An address from the operator, who may leave out `https://`."""
    typed = typed.strip()
    has_scheme = re.match(r"[a-zA-Z][\w+.-]*:(?!\d)", typed)
    url = resolved(typed if has_scheme else f"https://{typed}")
    if url is None:
        shown = re.sub(r"[^/]*@", "", typed[:200])
        raise InputError(
            f"{shown!r} is not a web address: write it like https://example.org/page, "
            "with no user name or password"
        )
    return url


@lru_cache(maxsize=20_000)
def _normal(absolute: str) -> str | None:
    url = httpx.URL(absolute)
    if url.scheme not in ("http", "https") or not url.host or url.userinfo:
        return None
    if b"%" in url.raw_host or not 0 <= (url.port or 0) < 2**16:
        return None
    path, _, query = _ESCAPE.sub(_plainest, url.raw_path.decode()).partition("?")
    query = "&".join(part for part in query.split("&") if not _TRACKING.match(part))
    site = url.netloc.decode().removesuffix(":80" if url.scheme == "http" else ":443")
    normal = f"{url.scheme}://{site}{path}{'?' if query else ''}{query}"
    return normal if len(normal) <= LONGEST else None


def _plainest(escape: re.Match[str]) -> str:
    character = chr(int(escape[0][1:], 16))
    return character if _UNRESERVED.match(character) else escape[0].upper()
