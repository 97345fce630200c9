"""What kept a track from reading, and when. A gap shows up much later, and needs its cause."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from knowledge.times import MINUTE, Span

NONE = ""
DOWNTIME = "the tracker was not running"
FAILURE = "the source failed"
BREAKDOWN = "the tracker failed"
PAUSE = "the topic was paused"
BUDGET = "the budget did not reach it"
OUTAGES = (DOWNTIME, FAILURE, BREAKDOWN, PAUSE)
FLEETING = 5 * MINUTE
MOST_TURNS = 500


@dataclass(frozen=True, slots=True)
class Troubles:
    turns: tuple[tuple[float, str], ...] = ()  # when each began; it lasted until the next

    @classmethod
    def from_json(cls, stored: Any) -> "Troubles":
        return cls(tuple((at, cause) for at, cause in stored or ()))

    @property
    def current(self) -> str:
        return self.turns[-1][1] if self.turns else NONE

    def then(self, at: float, cause: str) -> "Troubles":
        """With `cause` holding from `at` on. A fleeting state gives way to the one after it."""
        if cause == self.current:
            return self
        turns = self.turns
        if turns and at - turns[-1][0] < FLEETING:
            return Troubles(turns[:-1]).after(turns[-1][0], cause)
        return self.after(at, cause)

    def after(self, at: float, cause: str) -> "Troubles":
        turns = self.turns if cause == self.current else (*self.turns, (at, cause))
        return Troubles(turns[-MOST_TURNS:])

    def blame(self, missed: Span, look_back: float) -> Iterator[tuple[Span, str]]:
        """The span in parts, each put down to the first trouble that it met while in reach."""
        start = missed.start
        for span, cause in self.spells():
            end = min(span.end, missed.end)
            if end > start and span.start < end + look_back:
                yield Span(start, end), cause
                start = end
        if start < missed.end:
            yield Span(start, missed.end), NONE

    def spells(self) -> list[tuple[Span, str]]:
        ends = [*(at for at, _ in self.turns[1:]), math.inf]
        spells = zip(self.turns, ends, strict=False)
        return [(Span(at, end), cause) for (at, cause), end in spells if cause]
