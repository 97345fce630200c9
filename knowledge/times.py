"""Moments and stretches of time. Inside the product a moment is seconds since the epoch, in UTC."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

MINUTE = 60
HOUR = 3_600
DAY = 86_400


class Span(NamedTuple):
    """From an inclusive start to an exclusive end."""

    start: float
    end: float

    @property
    def length(self) -> float:
        return self.end - self.start


Spans = tuple[Span, ...]


def iso(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def union(spans: Iterable[Span]) -> Spans:
    """The same moments as ordered spans that neither touch nor overlap."""
    merged: list[Span] = []
    for span in sorted(span for span in spans if span.end > span.start):
        if merged and span.start <= merged[-1].end:
            merged[-1] = Span(merged[-1].start, max(merged[-1].end, span.end))
        else:
            merged.append(span)
    return tuple(merged)


def without(window: Span, spans: Spans) -> Spans:
    """The parts of `window` outside `spans`, which are as `union` returns them."""
    parts = []
    start = window.start
    for span in spans:
        parts.append(Span(start, min(span.start, window.end)))
        start = max(start, span.end)
    parts.append(Span(start, window.end))
    return tuple(part for part in parts if part.end > part.start)
