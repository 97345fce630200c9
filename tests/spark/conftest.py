import sqlite3
from contextlib import closing
from importlib.util import find_spec

import pytest
import structlog

from console.store_commands import copy_store
from knowledge.records import Verdict
from knowledge.store import posts
from knowledge.store.database import FILE_NAME, Database
from knowledge.store.location import Location, Server
from tests.postgres.server import Postgres, binaries
from tests.tracking.rig import Run, small_simulation


@pytest.fixture(scope="session", autouse=True)
def needs_spark():
    if not all(map(find_spec, ("pyspark", "pyarrow", "pandas"))):
        pytest.skip("the `spark` extra is not installed")
    from managed.spark.session import has_java

    if not has_java():
        pytest.skip("Spark needs Java")
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("critical"))
    with pytest.MonkeyPatch.context() as patch:
        # These jobs are too short to repay Java's optimising compiler.
        patch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
        patch.setenv("OPENBLAS_NUM_THREADS", "1")
        yield
    structlog.reset_defaults()


@pytest.fixture(scope="session")
def spark():
    from managed.spark.session import started

    with started("local[2]", "tests") as session:
        yield session


@pytest.fixture(scope="session")
def tracked(tmp_path_factory):
    """The simulated flood, tracked for its first day, with enough rejected posts to learn from."""
    from managed.sources.simulated import START

    simulation = small_simulation()
    run = Run(tmp_path_factory.mktemp("tracked"), simulation.posts)
    others = [post for post in simulation.posts if post.id not in simulation.on_topic][:200]
    with closing(run.until(START + 86_400).database) as database:
        with database.write() as connection:
            numbers = posts.save(connection, others).numbers
            catches = [posts.Catch(numbers[post.id], post, (), False) for post in others]
            posts.hold(connection, "flood", "other", START, catches)
            posts.judge(connection, "flood", [Verdict(one.number, 0, False) for one in catches])
        yield run


@pytest.fixture(scope="session")
def server():
    if not binaries():
        pytest.skip("PostgreSQL is not installed")
    with Postgres() as running:
        yield running


@pytest.fixture
def database(request, tracked, tmp_path):
    """A copy of its store, on SQLite unless the test asks for PostgreSQL."""
    store = Location(tmp_path / "store")
    store.folder.mkdir()
    if getattr(request, "param", None) == "postgresql":
        store = Location(store.folder, Server(request.getfixturevalue("server").new_database()))
        copy_store(str(tracked.database.folder), str(store))
    else:
        with (
            closing(sqlite3.connect(tracked.database.folder / FILE_NAME)) as original,
            closing(sqlite3.connect(store.folder / FILE_NAME)) as copy,
        ):
            original.backup(copy)
    with closing(Database(store)) as database:
        yield database
