"""The parts of an address that robots.txt and bans go by."""

from collections.abc import Iterable
from urllib.parse import urlsplit


def origin_of(url: str) -> str:
    """The scheme, host and port of an address that `resolved` returned."""
    return url[: url.index("/", len("https://"))]


def host_of(url: str) -> str:
    return (urlsplit(url).hostname or "").removeprefix("www.")


def is_on(url: str, domains: Iterable[str]) -> bool:
    """Whether its host is one of the domains, or lies under one."""
    return any(f".{host_of(url)}".endswith(f".{domain}") for domain in domains)
