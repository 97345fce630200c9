"""Jetstream's `/subscribe` on a websocket, beside an HTTP server for look-ups.

For `fail` and `script`, each connection is a request.
"""

import json
import logging
import threading
from bisect import bisect_left
from contextlib import suppress
from urllib.parse import parse_qs, urlsplit

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.doubles.base import Answer
from tests.doubles.bluesky import BlueskyDouble

MICRO = 1_000_000
POSTS = "app.bsky.feed.post"
QUIET = logging.Logger("double", logging.CRITICAL)


class JetstreamDouble(BlueskyDouble):
    name = "jetstream"
    retention = 36 * 3_600

    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self.connections = 0
        self._events = []  # time, row and operation, in order
        for row, moment in enumerate(self.times):
            after = self._events[-1][0] + 1 if self._events else 0
            if not self.posts[row].repost_of:
                self._events.append((max(int(moment * MICRO), after), row, "create"))

    def __enter__(self):
        super().__enter__()
        self._sockets = serve(
            self._stream, "127.0.0.1", 0, process_request=self._admit, logger=QUIET, close_timeout=0
        )
        threading.Thread(target=self._sockets.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        super().__exit__()
        self._sockets.shutdown()

    def settings(self, folder, **changes):
        port = self._sockets.socket.getsockname()[1]
        return {"url": f"ws://127.0.0.1:{port}", "lookup_url": self.url, **changes}

    def delete(self, post):
        with self.lock:
            super().delete(post)
            event = (int(self.clock() * MICRO) + 1, self._rows[post.id], "delete")
            self._events = sorted([*self._events, event])

    def _admit(self, connection, request):
        with self.lock:
            self.connections += 1
            connection.fault = fault = self.next_fault()
            connection.fault_after = self.random.randrange(4)
        if urlsplit(request.path).path != "/subscribe":
            return connection.respond(404, "Not found")
        if isinstance(fault, Answer) and fault.status != 101:
            return connection.respond(fault.status, "Refused")
        if fault in ("429", "5xx"):
            return connection.respond(429 if fault == "429" else 503, "Try later")
        return None

    def _stream(self, connection):
        params = parse_qs(urlsplit(connection.request.path).query)
        cursor = int(params.get("cursor", [self.clock() * MICRO])[0])
        messages = self._messages(cursor, params.get("wantedCollections"), connection)
        with suppress(ConnectionClosed):
            if isinstance(connection.fault, Answer):  # a 101, whose body lists the messages
                messages = (
                    one if isinstance(one, str) else json.dumps(one)
                    for one in connection.fault.body
                )
            for sent, message in enumerate(messages):
                if isinstance(connection.fault, str) and sent == connection.fault_after:
                    self._break(connection, message)
                    return
                connection.send(message)
            connection.recv()

    def _break(self, connection, message):
        if connection.fault == "reset":
            connection.socket.shutdown(2)
            return
        if connection.fault == "truncated":
            connection.send(message[: len(message) // 2])
        elif connection.fault == "expired":
            connection.send(json.dumps({"error": "ConsumerTooSlow", "message": "Too slow"}))
        connection.recv()  # until the client leaves

    def _messages(self, cursor, collections, connection):
        """The real stream is never quiet, so account events mark the time between posts."""
        cursor = max(cursor, int((self.clock() - self.retention) * MICRO))  # silently
        if cursor <= self.clock() * MICRO:
            yield self._tick(cursor)
        while not self.stopped.is_set():
            with self.lock:
                now, events = int(self.clock() * MICRO), self._events
            if now >= cursor:
                due = events[bisect_left(events, (cursor,)) : bisect_left(events, (now + 1,))]
                for event in due if collections in (None, [POSTS]) else ():
                    self.meter.reads += 1
                    yield self._commit(*event)
                yield self._tick(now)
                cursor = now + 1
            with suppress(TimeoutError):
                connection.recv(0.01)

    def _tick(self, at):
        return json.dumps({"did": "did:plc:other", "time_us": at, "kind": "identity"})

    def _commit(self, at, row, operation):
        commit = {"operation": operation, "collection": POSTS, "rkey": f"k{row}"}
        if operation == "create":
            commit["record"] = self.record_at(row)
        event = {"did": self.did_at(row), "time_us": at, "kind": "commit", "commit": commit}
        return json.dumps(event)
