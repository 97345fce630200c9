"""One server's own numbers for the posts that it has shown. It looks posts up only by those."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from knowledge.errors import TemporaryError


class Numbers:
    def __init__(self, file: Path) -> None:
        self._file = file

    def keep(self, by_uri: Mapping[str, str]) -> None:
        if by_uri:
            with self._opened() as table:
                table.executemany("REPLACE INTO numbers VALUES (?, ?)", by_uri.items())

    def of(self, uris: Sequence[str]) -> dict[str, str]:
        """By URI, for those that this server has shown."""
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
