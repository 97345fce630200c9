import sqlite3
from contextlib import closing
from importlib.util import find_spec

import pytest
import structlog

from knowledge.database import FILE_NAME, Database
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
    """The simulated flood, tracked for its first day."""
    from managed.sources.simulated import START

    run = Run(tmp_path_factory.mktemp("tracked"), small_simulation().posts)
    with closing(run.until(START + 86_400).database):
        yield run


@pytest.fixture
def database(tracked, tmp_path):
    """A copy of its store."""
    (tmp_path / "store").mkdir()
    with (
        closing(sqlite3.connect(tracked.database.folder / FILE_NAME)) as original,
        closing(sqlite3.connect(tmp_path / "store" / FILE_NAME)) as copy,
    ):
        original.backup(copy)
    with closing(Database(tmp_path / "store")) as database:
        yield database
