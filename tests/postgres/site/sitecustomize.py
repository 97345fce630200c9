"""Under `pytest --postgres`, every folder stands for a database on the tests' server.

Python runs this file in each process that a test starts, so those see the same stores.
"""

import hashlib
import os
from contextlib import suppress

from knowledge.store.location import Location, Server

SERVER = "TOPICTRACK_TEST_SERVER"  # its URL, without a database


def on_the_server(store):
    store = store if isinstance(store, Location) else Location(store)
    if store.server or not (server := os.environ.get(SERVER)):
        return store
    import psycopg

    name = "folder_" + hashlib.sha256(bytes(store.folder.resolve())).hexdigest()[:16]
    taken = psycopg.errors.DuplicateDatabase, psycopg.errors.UniqueViolation
    with psycopg.connect(f"{server}postgres", autocommit=True) as connection, suppress(*taken):
        connection.execute(f"CREATE DATABASE {name} TEMPLATE migrated STRATEGY FILE_COPY")
    return Location(store.folder, Server(server + name))


Location.of = staticmethod(on_the_server)
