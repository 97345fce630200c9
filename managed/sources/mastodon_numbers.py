"""One server's own numbers for the posts that it has shown. It looks posts up only by those."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from sqlalchemy import select

from knowledge.store.database import upsert
from knowledge.store.schema import LONGEST_KEY, server_numbers
from knowledge.store.source_state import store_for


class Numbers:
    def __init__(self, file: Path) -> None:
        """A server goes by the name of the file in which version 0.1.0 kept its numbers."""
        self._server, self._store = file.stem, store_for(file.parent)

    def keep(self, by_uri: Mapping[str, str]) -> None:
        rows = [
            {"server": self._server, "uri": uri, "number": number}
            for uri, number in by_uri.items()
            if len(uri.encode()) <= LONGEST_KEY
        ]
        if rows:
            with self._store.write() as connection:
                connection.execute(upsert(server_numbers), rows)

    def of(self, uris: Sequence[str]) -> dict[str, str]:
        """By URI, for those that this server has shown."""
        mine = select(server_numbers).filter_by(server=self._server)
        with self._store.read() as connection:
            rows = connection.execute(mine.where(server_numbers.c.uri.in_(uris)))
            return {row.uri: row.number for row in rows}
