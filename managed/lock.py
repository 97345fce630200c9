"""One tracker at a time on a folder, and whether a topic has one."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection

from knowledge.errors import InputError
from knowledge.store.postgres import locks

ATTEMPTS = 10
LOCK_FILE = "tracker.lock"


@contextmanager
def only_one(folder: Path) -> Iterator[None]:
    """The kernel lets go of the lock when its process dies, so a dead one's is no obstacle."""
    path = folder / LOCK_FILE
    path.touch(mode=0o600)
    with path.open("rb") as file:
        for _ in range(ATTEMPTS):  # `status` holds the lock for an instant, to see if it is free
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                time.sleep(0.02)
        else:
            raise InputError(f"another topictrack is already running on {folder}")
        yield


def is_tracker_running(connection: Connection, topic: str) -> bool:
    """On PostgreSQL, whether a daemon has this topic's policy. On SQLite, whether one runs."""
    if connection.dialect.name == "postgresql":
        return locks.number_of(topic) in locks.survey(connection).wanters
    try:
        with Path(str(connection.engine.url.database)).with_name(LOCK_FILE).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
