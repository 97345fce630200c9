"""A small web on loopback. Whatever a test's code dials, it reaches this one server or nothing."""

import socket
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from knowledge.store.database import Database

PUBLIC = "93.184.216.34"
BIRDS = "feathers nest wings beak eggs migration plumage song flock chicks"
TRAINS = "locomotive railway station freight track steam carriage signal tunnel gauge"


class Web:
    def __init__(self):
        self.routes = {}  # by path, or by host and path: (status, headers, body), or a function
        self.requests = []  # (host, path, when, headers)
        self.names = {}  # what the resolver answers; any other name is public
        self.dialled = []
        web = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                host = self.headers["Host"]
                web.requests.append((host, self.path, time.monotonic(), self.headers))
                route = web.routes.get(host + self.path) or web.routes.get(self.path)
                with suppress(OSError):
                    if callable(route):
                        route = route(self)
                    status, headers, body = route or (404, {}, "")
                    self.send_response(status)
                    for name, value in {"Content-Type": "text/html", **headers}.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(body.encode() if isinstance(body, str) else body)

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.destination = self.server.server_address  # of every connection
        self.origin = f"http://127.0.0.1:{self.server.server_port}"

    @property
    def paths(self):
        return [path for _, path, *_ in self.requests if path != "/robots.txt"]

    def page(self, path, text="words", links=(), title=None):
        anchors = "".join(f'<li><a href="{to}">{to.strip("/")}</a>' for to in links)
        self.routes[path] = (200, {}, f"<title>{title or path}</title><p>{text}<ul>{anchors}</ul>")

    def redirect(self, path, target):
        self.routes[path] = (302, {"Location": target}, "")

    def two_subjects(self, size=30):
        """Pages /0, /2... are on birds and /1, /3... on trains. A third of the links cross over."""
        for number in range(2 * size):
            words = (TRAINS if number % 2 else BIRDS).split()
            said = " ".join(words[(number // 2 + step) % 10] for step in range(7))
            links = [f"/{(number + step) % (2 * size)}" for step in (7, 2, 4, 13, 6, 10)]
            self.page(f"/{number}", f"This is about the {said}.", links)


@pytest.fixture(autouse=True)
def web(monkeypatch):
    web = Web()
    real_resolve, real_connect = socket.getaddrinfo, socket.socket.connect

    def resolve(host, port, *_, **__):
        host = host.decode() if isinstance(host, bytes) else host
        with suppress(socket.gaierror):  # a number in any spelling, which needs no look-up
            return real_resolve(host, port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)
        answer = web.names.get(host, [PUBLIC])
        if not (answer := answer() if callable(answer) else answer):
            raise socket.gaierror(socket.EAI_NONAME, "no such name")
        return [entry for address in answer for entry in resolve(address, port)]

    def connect(self, address):
        web.dialled.append(address[:2])
        if self.family != socket.AF_INET:
            raise ConnectionRefusedError
        return real_connect(self, web.destination)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(socket.socket, "connect", connect)
    threading.Thread(target=web.server.serve_forever, args=(0.01,), daemon=True).start()
    yield web
    web.server.shutdown()
    web.server.server_close()


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path / "store", durable=False)) as database:
        yield database
