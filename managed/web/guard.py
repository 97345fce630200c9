"""The address guard: a stranger's link must never lead into the operator's own network."""

import socket
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx

from managed.web.errors import PageError

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Not public, although some releases of Python say so: protocol assignments, and the address at
# which Azure's platform answers its own machines.
_INTERNAL = (ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32"))


class Guard:
    def __init__(self, named: Iterable[str]) -> None:
        """`named` are the operator's own URLs. Each opens its host, on its port alone."""
        self._named = {_service(httpx.URL(url)) for url in named}

    def addresses(self, url: httpx.URL) -> list[str]:
        """Where to connect. A second look-up could answer otherwise, so there must be none."""
        try:
            found = socket.getaddrinfo(url.raw_host.decode(), None, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError) as fault:
            unknown = getattr(fault, "errno", socket.EAI_NONAME) == socket.EAI_NONAME
            raise PageError(str(url), "its host was not found", temporary=not unknown) from None
        addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
        if _service(url) in self._named or all(is_public(ip_address(a)) for a in addresses):
            return addresses
        raise PageError(str(url), "it leads to a private address, on a host that you did not name")


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            return is_public(IPv4Address(address.packed[-4:]))
        if address.sixtofour:
            return is_public(address.sixtofour)
        return address in _GLOBAL_UNICAST and address.is_global
    internal = any(address in network for network in _INTERNAL)
    return address.is_global and not address.is_multicast and not internal


def _service(url: httpx.URL) -> tuple[bytes, int | None]:
    # Both default ports are None, so a named site may redirect from HTTP to HTTPS.
    return url.raw_host, url.port
