"""Copying a SQLite store into PostgreSQL: whole, a row at a time, and in one transaction."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, MetaData, Table, func, select, text
from sqlalchemy.exc import DBAPIError

from knowledge.errors import InputError
from knowledge.store import service_state
from knowledge.store.database import Database
from knowledge.store.postgres import batches, locks


def copy(source: Database, target: Database, state: Mapping[str, Any]) -> dict[str, int]:
    """`state` is what the folder kept in files, by name. Returns the rows of each table."""
    # As a writer, so that no command adds to the source what the copy would lack.
    with source.write() as reading, target.write() as writing:
        # What the migrations made, so that no table can be forgotten.
        found = MetaData()
        found.reflect(reading, only=lambda name, _: name != "alembic_version")
        tables = found.sorted_tables
        if locks.survey(writing).wanters:
            raise InputError(f"a daemon is running on {target.location}: stop it first")
        if any(_count(writing, table) for table in tables):
            raise InputError(f"{target.location} already holds data: copy into an empty database")
        writing.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        counts = {table.name: _copy_table(reading, writing, table) for table in tables}
        for name, value in state.items():
            service_state.keep(writing, "", name, value)
    return counts


def _copy_table(reading: Connection, writing: Connection, table: Table) -> int:
    quote = writing.dialect.identifier_preparer.quote_identifier
    name, columns = quote(table.name), ", ".join(quote(column.name) for column in table.c)
    # The counts that triggers keep are copied like the rest.
    writing.exec_driver_sql(f"ALTER TABLE {name} DISABLE TRIGGER USER")
    rows = reading.exec_driver_sql(f"SELECT {columns} FROM {name}")
    try:
        batches.stream(writing, f"{locks.LONG} COPY {name} ({columns}) FROM STDIN", table.c, rows)
    except DBAPIError as fault:
        raise InputError(
            f"nothing was copied: the table {table.name} failed: {fault.orig}"
        ) from None
    writing.exec_driver_sql(f"ALTER TABLE {name} ENABLE TRIGGER USER")
    writing.exec_driver_sql(f"ANALYZE {name}")
    if (serial := table.autoincrement_column) is not None:
        last = f"(SELECT max({quote(serial.name)}) FROM {name})"
        setting = text(f"SELECT setval(pg_get_serial_sequence(:table, :column), {last})")
        writing.execute(setting, {"table": name, "column": serial.name})
    return _count(writing, table)


def _count(connection: Connection, table: Table) -> int:
    return connection.execute(select(func.count()).select_from(table)).scalar_one()
