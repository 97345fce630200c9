"""A topic's posts, streamed out of the store into a file."""

import gzip
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, cast

from console.exports import writers
from console.exports.selection import Selection, records
from knowledge.pseudonyms import Pseudonyms
from knowledge.store.database import Database

__all__ = ["Selection", "export", "records", "replacing"]

_WRITERS = {
    "jsonl": writers.write_jsonl,
    "csv": writers.write_csv,
    "parquet": writers.write_parquet,
    "ids": writers.write_ids,
}


def export(
    database: Database,
    selection: Selection,
    format_: str,
    out: Path | None,
    pseudonyms: Pseudonyms | None = None,
) -> int:
    """Write one consistent view to a file, or to standard output. Counts the posts or nodes."""
    with database.read() as connection, _opened(out) as file:
        if format_ == "gexf":
            from console.exports.gexf import write_gexf  # networkx and scipy are slow to load

            return write_gexf(connection, selection, pseudonyms, file)
        return _WRITERS[format_](records(connection, selection, pseudonyms), file)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A private file that takes the place of `path` only once it is whole."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=path.parent, prefix=".topictrack-", delete=False) as draft:
        try:
            yield draft.file
            draft.flush()
            os.fsync(draft.fileno())
            Path(draft.name).replace(path)
        finally:
            Path(draft.name).unlink(missing_ok=True)


@contextmanager
def _opened(out: Path | None) -> Iterator[IO[bytes]]:
    if out is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    is_stream = out.exists() and not out.is_file()  # a pipe or a device cannot be replaced
    with out.open("wb") if is_stream else replacing(out) as file:
        if out.suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as packed:
                yield cast(IO[bytes], packed)
        else:
            yield file
