"""Opening the store's database: private, durable, and migrated to this version's schema."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson
from sqlalchemy import URL, Connection, Table, create_engine, event, inspect, text
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DatabaseError

from knowledge.errors import InputError

MIGRATIONS = Path(__file__).parent / "migrations"
FILE_NAME = "topictrack.db"
LOCK_WAIT_SECONDS = 60


class Database:
    """The SQLite file in a folder. Any number of threads and processes may use it at once."""

    def __init__(self, folder: Path, *, create: bool = True, durable: bool = True) -> None:
        """`durable=False` is for work that can be redone: a power cut may lose the last commits."""
        self.folder = folder
        self._writing = threading.Lock()
        path = folder / FILE_NAME
        if not path.exists():
            if not create:
                raise InputError(f"{folder} holds no store: name another folder with --store")
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)  # SQLite gives its side files the same mode
        self.engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": LOCK_WAIT_SECONDS, "isolation_level": None},
            json_serializer=_to_json,
            json_deserializer=orjson.loads,
            hide_parameters=True,
            max_overflow=-1,
        )

        @event.listens_for(self.engine, "connect")
        def configure(connection: Any, _: Any) -> None:
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            connection.execute("PRAGMA secure_delete = ON")

        try:
            self._migrate()
        except DatabaseError as fault:
            raise InputError(f"{path} cannot be opened as a store: {fault.orig}") from fault

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One consistent view, which blocks no writer."""
        with self.engine.begin() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction. It takes the lock first, so what it reads stays true until it ends."""
        # SQLite's writers poll for its lock, and one of many can starve: threads queue here.
        has_turn = self._writing.acquire(timeout=LOCK_WAIT_SECONDS)
        try:
            with self.engine.begin() as connection:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
        finally:
            if has_turn:
                self._writing.release()

    def close(self) -> None:
        self.engine.dispose()

    def _migrate(self) -> None:
        # A migration's file name starts with its revision, which spares most starts Alembic.
        known = sorted(file.name[:4] for file in MIGRATIONS.glob("versions/[0-9]*.py"))
        with self.read() as connection:
            current = None
            if inspect(connection).has_table("alembic_version"):
                current = connection.scalar(text("SELECT version_num FROM alembic_version"))
        if current == known[-1]:
            return
        if current is not None and current not in known:
            raise InputError(f"{self.folder} was written by a newer topictrack: upgrade to open it")
        from alembic import command, config

        settings = config.Config()
        settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        with self.write() as connection:
            settings.attributes["connection"] = connection
            command.upgrade(settings, "head")


def insert(table: Table) -> sqlite.Insert:
    """An INSERT that can say what happens on a conflict."""
    return sqlite.insert(table)


def upsert(table: Table, *columns: str) -> sqlite.Insert:
    """An INSERT that overwrites `columns`, by default all, of a row with the same key."""
    statement = insert(table)
    names = columns or [column.name for column in table.c if not column.primary_key]
    return statement.on_conflict_do_update(
        index_elements=list(table.primary_key),
        set_={name: statement.excluded[name] for name in names},
    )


def _to_json(value: Any) -> str:
    return orjson.dumps(value, default=list, option=orjson.OPT_SERIALIZE_NUMPY).decode()
