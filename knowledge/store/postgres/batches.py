"""Many rows in one statement.

A statement for each row takes the server several times as long, and longer with each row where
triggers change the same count again and again.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import JSON, Column, Connection, Table, TableClause, column, table
from sqlalchemy.exc import DBAPIError

from knowledge.store.database import insert

FEWEST = 200  # rows that are worth a table of their own


def is_worthwhile(connection: Connection, rows: Sequence[Any]) -> bool:
    return len(rows) >= FEWEST and connection.dialect.name == "postgresql"


def add_new(
    connection: Connection, into: Table, names: Sequence[str], rows: Iterable[Sequence[Any]]
) -> None:
    """In their order, and without those that are there already."""
    with _staged(connection, into, names, rows) as new:
        connection.execute(insert(into).from_select(names, new.select()).on_conflict_do_nothing())


def change(connection: Connection, within: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Each row holds its key, and the columns to set."""
    names = list(rows[0])
    with _staged(connection, within, names, (list(row.values()) for row in rows)) as new:
        connection.exec_driver_sql("ANALYZE staged")  # or the whole table may be read
        same = [key == new.c[key.name] for key in within.primary_key]
        values = {name: new.c[name] for name in names if not within.c[name].primary_key}
        connection.execute(within.update().where(*same).values(values))


@contextmanager
def _staged(
    connection: Connection, like: Table, names: Sequence[str], rows: Iterable[Sequence[Any]]
) -> Iterator[TableClause]:
    """The rows as a temporary table, with some of the columns of `like`."""
    columns = ", ".join(f'"{name}"' for name in names)
    connection.exec_driver_sql(
        f"CREATE TEMPORARY TABLE staged AS SELECT {columns} FROM {like.name} WITH NO DATA"
    )
    stream(connection, "COPY staged FROM STDIN", [like.c[name] for name in names], rows)
    yield table("staged", *map(column, names))
    connection.exec_driver_sql("DROP TABLE staged")


def stream(
    connection: Connection, copy: str, columns: Iterable[Column[Any]], rows: Iterable[Sequence[Any]]
) -> None:
    """Feed a COPY. JSON comes as text."""
    from psycopg.types.json import Json  # the driver is an extra

    documents = [place for place, one in enumerate(columns) if isinstance(one.type, JSON)]
    driver: Any = connection.connection.driver_connection
    try:
        with driver.cursor() as cursor, cursor.copy(copy) as feed:
            for row in map(list, rows):
                for place in documents:
                    if row[place] is not None:
                        row[place] = Json(row[place], dumps=str)  # which no stand-in may touch
                feed.write_row(row)
    except driver.Error as fault:
        fault.args = (str(fault).partition("\n")[0],)  # the rest may quote a post
        raise DBAPIError(copy, None, fault) from None
