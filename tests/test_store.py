"""The store's file, and the migrations that make it."""

import hashlib
import importlib
import pkgutil

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

import knowledge
from knowledge.database import FILE_NAME, Database
from knowledge.errors import InputError
from knowledge.schema import metadata
from tests.released_store import contents, triggers, write_released


def test_the_migrations_make_the_declared_tables(tmp_path):
    for module in pkgutil.iter_modules(knowledge.__path__):
        importlib.import_module(f"knowledge.{module.name}")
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
