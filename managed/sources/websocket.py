"""A websocket that is read in batches, and only while it is asked.

What is not asked for waits in the operating system's buffers, which hold the server back.
"""

import asyncio
import logging
import time
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from picows import (
    WSCloseCode,
    WSError,
    WSFrame,
    WSHandshakeError,
    WSInvalidURL,
    WSListener,
    WSMsgType,
    WSTransport,
    ws_connect,
)
from python_socks import ProxyError

from knowledge.errors import PermanentError, TemporaryError
from managed.sources.transport import USER_AGENT, quoted, seconds_in

T = TypeVar("T")
MOST_MESSAGE_BYTES = 8 * 2**20
_BATCH_BYTES = 2**19
_WHOLE = (WSMsgType.TEXT, WSMsgType.BINARY)
# At debug level it would log every post, and with it one that is later deleted.
_QUIET = logging.Logger("websocket", logging.CRITICAL)


class _Inbox(WSListener):
    def __init__(self) -> None:
        self.messages: list[bytes] = []
        self.ended = ""  # why
        self._news = asyncio.Event()
        self._begun = bytearray()

    def on_ws_frame(self, transport: WSTransport, frame: WSFrame) -> None:
        # Frames still come for a moment after we, or picows on a bad frame, have ended it.
        if self.ended or transport.is_close_frame_sent:
            return
        if not self.messages:
            self._news.set()
        kind = frame.msg_type
        if kind in _WHOLE and frame.fin:
            self.messages.append(frame.get_payload_as_bytes())
        elif kind in (*_WHOLE, WSMsgType.CONTINUATION):
            self._begun += frame.get_payload_as_bytes()
            if len(self._begun) > MOST_MESSAGE_BYTES:
                self._end(transport, "a message is too long")
            elif frame.fin:
                self.messages.append(bytes(self._begun))
                self._begun.clear()
        elif kind == WSMsgType.CLOSE:
            self._end(transport, "the server closed it")

    def on_ws_disconnected(self, transport: WSTransport) -> None:
        self.ended = self.ended or "it was cut off"
        self._news.set()

    async def wait(self, seconds: float) -> None:
        self._news.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._news.wait()

    def _end(self, transport: WSTransport, reason: str) -> None:
        self.ended = reason
        transport.disconnect(graceful=False)


class WebSocket:
    """For one thread at a time. Deadlines are of `time.monotonic`."""

    def __init__(self, name: str, url: str, deadline: float) -> None:
        self._name = name
        self._inbox = _Inbox()
        # Topics call from their own threads, and picows must stay on the one that connected.
        self._thread, self._runner = ThreadPoolExecutor(1, name), asyncio.Runner()
        try:
            self._transport = self._run(self._open(url, deadline))
        except (OSError, ValueError, WSError, ProxyError) as error:
            self._stop()
            raise self._refusal(error) from None

    def receive(self, deadline: float) -> list[bytes]:
        """The messages that have come: at least one."""
        inbox = self._inbox
        while (left := deadline - time.monotonic()) > 0:
            if inbox.messages:
                messages, inbox.messages = inbox.messages, []
                return messages
            if inbox.ended:
                raise self._lost(inbox.ended)
            self._run(inbox.wait(left))
        raise self._lost("no news in time")

    def close(self) -> None:
        self._run(self._leave())
        self._stop()

    async def _open(self, url: str, deadline: float) -> WSTransport:
        async with asyncio.timeout(deadline - time.monotonic()):
            transport, _ = await ws_connect(
                lambda: self._inbox,
                url,
                websocket_handshake_timeout=max(deadline - time.monotonic(), 0.001),
                logger_name=_QUIET,
                max_frame_size=MOST_MESSAGE_BYTES,
                extra_headers={"User-Agent": USER_AGENT},
                proxy=_proxy_for(url),
                read_buffer_init_size=_BATCH_BYTES,
            )
        return transport

    async def _leave(self) -> None:
        self._transport.send_close(WSCloseCode.OK)
        self._transport.disconnect(graceful=False)
        with suppress(OSError, WSError):  # how it ended is of no more interest
            await self._transport.wait_disconnected()

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        return self._thread.submit(self._runner.run, work).result()

    def _stop(self) -> None:
        self._thread.submit(self._runner.close)
        self._thread.shutdown(wait=False)  # a name may still be being resolved

    def _refusal(self, error: Exception) -> TemporaryError | PermanentError:
        if isinstance(error, TimeoutError):
            return self._lost("no news in time")
        if isinstance(error, WSInvalidURL):  # its words may hold a proxy's password
            return self._lost("the address of the server or of the proxy cannot be used")
        if not isinstance(error, WSHandshakeError) or not error.response:
            return self._lost(quoted(error))
        status = int(error.response.status)
        message = f"{self._name}: the server refused the connection with status {status}."
        if 200 <= status < 500 and status not in (408, 429):
            return PermanentError(f"{message} Check `url`.")
        wait = seconds_in(error.response.headers.get("Retry-After"))
        return TemporaryError(message, retry_after=wait)

    def _lost(self, cause: str) -> TemporaryError:
        return TemporaryError(f"{self._name}: the connection failed: {cause}.")


def _proxy_for(url: str) -> str | None:
    address, proxies = urlsplit(url), getproxies()
    if proxy_bypass(address.netloc):
        return None
    schemes = (address.scheme, "https", *(["http"] if address.scheme == "ws" else []))
    return next((proxies[scheme] for scheme in schemes if scheme in proxies), None)
