import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from knowledge.store.database import Database
from knowledge.store.location import Location, Server


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def url(postgres):
    return postgres.new_database()


@pytest.fixture
def connect(stack, url, tmp_path):
    """Opens the store anew, as another daemon would."""

    def connect(name="machine"):
        return stack.enter_context(closing(Database(Location(tmp_path / name, Server(url)))))

    return connect


@pytest.fixture
def topictrack(tmp_path, monkeypatch):
    """Runs the real command, for all that it printed."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))

    def run(*arguments, code=0):
        command = [Path(sys.executable).with_name("topictrack"), *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
        assert (done.returncode, "Traceback" in done.stderr) == (code, False), done.stderr
        return done.stdout + done.stderr

    return run
