"""The command that copies a store from SQLite into PostgreSQL."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from knowledge.errors import InputError
from knowledge.plurals import counted
from knowledge.store.location import Location, store_of


def copy_store(
    folder: Annotated[str, typer.Argument(help="The folder of the SQLite store.")],
    target: Annotated[
        str, typer.Argument(help="The URL of an empty database, or a policy whose `store` has one.")
    ],
) -> None:
    """Copy a SQLite store into PostgreSQL, whole or not at all. The folder stays as it is."""
    from knowledge.policies.file import load_policies
    from knowledge.pseudonyms import KEY_FILE, KEY_NAME
    from knowledge.store.database import Database
    from knowledge.store.postgres.copying import copy
    from managed.lock import only_one

    origin, goal = Location.parse(folder), Location.parse(target)
    if not goal.server and goal.folder.exists():
        goal = store_of(load_policies([Path(target)]), origin)
    if origin.server or not goal.server:
        raise InputError("give a store's folder, then a postgresql:// URL or a policy with `store`")
    with (
        closing(Database(origin, create=False)) as source,
        only_one(origin.folder),
        closing(Database(Location(origin.folder, goal.server))) as copied,
    ):
        key = origin.folder / KEY_FILE
        counts = copy(source, copied, {KEY_NAME: key.read_bytes().hex()} if key.exists() else {})
    print(
        f"Copied {counted(counts['topics'], 'topic')} and {counted(counts['posts'], 'post')}, "
        f"{sum(counts.values()):,} rows in all, to {goal}."
    )
