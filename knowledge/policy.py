"""A topic's policy: what to follow, where, and for how much."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict

from knowledge.budget import Limit, Period


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Budget(Section):
    """`reads` or `dollars`, `per` day or month, or in total up to the policy's `end`."""

    reads: int | None = None
    dollars: float | None = None
    per: Period = "total"

    @property
    def limit(self) -> Limit:
        if self.dollars is not None:
            return Limit(self.dollars, "dollars", self.per)
        return Limit(self.reads or 0, "reads", self.per)


class Policy(Section):
    topic: str
    seeds: tuple[str, ...]  # terms, as `term_from` gives them
    examples: tuple[str, ...] = ()  # texts of posts that are on the topic
    budget: Budget | None = None
    start: datetime | None = None  # collect nothing older
    end: datetime | None = None
    languages: tuple[str, ...] = ()
    reposts: bool | None = None  # by default, only where reads are free
    pinned: tuple[str, ...] = ()  # clauses, as `Clause.parse` reads them
    banned: tuple[str, ...] = ()  # terms that never enter the query
    lean: Literal["precision", "balanced", "recall"] = "balanced"
    strategy: Literal["autonomic", "seed-only", "every-hashtag", "frequent-terms"] = "autonomic"
    new_terms: Literal["apply", "suggest"] = "apply"
    precision_floor: float = 0.5
