from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from knowledge.store.database import Database
from managed.sources import pacing
from tests.engagement.rig import Rig
from tests.sources.stage import Clock


@pytest.fixture
def rig(tmp_path, monkeypatch):
    """Makes a topic on a network's double, in simulated time."""
    clock = Clock()
    monkeypatch.setattr(pacing, "time", SimpleNamespace(sleep=clock.sleep))
    with ExitStack() as stack:
        database = stack.enter_context(closing(Database(tmp_path / "store", durable=False)))
        yield lambda kind, posts, **options: Rig(stack, database, clock, kind, posts, **options)
