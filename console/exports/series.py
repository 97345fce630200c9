"""Readings of engagement as CSV. A post's id comes from a network, so it too must stay text."""

from collections.abc import Iterable, Sequence
from typing import IO

from console.exports.writers import batches, csv_lines, is_formula
from knowledge.store.exported import Record


def write_csv(fields: Sequence[str], records: Iterable[Record], file: IO[bytes]) -> int:
    file.write(csv_lines([list(fields)]))
    count = 0
    for batch in batches(records):
        safe = (one | {"id": f"'{one['id']}"} if is_formula(one["id"]) else one for one in batch)
        file.write(csv_lines([one[name] for name in fields] for one in safe))
        count += len(batch)
    return count
