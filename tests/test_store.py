"""The store's file, and the migrations that make it."""

import hashlib
import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from knowledge.errors import InputError
from knowledge.store.database import FILE_NAME, Database
from knowledge.store.schema import metadata
from managed.sources.mastodon_numbers import Numbers
from tests.released_store import contents, triggers, write_released


def test_the_migrations_make_the_declared_tables(tmp_path):
    with Database(tmp_path).read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_store_from_a_newer_version_is_left_alone(tmp_path):
    with Database(tmp_path).write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="newer topictrack"):
        Database(tmp_path)


@pytest.mark.sqlite
def test_a_file_that_is_no_store_is_named_and_kept(tmp_path):
    (tmp_path / FILE_NAME).write_text("notes " * 100)
    with pytest.raises(InputError, match="cannot be opened as a store"):
        Database(tmp_path)
    assert (tmp_path / FILE_NAME).read_text() == "notes " * 100


@pytest.mark.sqlite
def test_a_store_of_the_first_release_opens_whole(tmp_path):
    written = write_released(tmp_path / "store")
    assert all(written.values())
    with Database(tmp_path / "store", create=False).read() as connection:
        assert written.items() <= contents(connection).items()
        # As that release's own code made them.
        assert hashlib.sha256(triggers(connection).encode()).hexdigest()[:16] == "23c96728f72d638f"


@pytest.mark.sqlite
def test_mastodons_numbers_of_the_first_release_are_taken_in(tmp_path):
    write_released(folder := tmp_path / "store")
    files = [folder / f"mastodon-{server}.sqlite" for server in ("a.test", "b.test%3A81", "c.test")]
    for number, file in enumerate(files[:2]):
        with closing(sqlite3.connect(file)) as old, old:
            old.execute("CREATE TABLE numbers (uri TEXT PRIMARY KEY, number TEXT) WITHOUT ROWID")
            old.execute("INSERT INTO numbers VALUES ('post', ?)", [number])
    files[2].write_text("damaged " * 100)
    assert [Numbers(file).of(["post"]) for file in files] == [{"post": "0"}, {"post": "1"}, {}]
