"""One GET, to an address that the guard has passed, within a deadline and a size limit."""

import asyncio
import ssl
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

import httpx

from managed.sources.transport import USER_AGENT, quoted
from managed.web.errors import PageError

MOST_BYTES = 5 * 2**20
CONNECT_SECONDS = 8  # for each of a host's addresses


@dataclass(frozen=True, slots=True)
class Download:
    status: int
    headers: httpx.Headers
    kind: str  # the media type; empty where the server names none
    charset: str | None
    body: bytes  # empty unless it is a success of a wanted kind; cut just past `MOST_BYTES`


def download(
    url: httpx.URL, addresses: list[str], timeout: float, kinds: Collection[str] | None = None
) -> Download:
    """An event loop is the one way to cut off a reply at any point, however slowly it drips."""
    try:
        return asyncio.run(asyncio.wait_for(_exchange(url, addresses, kinds), timeout))
    except TimeoutError:
        cause = f"no complete reply in {timeout:g} seconds"
    except (httpx.HTTPError, OSError, zlib.error) as fault:
        cause = quoted(fault) or "the connection failed"
    raise PageError(str(url), cause, temporary=True)


async def _exchange(
    url: httpx.URL, addresses: list[str], kinds: Collection[str] | None
) -> Download:
    # A bare transport knows no proxies, cookies, .netrc or redirects. It is new each time, since
    # it pools by address, and would lend one site's verified connection to another.
    async with httpx.AsyncHTTPTransport(verify=_certificates()) as transport:
        response = await _send(transport, url, addresses)
        try:
            kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
            wanted = response.is_success and (kinds is None or kind in kinds)
            body = await _body(response) if wanted else b""
        finally:
            await response.aclose()
    return Download(response.status_code, response.headers, kind, response.charset_encoding, body)


async def _send(
    transport: httpx.AsyncHTTPTransport, url: httpx.URL, addresses: list[str]
) -> httpx.Response:
    request = httpx.Request(
        "GET",
        url.copy_with(host=addresses[0]),
        headers={
            "Host": url.netloc.decode(),
            "User-Agent": USER_AGENT,
            "Accept": "text/html, application/xhtml+xml, text/plain;q=0.8, */*;q=0.1",
            "Accept-Encoding": "gzip",
        },
        # The certificate is checked against the name, not the address.
        extensions={"sni_hostname": url.raw_host.decode(), "timeout": {"connect": CONNECT_SECONDS}},
    )
    try:
        return await transport.handle_async_request(request)
    except (httpx.ConnectError, httpx.ConnectTimeout):
        if len(addresses) == 1:
            raise
        return await _send(transport, url, addresses[1:])


async def _body(response: httpx.Response) -> bytes:
    # httpx would inflate a whole chunk at once, and a small one can hold a great deal.
    packing = response.headers.get("content-encoding", "").lower()
    if packing in ("br", "zstd", "compress"):
        raise httpx.DecodingError(f"it is packed as {packing}, which was not asked for")
    zipped = packing in ("gzip", "x-gzip", "deflate")
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += inflater.decompress(chunk, MOST_BYTES + 1 - len(body)) if zipped else chunk
        if len(body) > MOST_BYTES or inflater.eof:
            break
    return bytes(body)


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()
