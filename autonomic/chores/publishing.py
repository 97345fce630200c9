"""The chore that empties a topic's outbox into Kafka. It holds no lock while it waits."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from autonomic.chores.base import Chore, Workplace
from knowledge.errors import SourceError
from knowledge.policies.policy import Policy
from knowledge.pseudonyms import Pseudonyms
from knowledge.records import Entry
from knowledge.store import journal
from knowledge.store.outbox import Destination, Outbox
from knowledge.times import MINUTE

if TYPE_CHECKING:
    from managed.kafka.sink import Sink

EVERY = 5.0
BATCH = 1_000
SWEEP_EVERY = MINUTE / 2
SWEEP_SHARE = 0.01  # of the time, at most, so that a large topic is swept less often
TOO_LARGE = "it is too large for Kafka, so its text was not published"


class Publishing(Chore):
    name = "kafka"

    def __init__(self, place: Workplace) -> None:
        super().__init__(place)
        assert place.policy.kafka
        self._settings, self._topic = place.policy.kafka, place.policy.topic
        self._outbox = Outbox(self._topic, self._settings.verdict)
        self._names = Pseudonyms.of(place.database) if self._settings.pseudonyms else None
        self._sink: Sink | None = None
        self._sweep_at = 0.0

    @staticmethod
    def is_wanted(policy: Policy) -> bool:
        return policy.kafka is not None

    def run(self, last_run: float | None) -> float:
        from managed.kafka.sink import Sink  # confluent-kafka is an extra

        with self.place.database.read() as connection:
            is_due = self._outbox.waiting(connection, 1) or self._outbox.next_version(connection)
        if is_due or not self._sink or self.place.clock() >= self._sweep_at:
            sink, self._sink = self._sink or Sink(self._settings, self.place.should_stop), None
            try:
                self._aim(sink.verify())
                self._send_versions(sink)
                while not self.place.should_stop():
                    if self.place.clock() >= self._sweep_at:
                        self._sweep()
                    if not self._send_posts(sink):
                        break
            except SourceError:
                if not self.place.should_stop():
                    raise
            else:
                self._sink = sink
        return EVERY

    def _aim(self, cluster: str) -> None:
        destination = Destination(
            f"{cluster} {self._settings.posts_topic}",
            self._settings.queries_topic,
            self._names.author("anyone") if self._names else "",
        )
        with self.place.database.read() as connection:
            if self._outbox.destination(connection) == destination:
                return
        with self.place.database.write() as connection:
            self._outbox.aim_at(connection, destination)
        self._sweep_at = 0

    def _sweep(self) -> None:
        """Queue what changed outside the loop: by a label, an import, an erasure or a rule."""
        after, spent = 0, 0.0
        while not self.place.should_stop():
            began = time.monotonic()
            with self.place.database.read() as connection:
                numbers = self._outbox.overlooked(connection, after)
            spent += time.monotonic() - began
            if not numbers:
                self._sweep_at = self.place.clock() + max(SWEEP_EVERY, spent / SWEEP_SHARE)
                return
            with self.place.database.write() as connection:
                self._outbox.add(connection, numbers)
            after = numbers[-1]

    def _send_posts(self, sink: "Sink") -> bool:
        """One batch. Returns whether more may be waiting."""
        with self.place.database.write() as connection:
            numbers = self._outbox.waiting(connection, BATCH)
            news = self._outbox.take(connection, numbers, self._names)
        letters = [(f"{self._topic}/{one.platform}/{one.id}", one.record) for one in news]
        receipt = sink.send(self._settings.posts_topic, letters)
        if receipt.done:
            with self.place.database.write() as connection:
                self._outbox.settle(connection, [news[place] for place in receipt.done])
                self._note_too_large(connection, [news[place].id for place in receipt.too_large])
        if receipt.fault:
            raise receipt.fault
        return len(numbers) == BATCH

    def _send_versions(self, sink: "Sink") -> None:
        """One at a time, since they share keys."""
        while not self.place.should_stop():
            with self.place.database.read() as connection:
                version = self._outbox.next_version(connection, self._names)
            if version is None:
                return
            letter = (f"{self._topic}/{version['source']}", version)
            receipt = sink.send(self._settings.queries_topic, [letter])
            if receipt.fault:
                raise receipt.fault
            with self.place.database.write() as connection:
                self._outbox.settle_version(connection, version["version"])
                if receipt.too_large:
                    self._note_too_large(connection, [f"query version {version['version']}"])

    def _note_too_large(self, connection: Connection, subjects: Sequence[str]) -> None:
        entries = [Entry("shortened", TOO_LARGE, subject) for subject in subjects]
        journal.record(connection, self._topic, "", self.place.clock(), entries)
