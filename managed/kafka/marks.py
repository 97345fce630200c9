"""Marks tie a Kafka topic's offsets to times, and outlive the process.

A producer may give a message any timestamp, and send it at any time. A mark settles the matter:
what lies before its offsets counts as earlier than it, and the rest as later. Marks only rise, so
every message lies between exactly two of them, and one that comes late joins the newest window.
"""

import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import orjson

from managed.kafka.log import Offsets


class Mark(NamedTuple):
    at: int  # microseconds since the epoch
    offsets: Offsets


class Marks:
    """A file of their own, since a mark must be durable before any cursor that rests on it."""

    def __init__(self, path: Path, partitions: int) -> None:
        self._partitions = partitions
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        self._file = sqlite3.connect(path, timeout=60, isolation_level=None)
        self._file.execute("CREATE TABLE IF NOT EXISTS marks (at INTEGER PRIMARY KEY, offsets)")

    def at_or_before(self, at: int) -> Mark | None:
        return next(self._select("at <= ? ORDER BY at DESC LIMIT 1", at), None)

    def at_or_after(self, at: int) -> Mark | None:
        return next(self._select("at >= ? ORDER BY at LIMIT 1", at), None)

    def between(self, start: int, end: int) -> list[Mark]:
        """In order, with those at both ends."""
        return list(self._select("at BETWEEN ? AND ? ORDER BY at", start, end))

    def add(self, mark: Mark) -> Mark:
        row = (mark.at, orjson.dumps(mark.offsets))
        self._file.execute("INSERT OR REPLACE INTO marks VALUES (?, ?)", row)
        return mark

    def forget_before(self, at: int) -> None:
        self._file.execute("DELETE FROM marks WHERE at < ?", (at,))

    def close(self) -> None:
        self._file.close()

    def _select(self, condition: str, *values: int) -> Iterator[Mark]:
        query = f"SELECT at, offsets FROM marks WHERE {condition}"
        for at, stored in self._file.execute(query, values).fetchall():
            offsets = orjson.loads(stored)
            # A partition that was added since held nothing then.
            yield Mark(at, offsets + [0] * (self._partitions - len(offsets)))
