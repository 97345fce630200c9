"""The job's output folder, which also holds its checkpoint, so that neither outlives the other.

Spark repeats a batch that it has not seen end. A batch is therefore written to a draft, committed
by saving the state that names it, and only then shown under its own name.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson

from knowledge.errors import InputError
from managed.lock import only_one


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.own = path / "_checkpoint"  # Spark's readers pass over a name with an underscore
        self.checkpoint = self.own / "spark"
        self._state = self.own / "state.json"

    def claim(self, job: dict[str, Any]) -> None:
        """A checkpoint holds places in one input: to go on in another would skip or mix posts."""
        mark = self.own / "job.json"
        if not self._state.exists() and not any(self.checkpoint.glob("offsets/*")):
            _replace(mark, job)
        elif not (mark.exists() and any(self.checkpoint.glob("offsets/*"))):
            raise self.damaged()
        found = orjson.loads(mark.read_bytes())
        if differs := [name for name in job if found.get(name) != job[name]]:
            raise InputError(
                f"{self.path} holds a job that differs in its {differs[0]}: choose another `out`"
            )

    def damaged(self) -> InputError:
        return InputError(f"a part of {self.own} is missing: restore it, or choose another `out`")

    def state(self) -> Any:
        """As it was last committed; None before the first batch."""
        return orjson.loads(self._state.read_bytes()) if self._state.exists() else None

    def draft(self, batch: int) -> Path:
        return self.own / f"draft-{batch}"

    def commit(self, batch: int, extras: dict[str, list[Any]], state: dict[str, Any]) -> None:
        """Spark has written the posts into the draft. `extras` are further files of JSON lines."""
        draft = self.draft(batch)
        parts = sorted(file for file in draft.glob("part-*") if file.stat().st_size)
        for other in set(draft.iterdir()).difference(parts):
            shutil.rmtree(other) if other.is_dir() else other.unlink()
        for number, part in enumerate(parts):
            part.rename(draft / f"posts-{number:05}.jsonl")
        for name, records in extras.items():
            if records:
                (draft / name).write_bytes(b"".join(orjson.dumps(r) + b"\n" for r in records))
        for file in draft.iterdir():
            file.chmod(0o600)
            _flush(file)
        _flush(draft)
        _replace(self._state, state)

    def show(self, batch: int) -> None:
        if self.draft(batch).exists():
            self.draft(batch).rename(self.path / f"{batch:08}")
            _flush(self.path)


@contextmanager
def claimed(path: Path, job: dict[str, Any]) -> Iterator[Folder]:
    """The folder of this job, which no other process may use meanwhile."""
    folder = Folder(path)
    if not folder.own.exists() and path.exists() and any(path.iterdir()):
        raise InputError(f"{path} holds files, but no checkpoint: choose an empty `out`")
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.own.mkdir(mode=0o700, exist_ok=True)
    with only_one(folder.own):
        folder.claim(job)
        yield folder


def _replace(path: Path, value: Any) -> None:
    fresh = path.with_suffix(".new")
    fresh.write_bytes(orjson.dumps(value, default=list))
    _flush(fresh)
    fresh.replace(path)
    _flush(path.parent)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
