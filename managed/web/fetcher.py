"""Fetching pages as a good guest: every hop obeys the guard, robots.txt and its host's pace."""

import threading
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import replace

import httpx
from protego import Protego

from knowledge.times import DAY, MINUTE
from knowledge.urls import resolved
from managed.sources.transport import USER_AGENT, quoted, seconds_in
from managed.web.download import MOST_BYTES, Download, download
from managed.web.errors import PageError
from managed.web.extraction import Document, extract, forbids_following
from managed.web.guard import Guard
from managed.web.urls import origin_of

DELAY = 1.0  # seconds from one request to a host to the next
TIMEOUT = 30.0
MOST_REDIRECTS = 5
LONGEST_WAIT = MINUTE  # beyond the operator's own delay; a host that asks for more is put off
ROBOTS_BYTES = 500 * 2**10  # as RFC 9309 allows
ROBOTS_RETRY = MINUTE
_REDIRECTS = (301, 302, 303, 307, 308)
_KINDS = ("text/html", "application/xhtml+xml", "text/plain", "")

Objection = Callable[[str], str | None]  # why a redirect to this address is not to be followed

# When each host was last asked. Topics share it, so that together they keep a host's pace.
_asked_at: dict[str, float] = {}
_turns = threading.Lock()


class Fetcher:
    def __init__(
        self,
        named: Iterable[str] = (),
        delay: float = DELAY,
        timeout: float = TIMEOUT,
        should_stop: Callable[[], bool] = lambda: False,
    ) -> None:
        """`named` are the operator's URLs, from `typed_url`. Only their hosts may be private.

        Once `should_stop` says so, a fetch that waits for its turn raises `InterruptedError`.
        """
        self._should_stop = should_stop
        self._guard = Guard(named)
        self._delay = delay
        self._timeout = timeout
        # By origin: when its robots.txt expires, and the rules or why they could not be read.
        self._robots: dict[str, tuple[float, Protego | PageError]] = {}
        self._crawl_delays: dict[str, float] = {}
        self._resting_until: dict[str, float] = {}
        self.requests = 0  # for pages, with their redirects; not for robots.txt

    def fetch(self, url: str, objection: Objection = lambda target: None) -> Document:
        """The page, under the address at which its redirects end. Raises `PageError`."""
        url, reply = self._follow(url, objection, for_page=True)
        _check(url, reply)
        if reply.kind not in _KINDS:
            raise PageError(url, f"it is {quoted(reply.kind)}, not a web page")
        if len(reply.body) > MOST_BYTES:
            raise PageError(url, f"it is over {MOST_BYTES >> 20} MB")
        content: str | bytes = reply.body
        if reply.charset:
            with suppress(LookupError, ValueError):
                content = reply.body.decode(reply.charset, errors="replace")
        document = extract(content, url, plain=reply.kind == "text/plain")
        if forbids_following(reply.headers.get("x-robots-tag", "")):
            return replace(document, links=())
        return document

    def _follow(self, start: str, objection: Objection, *, for_page: bool) -> tuple[str, Download]:
        url = start
        for _ in range(MOST_REDIRECTS + 1):
            if for_page and not self._rules(url).can_fetch(url, USER_AGENT):
                raise PageError(url, "robots.txt forbids it")
            reply = self._get(url, _KINDS if for_page else None)
            if reply.status not in _REDIRECTS:
                return url, reply
            target = (
                resolved(reply.headers["location"], url) if "location" in reply.headers else None
            )
            if target is None:
                raise PageError(url, "it redirects to something other than a web page")
            if cause := objection(target):
                raise PageError(start, cause)
            url = target
        raise PageError(start, f"it redirects more than {MOST_REDIRECTS} times")

    def _get(self, url: str, kinds: Collection[str] | None) -> Download:
        parts = httpx.URL(url)
        addresses = self._guard.addresses(parts)
        self._wait_for_turn(url, parts.host)
        self.requests += kinds is not None
        try:
            reply = download(parts, addresses, self._timeout, kinds)
        finally:
            with _turns:
                _asked_at[parts.host] = max(_asked_at[parts.host], time.monotonic())
        if reply.status in (429, 503):
            rest = seconds_in(reply.headers.get("retry-after")) or 10 * self._delay
            self._resting_until[parts.host] = time.monotonic() + rest
        return reply

    def _wait_for_turn(self, url: str, host: str) -> None:
        pause = max(self._delay, self._crawl_delays.get(origin_of(url), 0))
        with _turns:
            now = time.monotonic()
            turn = max(now, _asked_at.get(host, -pause) + pause, self._resting_until.get(host, 0))
            if turn - now > LONGEST_WAIT + self._delay:
                cause = f"its host asks for a wait of {turn - now:.0f} seconds"
                raise PageError(url, cause, temporary=True)
            _asked_at[host] = turn
        while (left := turn - time.monotonic()) > 0:
            if self._should_stop():
                raise InterruptedError
            time.sleep(min(left, 0.2))

    def _rules(self, url: str) -> Protego:
        origin = origin_of(url)
        expiry, rules = self._robots.get(origin, (0, None))
        if rules is None or expiry < time.monotonic():
            try:
                rules, life = self._read_rules(origin), DAY
            except PageError as fault:
                rules, life = fault, ROBOTS_RETRY if fault.temporary else DAY
            self._robots[origin] = (time.monotonic() + life, rules)
        if isinstance(rules, PageError):
            raise PageError(url, rules.cause, temporary=rules.temporary)
        return rules

    def _read_rules(self, origin: str) -> Protego:
        """As RFC 9309 says: a missing file allows all, and an unreachable one nothing."""
        url, reply = self._follow(f"{origin}/robots.txt", lambda target: None, for_page=False)
        if _is_temporary(reply.status):
            raise PageError(url, f"robots.txt failed with status {reply.status}", temporary=True)
        rules = Protego.parse(reply.body[:ROBOTS_BYTES].decode("utf-8-sig", errors="replace"))
        self._crawl_delays[origin] = rules.crawl_delay(USER_AGENT) or 0
        return rules


def _check(url: str, reply: Download) -> None:
    if not 200 <= reply.status < 300:
        cause = f"the server answered with status {reply.status}"
        raise PageError(url, cause, temporary=_is_temporary(reply.status))


def _is_temporary(status: int) -> bool:
    return status >= 500 or status in (408, 429)
