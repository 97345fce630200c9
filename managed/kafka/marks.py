"""Marks tie a Kafka topic's offsets to times, in the store, for every daemon that reads it.

A producer may give a message any timestamp, and send it at any time. A mark settles the matter:
what lies before its offsets counts as earlier than it, and the rest as later. Marks only rise, so
every message lies between exactly two of them, and one that comes late joins the newest window.
"""

from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, select

from knowledge.store.database import Database
from knowledge.store.schema import kafka_marks
from managed.kafka.log import Offsets

_AT = kafka_marks.c.at


class Mark(NamedTuple):
    at: int  # microseconds since the epoch
    offsets: Offsets


class Marks:
    """Each is committed at once, and so before any cursor that rests on it."""

    def __init__(self, database: Database, feed: str, partitions: int) -> None:
        self._database, self._feed, self._partitions = database, feed, partitions
        self._all = select(_AT, kafka_marks.c.offsets).filter_by(feed=feed)

    def at_or_before(self, at: int) -> Mark | None:
        return next(iter(self._read(self._last_up_to(at))), None)

    def at_or_after(self, at: int) -> Mark | None:
        return next(iter(self._read(self._first_from(at))), None)

    def between(self, start: int, end: int) -> list[Mark]:
        """In order, with those at both ends."""
        return self._read(self._all.where(_AT.between(start, end)).order_by(_AT))

    def add(self, mark: Mark) -> Mark:
        """As it is kept: another daemon may have made marks since this one was worked out."""
        offsets = mark.offsets
        with self._database.write() as connection:
            for before in self._found(connection, self._last_up_to(mark.at)):
                if before.at == mark.at:
                    return before
                offsets = list(map(max, offsets, before.offsets))
            for after in self._found(connection, self._first_from(mark.at)):
                offsets = list(map(min, offsets, after.offsets))
            row = {"feed": self._feed, "at": mark.at, "offsets": offsets}
            connection.execute(kafka_marks.insert(), row)
        return Mark(mark.at, offsets)

    def forget_before(self, at: int) -> None:
        with self._database.write() as connection:
            connection.execute(kafka_marks.delete().filter_by(feed=self._feed).where(at > _AT))

    def _last_up_to(self, at: int) -> Select[Any, Any]:
        return self._all.where(at >= _AT).order_by(_AT.desc()).limit(1)

    def _first_from(self, at: int) -> Select[Any, Any]:
        return self._all.where(at <= _AT).order_by(_AT).limit(1)

    def _read(self, query: Select[Any, Any]) -> list[Mark]:
        with self._database.read() as connection:
            return self._found(connection, query)

    def _found(self, connection: Connection, query: Select[Any, Any]) -> list[Mark]:
        # A partition that was added since held nothing then.
        return [
            Mark(at, offsets + [0] * (self._partitions - len(offsets)))
            for at, offsets in connection.execute(query)
        ]
