"""Naming a store, and connecting to it."""

import json
import sys
import time
from pathlib import Path

import pytest

from knowledge.errors import InputError
from knowledge.policies.file import load_policy
from knowledge.store import tracks
from knowledge.store.database import Database
from knowledge.store.location import PASSWORD, Location, Server, store_of
from knowledge.store.opening import open_for
from tests.doubles import DOUBLES
from tests.postgres.server import GUARDED
from tests.service.scene import policy

ONE, OTHER = "postgresql://db.example/one", "postgresql://db.example/other"


@pytest.mark.parametrize(
    "typed",
    [
        "postgresql://me:hunter2@db.example/one",
        "postgres://me:hun/ter2#?@db.example/one",
        "postgresql://db.example/one?password=hunter2",
        "postgresql://db.example/one?sslmode=require&sslpass%77ord=hunter2",
        "host=db.example password=hunter2",
        "postgresql:/me:hunter2@db.example/one",
        "mysql://me:hunter2@db.example/one",
    ],
)
def test_a_password_is_refused_and_not_repeated(typed, tmp_path):
    file = tmp_path / "flood.yaml"
    file.write_text(json.dumps({"seeds": ["#flood"], "store": {"url": typed}}))
    for attempt in (lambda: Location.parse(typed), lambda: load_policy(file)):
        with pytest.raises(InputError, match="URL") as refusal:
            attempt()
        assert "ter2" not in str(refusal.value)


def test_spellings_of_a_url_and_of_a_folder():
    for scheme in ("postgres", " PostgreSQL", "postgresql+psycopg"):
        assert Location.parse(f"{scheme}://db.example/one").server == Server(ONE)
    assert Location.parse("postgresql://me@[::1]:5433,db.example/one").server
    for name in ("postgres", "data/postgresql", "a:b"):
        assert Location.parse(name) == Location(Path(name))


def test_policies_and_the_option_must_agree(tmp_path):
    one, other = policy("a", store={"url": ONE}), policy("b", store={"url": OTHER})
    assert store_of([one], tmp_path) == Location(tmp_path, Server(ONE))
    assert store_of([one, policy()], Location.parse(ONE)).server == Server(ONE)
    for policies in ([one, other], [policy(), one]):
        with pytest.raises(InputError, match="differ in `store`"):
            store_of(policies, tmp_path)
    with pytest.raises(InputError, match="--store or TOPICTRACK_STORE"):
        store_of([one], Location.parse(OTHER))


def test_a_missing_driver_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(InputError, match=r"topictrack\[postgres\]"):
        Database(Location.parse(ONE))


def test_each_place_for_the_password(postgres, tmp_path, monkeypatch):
    password = "p@ss w/rd%"
    postgres.execute(f"CREATE ROLE {GUARDED} LOGIN PASSWORD '{password}'")
    url = postgres.new_database(GUARDED)
    for name, text in ((PASSWORD, password), ("pgpass", f"*:*:*:{GUARDED}:{password}")):
        (tmp_path / name).write_text(text + "\n")
        (tmp_path / name).chmod(0o600)
    for variable, value in (
        (PASSWORD, password),
        ("PGPASSWORD", password),
        ("PGPASSFILE", tmp_path / "pgpass"),
        ("CREDENTIALS_DIRECTORY", tmp_path),
    ):
        with monkeypatch.context() as patch:
            patch.setenv(variable, str(value))
            Database(Location(tmp_path, Server(url))).close()
    Database(Location(tmp_path, Server(url, password_file=tmp_path / PASSWORD))).close()
    with pytest.raises(InputError, match="set the environment variable OTHER"):
        Database(Location(tmp_path, Server(url, "OTHER")))
    monkeypatch.setenv(PASSWORD, "mistaken")
    with pytest.raises(InputError, match="password authentication failed") as refusal:
        Database(Location(tmp_path, Server(url)))
    assert "mistaken" not in str(refusal.value)


def test_databases_that_will_not_do_are_named(postgres, url, tmp_path):
    latin = "TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C' LOCALE_PROVIDER libc"
    for address, cause in (
        (url, "holds no store"),
        (postgres.url("absent"), "does not exist"),
        (postgres.url(""), "names no database"),
        (f"{url}?colour=red", "colour"),
        (postgres.new_database(options=latin), "ENCODING 'UTF8'"),
    ):
        with pytest.raises(InputError, match=cause):
            Database(Location(tmp_path, Server(address)), create=False)


def test_a_topic_is_not_bought_again_for_want_of_a_copy(url, tmp_path):
    with Database(tmp_path).write() as connection:
        tracks.begin(connection, policy(), "x", "x", "x", 0)
    with pytest.raises(InputError, match="copy-store"):
        open_for([policy(store={"url": url})], tmp_path)
    open_for([policy("new", store={"url": url})], tmp_path).close()


def test_check_verifies_the_store(stack, postgres, url, tmp_path, topictrack):
    double, file = stack.enter_context(DOUBLES["x"]([], time.time)), tmp_path / "flood.yaml"
    rules = {"seeds": ["#flood"], "sources": {"x": double.settings(tmp_path)}}
    file.write_text(json.dumps({**rules, "store": {"url": url}}))
    assert f"{url}: the store can be written, on PostgreSQL" in topictrack("check", file)
    postgres.execute(f"ALTER DATABASE {url.split('/')[-1]} SET default_transaction_read_only = on")
    assert "read-only" in topictrack("check", file, "--no-preview", code=1)
