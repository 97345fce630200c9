"""How times, figures and other people's text are shown, in a terminal and on a page alike."""

import re
from datetime import datetime
from typing import Self

from console.exports.writers import printable
from knowledge.plurals import counted
from knowledge.records import Estimate
from knowledge.times import iso

# These reorder the text that follows them, so that a post could rewrite the line it stands in.
_OVERRIDES = re.compile("[\u202a-\u202e\u2066-\u2069]")


class Moment(float):
    """Seconds since the epoch, which print as a date and time in UTC."""

    @classmethod
    def of(cls, seconds: float | None) -> Self | None:
        return None if seconds is None else cls(seconds)

    @classmethod
    def parse(cls, stored: str) -> Self:
        """A time of a stored policy."""
        return cls(datetime.fromisoformat(stored).timestamp())

    def __str__(self) -> str:
        return iso(self)[:16].replace("T", " ")


def harmless(text: str) -> str:
    return printable(_OVERRIDES.sub("", text))


def amount(value: float, unit: str) -> str:
    return f"${value:,.2f}" if unit == "dollars" else counted(value, "read")


def interval(figure: Estimate) -> str:
    return f"{figure.estimate:.2f} ({figure.low:.2f}–{figure.high:.2f})"
