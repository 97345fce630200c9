"""`pytest --postgres` runs tests/postgres, and on PostgreSQL every other test that uses a store."""

import importlib
import os
from pathlib import Path

import pytest

POSTGRES = Path(__file__).parent / "postgres"
# These have no use for a server. Any other test, and so any new one, runs on both engines.
STORELESS = (
    "tests/sources/",
    "tests/test_dates.py",
    "tests/test_manual.py",
    "tests/test_policy.py",
    "tests/crawler/test_extraction.py",
    "tests/crawler/test_fetcher.py",
    "tests/crawler/test_guard.py",
    "tests/crawler/test_tree.py",
    "tests/engagement/test_rules.py",
    "tests/expiry/test_mentions.py",
    "tests/kafka/test_settings.py",
    "tests/crawler/test_command.py",  # the store of `crawl` is always a folder
    "tests/tracking/test_commands.py",  # so are those of `replay` and `demo`
    # Whole replays that vary only the posts. The file's other tests store an attack's verdicts.
    "tests/tracking/test_protection.py::test_an_attack_is_kept_out",
    "tests/tracking/test_protection.py::test_a_real_crowd_is_no_attack",
)


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="Test the store on PostgreSQL.")


def pytest_configure(config):
    config.addinivalue_line("markers", "sqlite: it is about SQLite's own files")


def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        if not config.getoption("postgres"):
            return "postgres" not in item.fixturenames
        return not (item.nodeid.startswith(STORELESS) or item.get_closest_marker("sqlite"))

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


@pytest.fixture(scope="session")
def postgres():
    from tests.postgres.server import Postgres

    with Postgres() as server:
        yield server


@pytest.fixture(scope="module", autouse=True)
def _engine(request):
    """The tests in tests/postgres say for themselves which store is where."""
    if not request.config.getoption("postgres") or POSTGRES in request.path.parents:
        yield
        return
    server = request.getfixturevalue("postgres")
    site = importlib.import_module("tests.postgres.site.sitecustomize")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(site.SERVER, server.url(""))
        patch.setenv("PYTHONPATH", str(POSTGRES / "site"), prepend=os.pathsep)
        yield


@pytest.fixture(autouse=True)
def _fresh_databases(request, _engine):
    """Drop what a test made, while it is still in memory. A module's own stores stay."""
    if not request.config.getoption("postgres"):
        yield
        return
    server, listing = request.getfixturevalue("postgres"), "SELECT datname FROM pg_database"
    before = set(server.execute(listing))
    yield
    for (name,) in set(server.execute(listing)) - before:
        server.execute(f"DROP DATABASE {name} WITH (FORCE)")
