"""Policies, posts and questions to the store, for the service's tests."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from sqlalchemy import text

from knowledge.policies.policy import Policy
from tests.sources.stage import post


def policy(topic="flood", **rules):
    return Policy(**{"topic": topic, "seeds": ["#flood"], "strategy": "seed-only", **rules})


def steady(start, end, every, words="#flood river", first=0):
    moments = range(int(start), int(end), every)
    return [post(number, at, f"{words} n{number}") for number, at in enumerate(moments, first)]


def ids_of(double):
    """Of the posts that the test gave it: Mastodon's double has one of its own too."""
    return {double.id_of(one) for one in double.posts if "#" in one.text}


def rows(database, query, **values):
    with database.read() as connection:
        return [tuple(row) for row in connection.execute(text(query), values)]


def held(database, topic="flood"):
    query = "SELECT id FROM verdicts JOIN posts ON number = post WHERE topic = :topic"
    return {id_ for (id_,) in rows(database, query, topic=topic)}


def health(database, topic="flood"):
    found = rows(database, "SELECT health FROM tracks WHERE topic = :topic", topic=topic)
    return found[0][0] if found else None


def eventually(condition):
    """The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + 90
    while not (found := condition()):
        if time.monotonic() > deadline:
            pytest.fail("it never happened")
        time.sleep(0.02)
    return found


class Pager(ThreadingHTTPServer):
    """Receives alerts on loopback, as Apprise's json:// sends them."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Receiver)
        self.url = f"json://user:pager-password@127.0.0.1:{self.server_port}/"
        self.status, self.refused, self.alerts = 200, 0, []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def titles(self):
        return [alert["title"].removeprefix("topictrack: ") for alert in self.alerts]


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        pager, alert = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = pager.status
        if status == 200:
            pager.alerts.append(alert)
        else:
            pager.refused += 1
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass
