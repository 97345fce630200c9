"""Opening the store that some policies name, in order to spend from it."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from sqlalchemy import select

from knowledge.errors import InputError
from knowledge.policies.policy import Policy
from knowledge.store.database import FILE_NAME, Database
from knowledge.store.location import Location, store_of
from knowledge.store.schema import tracks


def open_for(policies: Sequence[Policy], given: Path | Location) -> Database:
    """Refuses to start afresh on a server what the folder has paid for."""
    store = store_of(policies, given)
    database = Database(store)
    if store.server and (store.folder / FILE_NAME).exists():
        with closing(Database(store.folder)) as local:
            left_behind = _tracked(local) - _tracked(database)
        if topics := sorted(left_behind & {policy.topic for policy in policies}):
            database.close()
            raise InputError(
                f"the topic {topics[0]!r} has its posts and its spend in {store.folder}, and not "
                f"in {store}: bring them with `topictrack copy-store`, or to start afresh, set "
                "`store` in the policy and give --store another folder"
            )
    return database


def _tracked(database: Database) -> set[str]:
    with database.read() as connection:
        return set(connection.scalars(select(tracks.c.topic)))
