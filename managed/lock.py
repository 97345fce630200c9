"""One tracker at a time on a store."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from knowledge.errors import InputError

ATTEMPTS = 10


@contextmanager
def only_one(folder: Path) -> Iterator[None]:
    """The kernel lets go of the lock when its process dies, so a dead one's is no obstacle."""
    path = folder / "tracker.lock"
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
