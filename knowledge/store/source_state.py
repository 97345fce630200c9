"""How a source finds the store in which to keep what must outlive it, or move between machines."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from knowledge.store.database import Database

_opening = ContextVar[tuple[Database, Iterator[str]] | None]("opening", default=None)


@contextmanager
def kept_in(database: Database, account: str) -> Iterator[None]:
    """Wrap the opening of a source."""
    earlier = _opening.set((database, (f"pace {n} of {account}" for n in itertools.count(1))))
    try:
        yield
    finally:
        _opening.reset(earlier)


def store_for(folder: Path) -> Database:
    """That of the source which is being opened. Outside `kept_in`, the folder's own."""
    return opening[0] if (opening := _opening.get()) else Database(folder)


def shared_count() -> tuple[Database, str] | None:
    """On a shared store, the name there of the source's next pacer. They go by their order."""
    opening = _opening.get()
    return (opening[0], next(opening[1])) if opening and opening[0].is_shared else None
