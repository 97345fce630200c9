"""The one HTTP client of the live sources: a single try, within a deadline and a size limit."""

import asyncio
import logging
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import httpx

from knowledge.errors import PermanentError, TemporaryError
from knowledge.secrets import redact
from managed.formats import decoded

USER_AGENT = "topictrack"
MOST_BYTES = 32 * 2**20
Params = Mapping[str, str | int | list[str] | None]

# It logs headers and status lines as they come, and a server may echo a token in them.
for _library in ("httpx", "httpcore"):
    logging.getLogger(_library).setLevel(logging.WARNING)


@dataclass(frozen=True, slots=True, repr=False)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: Any  # decoded JSON; None where the reply was something else

    @property
    def fields(self) -> dict[str, Any]:
        """The body if it is a JSON object; else an empty one."""
        return self.body if isinstance(self.body, dict) else {}

    def json(self) -> Any:
        """As tweepy asks for it."""
        return self.body


class Transport:
    """Runs requests on an event loop of its own, the one way to cut off a reply at any point."""

    def __init__(self, source: str, timeout: float, *, billed: bool = False) -> None:
        self._source = source
        self._timeout = timeout
        self._billed = billed
        headers = {"User-Agent": USER_AGENT, "Accept-Encoding": "gzip"}
        self._client = httpx.AsyncClient(headers=headers, timeout=None)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name=source, daemon=True)
        self._thread.start()
        self._closing = threading.Lock()
        self._closed = False

    def send(
        self,
        method: str,
        url: str,
        params: Params | None = None,
        token: str | None = None,
        body: Any = None,
    ) -> Reply:
        """Any reply but a redirect or a server's fault. A success always has a JSON body."""
        if token and not (token.isascii() and token.isprintable() and " " not in token):
            raise PermanentError(f"{self._source}: the token holds a space or a stray character.")
        request = self._client.build_request(
            method,
            url,
            params={name: value for name, value in (params or {}).items() if value is not None},
            headers={"Authorization": f"Bearer {token}"} if token else None,
            json=body,
        )
        with self._closing:
            if self._closed:
                raise TemporaryError(f"{self._source}: the source has been closed.")
            pending = asyncio.run_coroutine_threadsafe(self._exchange(request), self._loop)
        response, content = pending.result()
        return self._checked(Reply(response.status_code, response.headers, decoded(content)))

    def close(self) -> None:
        with self._closing:
            if self._closed:
                return
            self._closed = True
        asyncio.run_coroutine_threadsafe(self._shut_down(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _shut_down(self) -> None:
        # Requests under way are let finish, since they may have been paid for.
        await asyncio.gather(
            *asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True
        )
        await self._client.aclose()
        await self._loop.shutdown_asyncgens()

    async def _exchange(self, request: httpx.Request) -> tuple[httpx.Response, bytearray]:
        sent = False

        async def note(event: str, _: object) -> None:
            nonlocal sent
            sent = sent or "send_request_headers" in event

        request.extensions["trace"] = note
        content = bytearray()
        try:
            async with asyncio.timeout(self._timeout):
                response = await self._client.send(request, stream=True)
                try:
                    async for chunk in response.aiter_bytes():
                        content += chunk
                        if len(content) > MOST_BYTES:
                            raise httpx.ReadError(f"the reply is over {MOST_BYTES >> 20} MB")
                finally:
                    await response.aclose()
            return response, content
        except TimeoutError:
            cause = f"no complete reply in {self._timeout:g} seconds"
        except (httpx.HTTPError, OSError) as error:
            cause = quoted(str(error)) or "the connection was lost"
        raise TemporaryError(
            f"{self._source}: the request to {request.url.host} failed: {cause}.",
            maybe_billed=self._billed and sent,
        )

    def _checked(self, reply: Reply) -> Reply:
        if 300 <= reply.status < 400:
            # It is not followed: a token goes only to the server that the policy names.
            target = quoted(reply.headers.get("location", "another address").partition("?")[0])
            raise PermanentError(f"{self._source}: the server redirects to {target}. Check `url`.")
        if reply.status >= 500 or reply.status == 408:
            raise TemporaryError(
                f"{self._source}: the server failed with status {reply.status}.",
                retry_after=seconds_in(reply.headers.get("retry-after")),
                # A gateway may have lost a reply that was served.
                maybe_billed=self._billed and reply.status in (502, 504),
            )
        if reply.status < 300 and not isinstance(reply.body, dict | list):
            raise self.malformed()
        return reply

    def malformed(self) -> TemporaryError:
        """For a success that is not what was asked for, which must never pass as an empty page."""
        message = f"{self._source}: the reply was cut short, or is not the API's JSON."
        return TemporaryError(message, maybe_billed=self._billed)


def seconds_in(header: str | None) -> float | None:
    return float(header) if header and header.isdecimal() and len(header) < 6 else None


def quoted(said: object) -> str:
    """A server's words, fit for one line of a message."""
    line = " ".join(redact(str(said or "")).split())
    return "".join(filter(str.isprintable, line[:300])).rstrip(".")
