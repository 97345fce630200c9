"""Hourly series over the time that a track can see."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from autonomic.observation import Observation
from knowledge.language.corpus import Floats, Rows
from knowledge.store.clauses import Count
from knowledge.times import DAY, HOUR, Span, Spans


@dataclass(frozen=True)
class Timeline:
    span: Span
    hours: Rows  # of each post in the corpus

    @classmethod
    def of(cls, seen: Observation) -> "Timeline":
        times = seen.corpus.times
        start = max(times[~seen.corpus.lent].min(initial=seen.reach.start), seen.corpus.since)
        span = Span(min(start, seen.reach.end - 1), seen.reach.end)
        hours = np.clip(times, span.start, span.end - 1) // HOUR - span.start // HOUR
        return cls(span, hours.astype(np.intp))

    @cached_property
    def edges(self) -> Floats:
        """Where each hour starts, and the last ends. The first and last may be cut short."""
        whole = np.arange(self.span.start // HOUR, (self.span.end - 1) // HOUR + 2) * HOUR
        return np.asarray(np.clip(whole, *self.span), float)

    @cached_property
    def lengths(self) -> Floats:
        return np.diff(self.edges) / HOUR

    @cached_property
    def days(self) -> Rows:
        """Each hour's UTC day, counted from the first."""
        return (self.edges[:-1] // DAY - self.span.start // DAY).astype(np.intp)

    def __len__(self) -> int:
        return len(self.edges) - 1

    def tally(self, rows: Rows, weights: Floats | None = None) -> Floats:
        return np.bincount(self.hours[rows], weights, len(self)).astype(float)

    def share(self, spans: Spans) -> Floats:
        """How much of each hour the spans cover."""
        if not spans:
            return np.zeros(len(self))
        bounds = np.array(spans, float).ravel()
        steps = np.diff(bounds, prepend=bounds[0])
        steps[::2] = 0
        so_far = np.interp(self.edges, bounds, np.cumsum(steps))
        return np.asarray(np.diff(so_far) / HOUR / self.lengths)

    def volumes(self, count: Count) -> Floats:
        hours = np.arange(len(count.volumes)) + int(
            count.window.start // HOUR - self.span.start // HOUR
        )
        inside = (hours >= 0) & (hours < len(self))
        return np.bincount(hours[inside], np.array(count.volumes)[inside], len(self)).astype(float)

    def moment(self, series: Floats, share: float) -> float:
        """When that share of the series has passed."""
        so_far = np.concatenate([[0], np.cumsum(series + 1e-9)])
        return float(np.interp(share * so_far[-1], so_far, self.edges))


def smooth(series: Floats, hours: float) -> Floats:
    return np.asarray(gaussian_filter1d(series, hours, mode="constant", truncate=3))


def nearby(series: Floats, hours: float) -> Floats:
    """The sum round each hour, fading with distance but never to nothing."""
    fading = [1, -np.exp(-1 / hours)]
    both_ways = lfilter([1], fading, np.stack([series, series[::-1]]))
    return np.asarray(both_ways[0] + both_ways[1][::-1] - series)
