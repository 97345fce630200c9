"""From SQLite into PostgreSQL, whole or not at all."""

import json
import secrets
from contextlib import closing

import pytest

from console.store_commands import copy_store
from knowledge.errors import InputError
from knowledge.records import Entry, Post
from knowledge.store import erasure, journal, posts, schema
from knowledge.store.database import Database
from knowledge.store.share import LeasedShare
from managed.lock import only_one
from tests.released_store import contents, write_released


@pytest.fixture
def folder(tmp_path):
    write_released(tmp_path / "old", "head")
    return tmp_path / "old"


def everything(database):
    with database.read() as connection:
        return contents(connection)


def test_every_row_arrives_and_both_stores_go_on_alike(folder, url, connect):
    copy_store(str(folder), url)
    both = Database(folder), connect()
    assert all(everything(both[0]).values())
    assert everything(both[0]) == everything(both[1])
    for database in both:
        with database.write() as connection:
            post = Post("x", "new", 7_199, "", "a\0b")
            number = posts.save(connection, [post]).numbers["new"]
            posts.hold(connection, "t", "x", 0, [posts.Catch(number, post, ["a"], by_seed=True)])
            journal.record(connection, "t", "x", 0, [Entry("event", "reason")])
            erasure.erase_unheld(connection, [1, 2, 3], 5)
            connection.execute(schema.verdicts.delete().where(schema.verdicts.c.post < 9))
    assert everything(both[0]) == everything(both[1])


def test_exports_and_pseudonyms_are_the_same_after_a_copy(tmp_path, url, topictrack, monkeypatch):
    folder, file, policy = tmp_path / "store", tmp_path / "in.jsonl", tmp_path / "flood.yaml"
    rows = [{"id": n, "created_at": 1.7e9 + n, "author": "al", "text": "@bo hi"} for n in range(9)]
    file.write_text("\n".join(map(json.dumps, rows)))
    policy.write_text(f'seeds: ["#flood"]\nstore:\n  url: {url}\n')
    topictrack("import", file, "--topic", "flood", "--store", folder)
    before = topictrack("export", "--pseudonyms", "--store", folder)
    assert "1 topic and 9 posts" in topictrack("copy-store", folder, policy)
    monkeypatch.setenv("TOPICTRACK_STORE", url)
    assert "@user_" in before
    assert topictrack("export", "--pseudonyms") == before


def test_a_row_that_is_refused_leaves_nothing(folder, url, connect):
    with Database(folder).write() as connection:
        connection.execute(
            schema.yields.insert().values(("t", "s", secrets.token_hex(9_000), "", 1))
        )
    with pytest.raises(InputError, match="nothing was copied: the table yields"):
        copy_store(str(folder), url)
    assert not any(everything(connect()).values())


def test_stores_in_use_are_refused(folder, url, connect, tmp_path):
    with only_one(folder), pytest.raises(InputError, match="already running"):
        copy_store(str(folder), url)
    with closing(LeasedShare(connect())) as share:
        share.want(["flood"])
        with pytest.raises(InputError, match="a daemon is running"):
            copy_store(str(folder), url)
        share.want([])
    with pytest.raises(InputError, match="holds no store"):
        copy_store(str(tmp_path / "typo"), url)
    copy_store(str(folder), url)
    with pytest.raises(InputError, match="already holds data"):
        copy_store(str(folder), url)
