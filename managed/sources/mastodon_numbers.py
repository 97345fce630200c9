"""One server's own numbers for the posts that it has shown. It looks posts up only by those."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from knowledge import server_numbers
from knowledge.errors import TemporaryError
from managed.sources.pacing import shared_store


class Numbers:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._store = shared_store()  # in place of the file, since a topic may change machines

    def keep(self, by_uri: Mapping[str, str]) -> None:
        if by_uri and self._store:
            with self._store.write() as connection:
                server_numbers.keep(connection, self._file, by_uri.items())
        elif by_uri:
            with self._opened() as table:
                table.executemany("REPLACE INTO numbers VALUES (?, ?)", by_uri.items())

    def of(self, uris: Sequence[str]) -> dict[str, str]:
        """By URI, for those that this server has shown."""
        if self._store:
            with self._store.read() as connection:
                return server_numbers.of(connection, self._file, uris)
        with self._opened() as table:
            select = "SELECT uri, number FROM numbers WHERE uri = ?"
            return dict(row for uri in uris for row in table.execute(select, [uri]))

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._file)) as table, table:
                table.execute(
                    "CREATE TABLE IF NOT EXISTS numbers (uri TEXT PRIMARY KEY, number TEXT) "
                    "WITHOUT ROWID"
                )
                yield table
        except (OSError, sqlite3.Error) as error:
            raise TemporaryError(f"mastodon: {self._file} cannot be used: {error}.") from None
