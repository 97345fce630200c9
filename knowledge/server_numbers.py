"""Mastodon servers' own numbers for posts, where a store is shared. A folder has them in files."""

import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, Table, select

from knowledge.database import upsert
from knowledge.schema import LONGEST_KEY, key, metadata, required

server_numbers = Table("server_numbers", metadata, key("server"), key("uri"), required("number"))


def keep(connection: Connection, file: Path, pairs: Iterable[tuple[str, str]]) -> None:
    """A server goes by the name of its file."""
    rows = [
        {"server": file.stem, "uri": uri, "number": number}
        for uri, number in pairs
        if len(uri.encode()) <= LONGEST_KEY
    ]
    if rows:
        connection.execute(upsert(server_numbers), rows)


def of(connection: Connection, file: Path, uris: Sequence[str]) -> dict[str, str]:
    known = select(server_numbers).filter_by(server=file.stem).where(server_numbers.c.uri.in_(uris))
    return {row.uri: row.number for row in connection.execute(known)}


def take_in(connection: Connection, folder: Path) -> None:
    for file in folder.glob("mastodon-*.sqlite"):
        with closing(sqlite3.connect(file)) as table:
            pairs = table.execute("SELECT uri, number FROM numbers")
            while batch := pairs.fetchmany(5_000):
                keep(connection, file, batch)
