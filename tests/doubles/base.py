"""What all doubles share. They use none of the product's matching, parsing or accounting."""

import json
import random
import socket
import struct
import threading
import unicodedata
from bisect import bisect_left, bisect_right
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import regex

FAULTS = ("429", "5xx", "reset", "hang", "trickle", "truncated", "expired")


@dataclass
class Meter:
    requests: int = 0
    faults: int = 0
    limited: int = 0  # requests refused for exceeding a real limit
    reads: int = 0  # posts billed; on a free network, posts served
    dollars: float = 0.0


@dataclass
class Request:
    method: str
    path: str
    params: dict
    token: str
    body: bytes

    def get(self, name, default=None):
        return self.params.get(name, [default])[0]


@dataclass
class Answer(Exception):
    """Returned, or raised to refuse a request early."""

    status: int
    body: object  # bytes are sent as they are
    headers: dict = field(default_factory=dict)


class Double:
    """A network that holds `posts`, each of which appears when `clock` reaches its date.

    with XDouble(posts, time.time, fail=0.3, seed=1) as double:
        policy["sources"] = {double.name: double.settings(folder, timeout=1)}
        ...
        assert stored == {double.id_of(post) for post in wanted}
        assert double.meter.dollars <= cap

    A share `fail` of requests meets one of `faults`. A reply lost on the way is still billed.
    Only Bluesky's tokens expire; elsewhere "expired" is a 5xx, and `revoked = True` ends a token.
    """

    name = ""  # under `sources` in a policy
    secret = "s3cret-of-the-double"

    def __init__(self, posts, clock, *, fail=0.0, seed=0, faults=FAULTS):
        self.posts = sorted(posts, key=lambda post: post.created_at)
        self.clock = clock
        self.fail = fail
        self.faults = faults
        self.meter = Meter()
        self.revoked = False
        self.script = deque()  # faults or `Answer`s for the next requests, in order
        self.requests = deque(maxlen=1_000)
        self.deleted = {}  # when, by row
        self.reactions = lambda post: (1, 2, 3)  # its comments, reposts and likes by now
        self.stopped = threading.Event()
        self.lock = threading.RLock()
        self.random = random.Random(seed)
        self.times = [post.created_at for post in self.posts]
        self._rows = {post.id: row for row, post in enumerate(self.posts)}
        self._by_id = {self.id_at(row): row for row in range(len(self.posts))}
        self._windows = {}
        self._headers = {}

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.double = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopped.set()
        self._server.shutdown()
        self._server.server_close()

    def settings(self, folder, **changes):
        """The source's section of a policy. Its secret is written to a file in `folder`."""
        file = folder / f"{self.name}.secret"
        file.write_text(self.secret + "\n")
        return {"url": self.url, **self.account(str(file)), **changes}

    def id_of(self, post):
        """The id under which the product knows a post that this double was fed."""
        return self.id_at(self._rows[post.id])

    def delete(self, post):
        with self.lock:
            self.deleted[self._rows[post.id]] = self.clock()

    # For the doubles of each network.

    def account(self, secret_file):
        return {"token_file": secret_file}

    def id_at(self, row):
        raise NotImplementedError

    def answer(self, request):
        """The body of a success."""
        raise NotImplementedError

    def throttled(self, reset):
        """The `Answer` to one request too many."""
        raise NotImplementedError

    def rate_headers(self, most, left, reset):
        return {}

    def expired(self):
        return Answer(503, b"<html>Service Unavailable</html>")

    def newest_first(self, start, end):
        last = min(bisect_left(self.times, end), bisect_right(self.times, self.clock()))
        rows = range(last - 1, bisect_left(self.times, start) - 1, -1)
        return (row for row in rows if row not in self.deleted)

    def figures(self, row, *names):
        return dict(zip(names, self.reactions(self.posts[row]), strict=True))

    def row_of(self, id_):
        row = self._by_id.get(id_)
        shown = row is not None and row not in self.deleted and self.times[row] <= self.clock()
        return row if shown else None

    def limit(self, name, most, seconds, announced=True):
        now = self.clock()
        reset, used = self._windows.get(name, (0, 0))
        if now >= reset:
            reset, used = now + seconds, 0
        self._windows[name] = (reset, used + 1)
        if announced:
            self._headers = self.rate_headers(most, max(most - used - 1, 0), reset)
        if used >= most:
            self.meter.limited += 1
            raise self.throttled(reset)

    def next_fault(self):
        self.meter.requests += 1
        fault = self.script.popleft() if self.script else None
        if fault is None and self.random.random() < self.fail:
            fault = self.random.choice(self.faults)
        self.meter.faults += isinstance(fault, str)
        return fault

    def respond(self, request):
        """The answer, and the fault that it will meet on its way."""
        with self.lock:
            self.requests.append(request)
            fault = self.next_fault()
            self._headers = {}
            if isinstance(fault, Answer):
                return fault, None
            if fault == "5xx":
                return Answer(self.random.choice((500, 502, 503)), b"<html>Oops</html>"), None
            if fault == "expired":
                return self.expired(), None
            try:
                if fault == "429":
                    self._headers = self.rate_headers(1, 0, self.clock() + 1)
                    raise self.throttled(self.clock() + 1)
                answer = Answer(200, self.answer(request))
            except Answer as refusal:
                answer = refusal
            answer.headers = {**self._headers, **answer.headers}
            return answer, fault


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(OSError):  # the client gave up, or was killed
            super().handle()

    def do_GET(self):
        double, address = self.server.double, urlsplit(self.path)
        request = Request(
            self.command,
            unquote(address.path),
            parse_qs(address.query, keep_blank_values=True),
            self.headers.get("Authorization", "").removeprefix("Bearer "),
            self.rfile.read(int(self.headers.get("Content-Length", 0))),
        )
        answer, fault = double.respond(request)
        body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        if fault == "truncated":
            body = body[: len(body) // 2]
        headers = {
            "Content-Type": "application/json",
            "Content-Length": len(body),
            **answer.headers,
        }
        lines = [f"HTTP/1.1 {answer.status} -", *(f"{a}: {b}" for a, b in headers.items()), "", ""]
        reply = "\r\n".join(lines).encode() + body
        self.close_connection = fault in ("reset", "hang", "trickle")
        if fault == "reset":
            self.wfile.write(reply[: len(reply) // 2])
            reset(self.connection)
        elif fault == "hang":
            self.connection.recv(1)  # until the client leaves
        elif fault == "trickle":
            for at in range(len(reply) - 1):
                self.wfile.write(reply[at : at + 1])
                if double.stopped.wait(0.05):
                    break
        else:
            self.wfile.write(reply)

    do_POST = do_GET


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def stamp(moment):
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def read_stamp(written):
    """None unless it is a full date and time with a zone."""
    with suppress(TypeError, ValueError):
        if (moment := datetime.fromisoformat(written)).tzinfo:
            return moment.timestamp()
    return None


@cache
def _words(text):
    bare = unicodedata.normalize("NFKD", regex.sub(r"https?://\S+", " ", text)).lower()
    bare = unicodedata.normalize("NFC", regex.sub(r"(?<=[a-z])\p{M}+", "", bare))
    return " {} ".format(" ".join(regex.findall(r"[#@]?\w+|\p{So}", bare)))


def says(post, term):
    """Whole tokens, whatever their case and accents. A word also finds its hashtag."""
    wanted, line = _words(term), _words(post.text)
    if regex.match(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]", term):
        return term in line
    return wanted in (line if term.startswith("#") else line.replace(" #", " "))


def is_by(post, author):
    return author.lower() in (post.author_id.lower(), (post.author_name or "").lower())


def links_to(post, domain):
    return any(urlsplit(link).hostname.removeprefix("www.") == domain for link in post.links)


def pieces(query):
    """Each word or quoted phrase of an AND-only query, with whether it is negated."""
    found = regex.findall(r'(-?)(?:"([^"]*)"|(\S+))', query)
    return [(bool(minus), phrase or word) for minus, phrase, word in found]
