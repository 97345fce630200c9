"""Which cap holds on a source for a command, where topics name different ones.

A command is given only some of the policies, or none, and finds the rest in the store.
"""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from knowledge.store import ledger
from knowledge.store.caps import Cap, named_in, of_others

if TYPE_CHECKING:
    from knowledge.policies.policy import Policy
    from managed.sources.base import Source


def in_force(
    connection: Connection, policies: Sequence["Policy"], source: "Source", now: float
) -> Cap | None:
    """For a command that spends. The policies that it was given outrank their stored versions."""
    given = {one.topic: one.sources.model_dump(mode="json").get(source.name) for one in policies}
    named = [cap for topic, settings in given.items() if (cap := named_in(topic, settings))]
    named += of_others(connection, source.name, given)
    return tightest(connection, source.credential, named, now) if named else None


def tightest(connection: Connection, credential: str, caps: Iterable[Cap], now: float) -> Cap:
    """The first that has the fewest posts left in it, since units and periods may differ."""

    def posts_left(cap: Cap) -> float:
        spent = ledger.spent_by_credential(connection, credential, cap.limit.period(now).start)
        if cap.limit.unit == "reads":
            return cap.limit.amount - spent.reads
        return (cap.limit.amount - spent.dollars) / cap.post_price if cap.post_price else math.inf

    return min(caps, key=lambda cap: (posts_left(cap), cap.limit.amount))
