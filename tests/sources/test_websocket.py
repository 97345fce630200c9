"""The batching websocket client, against another library's server."""

import ssl
import subprocess
import threading
import time
from contextlib import closing, suppress

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from knowledge.errors import PermanentError, TemporaryError
from managed.sources import websocket
from managed.sources.websocket import WebSocket
from tests.doubles.jetstream import QUIET


@pytest.fixture
def address(stack):
    def started(talk, **options):
        def handle(connection):
            with suppress(ConnectionClosed):
                talk(connection)

        server = stack.enter_context(serve(handle, "127.0.0.1", 0, logger=QUIET, **options))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return f"127.0.0.1:{server.socket.getsockname()[1]}"

    return started


def heard(url):
    """The messages, and why they ended."""
    deadline, messages = time.monotonic() + 20, []
    with closing(WebSocket("feed", url, deadline)) as socket, pytest.raises(TemporaryError) as end:
        while True:
            messages += socket.receive(deadline)
    return messages, str(end.value)


def test_fragments_are_joined_and_pings_answered(address):
    def talk(connection):
        connection.send(["fl", "ö", "od"])
        if connection.ping().wait(10):
            connection.send(b"x" * 2**21)

    messages, why = heard(f"ws://{address(talk)}")
    assert messages == ["flöod".encode(), b"x" * 2**21]
    assert "the server closed it" in why


@pytest.mark.parametrize("message", ["x" * 2_000, ["x" * 600] * 4])
def test_a_message_past_the_limit_ends_the_connection(address, monkeypatch, message):
    def talk(connection):
        for one in ("before", message, "after"):
            connection.send(one)
            time.sleep(0.002)  # so that they are received apart

    monkeypatch.setattr(websocket, "MOST_MESSAGE_BYTES", 1_000)
    assert heard(f"ws://{address(talk)}")[0] == [b"before"]


@pytest.mark.parametrize(
    ("status", "error"), [(404, PermanentError), (429, TemporaryError), (503, TemporaryError)]
)
def test_refusals_are_sorted_by_what_should_happen_next(address, status, error):
    def refuse(connection, _):
        response = connection.respond(status, "No")
        response.headers["Retry-After"] = "7"
        return response

    with pytest.raises(error, match=f"status {status}") as refusal:
        heard(f"ws://{address(None, process_request=refuse)}")
    assert error is PermanentError or refusal.value.retry_after == 7


def test_a_certificate_is_checked(address, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test"
    files = ["-keyout", key, "-out", certificate, "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command.split(), *files], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    url = f"wss://{address(lambda connection: connection.send('hello'), ssl=context)}"
    with pytest.raises(TemporaryError, match="certificate"):
        heard(url)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert heard(url)[0] == [b"hello"]


def test_a_proxy_is_used_and_its_password_never_shown(address, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    for proxy in (f"http://me:hush@{address(None)}", "gopher://me:hush@127.0.0.1:1"):
        monkeypatch.setenv("ws_proxy", proxy)
        with pytest.raises(TemporaryError) as failure:
            heard(f"ws://{address(lambda connection: None)}")
        assert "hush" not in str(failure.value)
