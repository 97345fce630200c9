"""Every network whose own JSON can be read, and telling whose a record is."""

from typing import Any, Protocol

from managed.formats import Parsed, bluesky, mastodon, vk, x


class Format(Protocol):
    """A module of this package."""

    PLATFORM: str

    def recognises(self, record: Any) -> bool: ...

    def parse(self, record: Any) -> Parsed: ...


_ALL: tuple[Format, ...] = (x, bluesky, mastodon, vk)  # in the order in which they are tried
FORMATS = {format_.PLATFORM: format_ for format_ in _ALL}


def format_of(record: Any) -> Format | None:
    return next((format_ for format_ in _ALL if format_.recognises(record)), None)
