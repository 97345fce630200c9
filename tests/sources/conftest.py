from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from knowledge.policies.sources import Sources
from managed.sources import pacing
from managed.sources.registry import open_source
from tests.doubles import DOUBLES
from tests.sources.stage import Clock, world


@pytest.fixture
def clock(monkeypatch):
    """Simulated time, in which a source's short waits also pass."""
    clock = Clock()
    monkeypatch.setattr(pacing, "time", SimpleNamespace(sleep=clock.sleep))
    return clock


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def reopen(stack, clock, tmp_path):
    """Open a source on a running double."""

    def opened(double, **changes):
        settings = Sources(**{double.name: double.settings(tmp_path, **changes)})
        source = open_source(double.name, settings, tmp_path / "state", clock)
        stack.callback(source.close)
        return source

    return opened


@pytest.fixture
def connect(stack, clock, reopen):
    """Start a network's double, and open a source on it."""

    def connected(kind, posts=None, **changes):
        double = stack.enter_context(DOUBLES[kind](world() if posts is None else posts, clock))
        return reopen(double, **changes), double

    return connected
