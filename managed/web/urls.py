"""Addresses, and the parts of them that robots.txt and bans go by."""

from urllib.parse import urlsplit

from knowledge.urls import resolved, typed_url

__all__ = ["host_of", "origin_of", "resolved", "typed_url"]


def origin_of(url: str) -> str:
    """The scheme, host and port of an address that `resolved` returned."""
    return url[: url.index("/", len("https://"))]


def host_of(url: str) -> str:
    return (urlsplit(url).hostname or "").removeprefix("www.")
