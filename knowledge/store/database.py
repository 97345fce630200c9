"""Opening the store's database: private, durable, and migrated to this version's schema."""

import copy
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import orjson
from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, inspect, text
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DBAPIError

from knowledge.errors import InputError
from knowledge.store.location import Location

if TYPE_CHECKING:
    from knowledge.store.postgres.leases import Lease

MIGRATIONS = Path(__file__).parent / "migrations"
FILE_NAME = "topictrack.db"
LOCK_WAIT_SECONDS = 60
MOST_VALUES = 10_000
T = TypeVar("T")


class Database:
    """SQLite in a folder, or PostgreSQL. Any number of threads and processes may use it at once."""

    def __init__(
        self, store: Path | Location, *, create: bool = True, durable: bool = True
    ) -> None:
        """`durable=False` is for work that can be redone: a power cut may lose the last commits."""
        self.location = Location.of(store)
        self.folder, server = self.location.folder, self.location.server
        self.is_shared = server is not None  # whether several daemons can run on it
        self._writing = threading.Lock()
        self._lease: Lease | None = None
        path = self.folder / FILE_NAME
        options = {
            "json_serializer": _to_json,
            "json_deserializer": orjson.loads,
            "hide_parameters": True,
        }
        if server:
            if not find_spec("psycopg"):
                raise InputError("PostgreSQL needs its driver: install topictrack[postgres]")
            from knowledge.store.postgres.engine import BEGIN_READ, BEGIN_WRITE, open_engine

            self.engine = open_engine(server, durable=durable, wait=LOCK_WAIT_SECONDS, **options)
            self._begin_read, self._begin_write = BEGIN_READ, BEGIN_WRITE
        else:
            if not (create or path.exists()):
                raise self._absent()
            self.engine = _open_file(path, durable=durable, **options)
            self._begin_read, self._begin_write = "BEGIN", "BEGIN IMMEDIATE"
        try:
            self._migrate(create=create or not server)
        except DBAPIError as fault:
            where = self.location if server else path
            raise InputError(f"{where} cannot be opened as a store: {fault.orig}") from fault
        except InputError:
            self.close()
            raise
        if create:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def read(self) -> AbstractContextManager[Connection]:
        """One consistent view, which blocks no writer."""
        return self._transaction(self._begin_read)

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction. It takes the lock first, so what it reads stays true until it ends."""
        # SQLite's writers poll for its lock, and one of many can starve. PostgreSQL's would each
        # wait on a connection of their own. So threads queue here.
        has_turn = self._writing.acquire(timeout=LOCK_WAIT_SECONDS)
        try:
            with self._transaction(self._begin_write) as connection:
                if self._lease:
                    self._lease.verify(connection)
                yield connection
        finally:
            if has_turn:
                self._writing.release()

    def under(self, lease: "Lease | None") -> Self:
        """The same store, for the jobs of one topic: it refuses to write once the lease is lost."""
        leased = copy.copy(self)
        leased._lease = lease
        return leased

    def turn(self, names: Iterable[str]) -> AbstractContextManager[None]:
        """Keep the topics of other daemons from these names, outside any transaction."""
        return self._lease.leases.turn(names) if self._lease else nullcontext()

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with self.engine.connect() as connection:
            try:
                connection.exec_driver_sql(begin)
            except DBAPIError as fault:
                if not fault.connection_invalidated:
                    raise
                connection.rollback()  # the server has restarted since the connection was last used
                connection.exec_driver_sql(begin)
            yield connection
            connection.commit()

    def _absent(self) -> InputError:
        return InputError(
            f"{self.location} holds no store: name another folder or URL with --store"
        )

    def _migrate(self, *, create: bool) -> None:
        # A migration's file name starts with its revision, which spares most starts Alembic.
        known = sorted(file.name[:4] for file in MIGRATIONS.glob("versions/[0-9]*.py"))
        with self.read() as connection:
            current = None
            if inspect(connection).has_table("alembic_version"):
                current = connection.scalar(text("SELECT version_num FROM alembic_version"))
        if current == known[-1]:
            return
        if current is None and not create:
            raise self._absent()
        if current is not None and current not in known:
            raise InputError(
                f"{self.location} was written by a newer topictrack: upgrade to open it"
            )
        from alembic import command, config

        settings = config.Config()
        settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        with self.write() as connection:
            settings.attributes["connection"] = connection
            command.upgrade(settings, "head")


def _open_file(path: Path, *, durable: bool, **options: Any) -> Engine:
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)  # SQLite gives its side files the same mode
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": LOCK_WAIT_SECONDS, "isolation_level": None},
        max_overflow=-1,
        **options,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        connection.execute("PRAGMA secure_delete = ON")

    return engine


def insert(table: Table) -> sqlite.Insert:
    """An INSERT that can say what happens on a conflict, on either engine."""
    return sqlite.insert(table)


def upsert(table: Table, *columns: str) -> sqlite.Insert:
    """An INSERT that overwrites `columns`, by default all, of a row with the same key."""
    statement = insert(table)
    names = columns or [column.name for column in table.c if not column.primary_key]
    return statement.on_conflict_do_update(
        index_elements=list(table.primary_key),
        set_={name: statement.excluded[name] for name in names},
    )


def chunks(values: Sequence[T]) -> Iterator[Sequence[T]]:
    """As many at a time as one statement can take."""
    return (values[at : at + MOST_VALUES] for at in range(0, len(values), MOST_VALUES))


def _to_json(value: Any) -> str:
    return orjson.dumps(value, default=list, option=orjson.OPT_SERIALIZE_NUMPY).decode()
