from contextlib import ExitStack, closing

import pytest

from knowledge.store.database import Database
from tests.service.scene import Pager


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def database(stack, tmp_path):
    return stack.enter_context(closing(Database(tmp_path / "store", durable=False)))


@pytest.fixture
def pager(stack, monkeypatch):
    pager = stack.enter_context(Pager())
    stack.callback(pager.shutdown)
    monkeypatch.setenv("TOPICTRACK_ALERT_URLS", pager.url)
    return pager
