"""Which of its topics a daemon tracks: all of them, or on a shared store those leased to it."""

import socket
import time
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager, nullcontext

from sqlalchemy import Connection

from knowledge.store import service_state
from knowledge.store.database import Database
from knowledge.store.postgres.leases import Lease, Leases
from knowledge.times import MINUTE

LAST_HOLDER = "last holder"
UNREACHED_AFTER = MINUTE  # a restart of the server is no news


class Share:
    """That of a daemon which has the store to itself."""

    def __init__(self) -> None:
        self._topics: dict[str, None] = {}

    def want(self, topics: Collection[str]) -> None:
        self._topics = dict.fromkeys(topics)

    @property
    def kept(self) -> Mapping[str, Lease | None]:
        """The topics to track now."""
        return self._topics

    @property
    def problem(self) -> str | None:
        return None

    def is_wanted(self, topic: str) -> bool:
        """Whether any running daemon has the topic's policy."""
        return topic in self._topics

    def take_over(self, topics: Collection[str]) -> None:
        """Before their jobs start."""

    def hand_over(self, busy: Collection[str]) -> None:
        """Let go of the topics that are no longer kept, once they are not busy."""

    def answers_for(self, connection: Connection, topic: str) -> bool:
        """Whether it is for this daemon to say that a topic's tracks have ended."""
        return True

    def turn(self, name: str) -> AbstractContextManager[None]:
        return nullcontext()

    def close(self) -> None:
        """After the jobs have finished."""


class LeasedShare(Share):
    def __init__(self, database: Database) -> None:
        self._database, self._leases = database, Leases(database.engine)
        self._installation = f"{socket.gethostname()}:{database.folder.resolve()}"

    def want(self, topics: Collection[str]) -> None:
        self._leases.want(topics)

    @property
    def kept(self) -> Mapping[str, Lease | None]:
        return self._leases.kept

    @property
    def problem(self) -> str | None:
        since = self._leases.lost_at
        if since is None or time.monotonic() - since < UNREACHED_AFTER:
            return None
        return f"{socket.gethostname()} has no connection to {self._database.location}."

    def is_wanted(self, topic: str) -> bool:
        return self._leases.is_wanted(topic)

    def take_over(self, topics: Collection[str]) -> None:
        # Being a write, this also waits out any that the last holder had begun.
        with self._database.write() as connection:
            for topic in topics:
                service_state.keep(connection, topic, LAST_HOLDER, self._installation)

    def hand_over(self, busy: Collection[str]) -> None:
        self._leases.hand_over(busy)

    def answers_for(self, connection: Connection, topic: str) -> bool:
        if self.is_wanted(topic):
            return topic in self.kept
        # Another installation's topic has not ended just because its daemon is down.
        return service_state.recall(connection, topic, LAST_HOLDER) in (None, self._installation)

    def turn(self, name: str) -> AbstractContextManager[None]:
        return self._leases.turn([name])

    def close(self) -> None:
        self._leases.close()
