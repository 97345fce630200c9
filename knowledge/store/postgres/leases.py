"""How daemons share a store's topics: each topic is leased to one, by an advisory lock.

The locks belong to one session, so they end with it: at once when the daemon is killed, and after
`SILENCE` when it is frozen or cut off. Every write for a topic first checks its lease.
"""

import secrets
import threading
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import structlog
from sqlalchemy import Connection, Engine, text
from sqlalchemy.exc import SQLAlchemyError

from knowledge.errors import LeaseError
from knowledge.store.postgres import locks
from knowledge.store.postgres.locks import ADVISORY, ALIVE, HOLDS, SILENCE, TURN, WANTS, number_of

ROUND = 4.0  # seconds
TURN_POLL = 0.1
log = structlog.get_logger()

_HOLDS = text(
    f"SELECT count(*) = 2 FROM {ADVISORY} AND pid = :pid "
    f"AND (classid, objid) IN (({ALIVE}, :session), ({HOLDS}, :topic))"
)
# A writer that froze in the middle of a statement escapes the server's timeouts, and would hold up
# every other.
_CUT_OFF = text(
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = current_user "
    f"AND wait_event_type = 'Client' AND state = 'active' AND query NOT LIKE '{locks.LONG}%' "
    "AND state_change < now() - make_interval(secs => :silence) "
    f"AND pid IN (SELECT pid FROM {ADVISORY} AND classid = {locks.WRITING})"
)


@dataclass(eq=False)
class Lease:
    leases: "Leases"
    topic: int
    pid: int
    session: int  # drawn at random, since a server that restarts uses its pids again
    is_over: bool = False

    def verify(self, connection: Connection) -> None:
        """Under the writers' lock, which the next holder takes before it reads anything."""
        names = {"pid": self.pid, "session": self.session, "topic": self.topic}
        if self.is_over or not connection.scalar(_HOLDS, names):
            raise LeaseError("This daemon no longer holds the topic.")


class Leases:
    """One daemon's. A thread keeps them, and takes up the topics that fall to it."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._lock = threading.RLock()  # on the session, and all that is known of it
        self._connection: Connection | None = None
        self._pid = self._session = 0
        self._topics: dict[str, int] = {}
        self._announced: set[int] = set()
        self._held: dict[int, Lease] = {}
        self._survey = locks.Survey({}, {})
        self._due: dict[int, int] = {}
        # These are replaced whole, so that they can be read while the server does not answer.
        self.kept: dict[str, Lease] = {}  # the topics that this daemon should be tracking
        self.wanted: frozenset[int] = frozenset()  # by any daemon, as last seen
        self.lost_at: float | None = None  # since when there has been no session
        self._closed = threading.Event()
        self._keeper = threading.Thread(target=self._keep, name="leases", daemon=True)
        self._keeper.start()

    def want(self, topics: Iterable[str]) -> None:
        self._topics = {topic: number_of(topic) for topic in topics}
        self._round()

    def is_wanted(self, topic: str) -> bool:
        return number_of(topic) in self.wanted

    def hand_over(self, busy: Collection[str]) -> None:
        """Let go of the topics that are another's due, but for those still being worked on."""
        if len(self._held) > len({lease.topic for lease in self.kept.values()}):
            with suppress(LeaseError), self._in_session():
                for topic in self._held.keys() - set(map(number_of, [*busy, *self.kept])):
                    self._held.pop(topic).is_over = True
                    self._call("pg_advisory_unlock", HOLDS, topic)

    @contextmanager
    def turn(self, names: Iterable[str]) -> Iterator[None]:
        """Keep other daemons from these names. This one's threads must agree among themselves."""
        with ExitStack() as held:
            for number in sorted(set(map(number_of, names))):
                while True:
                    with self._in_session():
                        if self._call("pg_try_advisory_lock", TURN, number):
                            held.callback(self._end_turn, number, self._session)
                            break
                    time.sleep(TURN_POLL)
            yield

    def close(self) -> None:
        self._closed.set()
        self._keeper.join()
        with self._lock:
            self._drop()

    def _end_turn(self, number: int, session: int) -> None:
        with suppress(LeaseError), self._in_session():
            if session == self._session:
                self._call("pg_advisory_unlock", TURN, number)

    def _keep(self) -> None:
        while not self._closed.wait(ROUND):
            with suppress(OSError):  # on a full disk even the log fails
                self._round()

    def _round(self) -> None:
        with self._lock:
            try:
                connection = self._connection or self._connect()
                self._announce()
                connection.execute(_CUT_OFF, {"silence": locks.WRITER_SILENCE})
                self._take_up(locks.survey(connection))
            except SQLAlchemyError as fault:
                self._lose(fault)
            else:
                self.lost_at = None

    def _connect(self) -> Connection:
        self._connection = connection = self._engine.connect()
        connection.detach()  # the locks must never go back to the pool
        connection.exec_driver_sql(f"SET idle_session_timeout = '{SILENCE}s'")
        self._pid = connection.exec_driver_sql("SELECT pg_backend_pid()").scalar_one()
        self._session = secrets.randbits(31)
        self._call("pg_advisory_lock_shared", ALIVE, self._session)
        return connection

    def _announce(self) -> None:
        wanted = set(self._topics.values())
        for topic in wanted - self._announced:
            self._call("pg_advisory_lock_shared", WANTS, topic)
        for topic in self._announced - wanted:
            self._call("pg_advisory_unlock_shared", WANTS, topic)
        self._announced = wanted

    def _take_up(self, found: locks.Survey) -> None:
        if found != self._survey:
            self._survey, self._due = found, locks.spread(found)
        mine = {topic for topic, daemon in self._due.items() if daemon == self._pid}
        for topic in mine - self._held.keys():
            if self._call("pg_try_advisory_lock", HOLDS, topic):
                self._held[topic] = Lease(self, topic, self._pid, self._session)
        mine.intersection_update(self._held)
        self.wanted = frozenset(found.wanters)
        self.kept = {
            name: self._held[topic] for name, topic in self._topics.items() if topic in mine
        }

    def _call(self, function: str, kind: int, number: int) -> Any:
        assert self._connection
        return self._connection.exec_driver_sql(f"SELECT {function}({kind}, {number})").scalar()

    @contextmanager
    def _in_session(self) -> Iterator[None]:
        with self._lock:
            if self._connection:
                try:
                    yield
                    return
                except SQLAlchemyError as fault:
                    self._lose(fault)
            raise LeaseError("This daemon has lost its connection to the store.")

    def _lose(self, fault: SQLAlchemyError) -> None:
        self._drop()
        if self.lost_at is None:
            self.lost_at = time.monotonic()
            log.warning("the store was lost", reason=str(getattr(fault, "orig", fault)))

    def _drop(self) -> None:
        for lease in self._held.values():
            lease.is_over = True
        self._held, self.kept, self._announced = {}, {}, set()
        if connection := self._connection:
            self._connection = None
            with suppress(SQLAlchemyError):
                connection.close()
