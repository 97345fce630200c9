"""Connecting to a PostgreSQL server, and beginning the store's two kinds of transaction there."""

import os
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Engine, create_engine, event
from sqlalchemy.dialects import registry
from sqlalchemy.engine import ExceptionContext

from knowledge.errors import InputError
from knowledge.secrets import is_given, read_secret, redact
from knowledge.store.location import Server
from knowledge.store.postgres import dialect
from knowledge.store.postgres.locks import WRITER_SILENCE, WRITING

OLDEST_VERSION = 14  # the first that can end a silent session
MOST_CONNECTIONS = 10  # of one process: a server allows 100 by default
BEGIN_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ"
# One writer at a time, as on SQLite: what it reads stays true, and rows are numbered in the order
# of their commits. One that falls silent is cut off, or it would hold up every other.
BEGIN_WRITE = (
    "BEGIN ISOLATION LEVEL READ COMMITTED; "
    f"SET LOCAL idle_in_transaction_session_timeout = '{WRITER_SILENCE}s'; "
    f"SELECT pg_advisory_xact_lock({WRITING}, 0)"
)
# Without these, a server that has vanished is waited for a quarter of an hour or more.
_NETWORK = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 2,
    "tcp_user_timeout": 60_000,
}
registry.register("postgresql.topictrack", dialect.__name__, "Dialect")


def open_engine(server: Server, *, durable: bool, wait: int, **options: Any) -> Engine:
    """`wait` is the most seconds to wait for a lock or a free connection."""
    engine = create_engine(
        "postgresql+topictrack://",
        connect_args=_parameters(server),
        execution_options={"preserve_rowcount": True},
        use_native_hstore=False,
        pool_size=MOST_CONNECTIONS,
        max_overflow=0,
        pool_timeout=wait,
        pool_use_lifo=True,
        **options,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: psycopg.Connection[Any], _: Any) -> None:
        _require_fit(connection.info, server)
        dialect.adapt(connection.adapters)
        connection.execute(f"SET lock_timeout = '{wait}s'; SET jit = off")
        if not durable:
            connection.execute("SET synchronous_commit = off")

    event.listen(engine, "handle_error", _keep_to_one_line)
    return engine


def _parameters(server: Server) -> dict[str, Any]:
    try:
        given: dict[str, Any] = conninfo_to_dict(server.url)
    except psycopg.Error as fault:
        raise InputError(f"{server.url} is not a PostgreSQL URL: {str(fault).strip()}") from None
    if not (given.get("dbname") or given.get("service") or os.environ.get("PGDATABASE")):
        raise InputError(f"{server.url} names no database: end it with one, such as /topictrack")
    if server != Server(server.url) or is_given(server.password_env):
        what = "The store's password"
        given["password"] = read_secret(what, server.password_env, server.password_file)
    fixed = {
        "fallback_application_name": "topictrack",
        "client_encoding": "utf8",
        "autocommit": True,
    }
    return _NETWORK | given | fixed


def _require_fit(found: psycopg.ConnectionInfo, server: Server) -> None:
    if found.server_version < OLDEST_VERSION * 10_000:
        raise InputError(f"{server.url} is too old: use PostgreSQL {OLDEST_VERSION} or later")
    if found.parameter_status("server_encoding") != "UTF8":
        raise InputError(
            f"{server.url} cannot hold every language: create the database with ENCODING 'UTF8'"
        )


def _keep_to_one_line(context: ExceptionContext) -> None:
    """The lines after the first are advice, or quote the row, which may be a post."""
    fault, wrapper = context.original_exception, context.sqlalchemy_exception
    if isinstance(fault, psycopg.Error) and wrapper:
        line = " ".join(redact(str(fault)).partition("\n")[0].split()).rstrip(".")
        fault.args = wrapper.args = (line,)
