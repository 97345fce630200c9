import pytest

from tests.doubles.kafka import Cluster
from tests.service.conftest import database, pager, stack  # noqa: F401 (fixtures)
from tests.sources.conftest import clock, reopen  # noqa: F401 (fixtures)


@pytest.fixture
def cluster(stack):  # noqa: F811 (a fixture)
    return stack.enter_context(Cluster(3))
