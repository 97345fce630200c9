"""`topictrack run` as a real process, with signals and systemd's socket."""

import contextlib
import json
import os
import queue
import resource
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import httpx
import pytest

from benchmarks.kills import ALL_NETWORKS, survive
from knowledge.store.erasure import erase
from knowledge.times import DAY
from tests.doubles import DOUBLES
from tests.service.scene import eventually, health, held, ids_of, rows, steady

COMMAND = str(Path(sys.executable).with_name("topictrack"))


class Daemon(subprocess.Popen):
    """Its log is a pipe, as under systemd, and `said` fills from it."""

    def __init__(self, *arguments, store, program=(COMMAND,), **variables):
        command = [*program, "run", *map(str, arguments), "--store", store]
        super().__init__(command, stderr=subprocess.PIPE, text=True, env=os.environ | variables)
        self.said = []
        self._reader = threading.Thread(target=lambda: self.said.extend(self.stderr), daemon=True)
        self._reader.start()

    def stop(self):
        self.terminate()
        return self.finish()

    def finish(self):
        self.wait(90)
        self._reader.join()
        return self.returncode

    def __exit__(self, *_):
        self.kill()
        self.finish()
        self.stderr.close()


def recent():
    return steady(time.time() - DAY, time.time() - 600, 900)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def test_life_under_systemd(stack, tmp_path, database, pager):
    double = stack.enter_context(DOUBLES["x"](recent(), time.time))
    manager = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    manager.bind(f"\0topictrack-test-{os.getpid()}")
    manager.settimeout(90)
    messages = queue.SimpleQueue()

    def listen():  # all the time, as systemd does: an unread socket fills, and then drops messages
        with contextlib.suppress(OSError):
            while True:
                messages.put(manager.recv(4096))

    threading.Thread(target=listen, daemon=True).start()

    def hear(wanted):
        while wanted not in (lines := messages.get(timeout=90).decode().split("\n")):
            assert lines == ["WATCHDOG=1"]

    credentials, folder, port = tmp_path / "credentials", tmp_path / "policies", free_port()
    credentials.mkdir(), folder.mkdir()
    (credentials / "X_BEARER_TOKEN").write_text(double.secret)
    source = {"x": {"url": double.url, "cap": {"dollars": 50, "per": "month"}}}
    rules = json.dumps({"seeds": ["#flood"], "strategy": "seed-only", "sources": source})
    (folder / "flood.yaml").write_text(rules)
    environment = {
        "NOTIFY_SOCKET": f"@topictrack-test-{os.getpid()}",
        "WATCHDOG_USEC": "300000",
        "CREDENTIALS_DIRECTORY": str(credentials),
        "X_BEARER_TOKEN": "",
    }
    daemon = stack.enter_context(
        Daemon(folder, "--metrics", port, store=database.folder, **environment)
    )
    hear("READY=1")
    hear("WATCHDOG=1")
    eventually(lambda: held(database) == ids_of(double))
    kept = ids_of(double)
    with database.write() as connection:
        erase(connection, "x", [kept.pop()], time.time())
    metrics = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text
    assert f'topictrack_posts{{topic="flood"}} {len(kept)}.0' in metrics
    if not database.is_shared:
        second = stack.enter_context(Daemon(folder, store=database.folder))
        assert second.finish() == 1
        assert "already running" in second.said[-1]

    (folder / "flood.yaml").write_text("seeds: [#flood]")
    daemon.send_signal(signal.SIGHUP)
    hear("RELOADING=1")
    hear("READY=1")
    eventually(lambda: pager.titles == ["a reload failed"])
    assert "flood.yaml, line 1" in pager.alerts[0]["message"]
    assert health(database) != "ended"

    (folder / "flood.yaml").unlink()
    (folder / "renamed.yaml").write_text(rules)
    daemon.send_signal(signal.SIGHUP)
    hear("RELOADING=1")
    hear("READY=1")
    eventually(lambda: health(database) == "ended" and held(database, "renamed") == kept)

    daemon.terminate()
    hear("STOPPING=1")
    assert daemon.finish() == 0
    assert "job failed" not in {json.loads(line)["event"] for line in daemon.said}
    written = b"".join(file.read_bytes() for file in database.folder.iterdir())
    for secret in (double.secret, "pager-password"):
        assert secret not in "".join(daemon.said) + metrics
        assert secret.encode() not in written


def test_a_seed_and_a_server_are_enough_and_sigterm_finishes_the_page(stack, database):
    double = stack.enter_context(DOUBLES["mastodon-tags"](recent(), time.time))
    answer, is_asked, go_on = double.answer, threading.Event(), threading.Event()

    def slowly(request):
        if request.path.endswith("/flood"):
            is_asked.set()
            go_on.wait(90)
        return answer(request)

    double.answer = slowly
    arguments = ("--seed", "#Flood", "--mastodon", double.url)
    daemon = stack.enter_context(Daemon(*arguments, store=database.folder))
    eventually(is_asked.is_set)
    daemon.terminate()
    eventually(lambda: any('"stopping"' in line for line in daemon.said))
    go_on.set()
    assert daemon.finish() == 0
    assert len(held(database)) == 40


@pytest.mark.sqlite
def test_a_store_that_cannot_grow_is_outlasted(stack, tmp_path, database, pager):
    double = stack.enter_context(DOUBLES["mastodon-tags"](recent(), time.time))
    answer, is_limited = double.answer, threading.Event()
    double.answer = lambda request: is_limited.wait(90) and answer(request)
    arguments = ("--seed", "#flood", "--mastodon", double.url)
    daemon = stack.enter_context(Daemon(*arguments, store=database.folder))
    eventually(lambda: double.requests)
    unlimited = resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (1_000, unlimited[1]))
    is_limited.set()
    eventually(lambda: pager.alerts)
    assert "The store cannot be used" in pager.alerts[0]["message"]
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, unlimited)
    eventually(lambda: held(database) == ids_of(double) and len(pager.alerts) > 1)
    assert pager.titles[1] == f"recovered: {pager.titles[0]}"
    assert daemon.stop() == 0
    assert rows(database, "PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize("tight_cap", [False, True])
def test_kills_and_faults_lose_nothing_and_exceed_no_cap(tight_cap, tmp_path):
    networks = ["x"] if tight_cap else ALL_NETWORKS
    found = survive(tmp_path, 4, seed=1, networks=networks, tight_cap=tight_cap)
    assert found.faults
    assert 0 < found.billed <= found.booked <= found.cap
    assert (found.duplicated, found.unjudged) == (0, 0)
    assert (bool(found.lost), bool(found.gaps)) == (tight_cap, tight_cap)
