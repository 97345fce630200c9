import pytest
import structlog

from tests.tracking.rig import Run, small_simulation


@pytest.fixture(autouse=True)
def quiet():
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("critical"))
    yield
    structlog.reset_defaults()


@pytest.fixture
def simulation():
    return small_simulation()


@pytest.fixture
def run(tmp_path, simulation):
    """Makes a tracker on the simulated stream, or on other posts."""

    def make(posts=None, folder="store", **options):
        return Run(tmp_path / folder, posts or simulation.posts, **options)

    return make
