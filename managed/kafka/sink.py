"""Sends messages to Kafka, and says which of them the brokers have acknowledged."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import orjson

from knowledge.errors import SourceError
from knowledge.policies.kafka import KafkaSink
from knowledge.store.exported import Record
from managed.kafka.client import Client, KafkaError, KafkaException, Message, Producer

_TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)
# What is left of a record that is too large, besides its numbers.
_ESSENTIAL = ("id", "platform", "topic", "source", "created_at", "at", "quarantine")

Letter = tuple[str, Record | None]  # a key and a record; with no record, a tombstone


class Receipt(NamedTuple):
    """Letters are named by their place in the batch."""

    done: list[int]
    too_large: list[int]  # those of `done` that went shortened, or could not go even so
    fault: SourceError | None  # why the others did not go


class Sink:
    """For one thread. After a fault, open another: this one may be beyond repair."""

    def __init__(
        self, settings: KafkaSink, should_stop: Callable[[], bool] = lambda: False
    ) -> None:
        self._settings, self._should_stop = settings, should_stop
        self._client = Client(settings)
        self._producer = self._client.open(
            Producer,
            {
                "enable.idempotence": True,  # which also waits for every replica in sync
                "partitioner": "murmur2_random",  # as Java's clients place a key
                "compression.type": "lz4",
            },
        )

    def verify(self) -> str:
        """Returns the cluster's id. One that creates topics on demand does so now."""
        for topic in (self._settings.posts_topic, self._settings.queries_topic):
            try:
                cluster = self._producer.list_topics(topic, self._settings.timeout)
            except KafkaException as failure:
                raise self._fault(failure.args[0], topic) from None
            error = cluster.topics[topic].error
            if error and error.code() != KafkaError.LEADER_NOT_AVAILABLE:  # it is being created
                raise self._fault(error, topic)
        return str(cluster.cluster_id)

    def send(self, topic: str, letters: Sequence[Letter]) -> Receipt:
        """No two letters may share a key, since one that is too large is sent again later."""
        errors = self._try(topic, letters)
        too_large = []
        for place, (key, record) in enumerate(letters):
            # A broker refuses a whole batch for its size, so each suspect is tried alone.
            if _is_too_large(errors[place]):
                [errors[place]] = self._try(topic, [letters[place]])
                if _is_too_large(errors[place]):
                    [errors[place]] = self._try(topic, [(key, record and _shortened(record))])
                    if errors[place] is None or _is_too_large(errors[place]):
                        errors[place] = None
                        too_large.append(place)
                if errors[place]:
                    break
        failed = [error for error in errors if error and not _is_too_large(error)]
        done = [place for place, error in enumerate(errors) if error is None]
        return Receipt(done, too_large, self._fault(failed[0], topic) if failed else None)

    def _try(self, topic: str, letters: Sequence[Letter]) -> list[KafkaError | None]:
        """For each letter, None once it is acknowledged."""
        late = KafkaError(KafkaError._MSG_TIMED_OUT, "no acknowledgement came in time")
        errors: list[KafkaError | None] = [late] * len(letters)

        def report(place: int, error: KafkaError | None, _: Message) -> None:
            errors[place] = error

        for place, (key, record) in enumerate(letters):
            value = None if record is None else orjson.dumps(record)
            try:
                self._producer.produce(topic, value, key, on_delivery=partial(report, place))
            except KafkaException as refusal:
                errors[place] = refusal.args[0]
        deadline = time.monotonic() + self._settings.timeout
        try:
            while self._producer.flush(0.2):
                if time.monotonic() > deadline or self._should_stop():
                    outcome = list(errors)
                    self._producer.purge()  # or one might yet follow a newer message of its key
                    return outcome
        except KafkaException as fatal:
            return [error and fatal.args[0] for error in errors]
        return errors

    def _fault(self, error: KafkaError, topic: str) -> SourceError:
        with suppress(KafkaException):
            self._producer.poll(0)
        return self._client.fault(error, topic)


def _is_too_large(error: KafkaError | None) -> bool:
    return error is not None and error.code() in _TOO_LARGE


def _shortened(record: Record) -> Record:
    kept = {
        name: value if name in _ESSENTIAL or isinstance(value, int | float) else None
        for name, value in record.items()
    }
    return {**kept, "too_large": True}
