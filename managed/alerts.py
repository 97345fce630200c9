"""Alerts through Apprise. Each problem is told once, and once more when it is over.

Problems stand until they are cleared, and `deliver` brings each address up to date with them. So
an alert that could not be sent comes later, and topics that share an address share one alert,
even where different daemons track them.
"""

import hashlib
import logging
import re
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from copy import deepcopy
from typing import Any, NamedTuple

import structlog
from sqlalchemy.exc import SQLAlchemyError

from knowledge.errors import InputError, LeaseError
from knowledge.policies.policy import Alerts as AlertSettings
from knowledge.secrets import is_given, read_secret, redact, remember
from knowledge.store import service_state
from knowledge.store.database import Database
from knowledge.store.share import Share

Addresses = Mapping[str, Any]  # Apprise objects, by a digest of their URL
Problems = dict[str, str]  # by subject
_BETWEEN_URLS = re.compile(r"[\s,;]+(?=\w+://)")
log = structlog.get_logger()
logging.getLogger("apprise").disabled = True  # it logs URLs, which hold passwords


class Route(NamedTuple):
    addresses: Addresses
    watched: str  # stands for what can raise the topic's alerts; when it changes, they start afresh


def addresses_in(settings: AlertSettings) -> Addresses:
    """No address at all is fine, unless the policy names where to find them."""
    if settings == AlertSettings() and not is_given(settings.urls_env):
        return {}
    from apprise import Apprise

    typed = read_secret("The list of addresses for alerts", settings.urls_env, settings.urls_file)
    lines = [line for line in typed.splitlines() if not line.lstrip().startswith("#")]
    addresses = {}
    urls = [url for line in lines for url in _BETWEEN_URLS.split(line.strip(" \t,;")) if url]
    for number, url in enumerate(urls, 1):
        address = Apprise()
        if not address.add(remember(url)):
            raise InputError(f"Address {number} for alerts is not a URL that Apprise knows.")
        addresses[hashlib.sha256(url.encode()).hexdigest()[:8]] = address
    return addresses


class Kept(NamedTuple):
    """What the store has of the alerts of all its daemons."""

    standing: dict[str, Problems]  # by topic
    told: dict[str, Problems]  # by address
    watched: dict[str, str]  # by topic


class Alerts:
    def __init__(self, database: Database, share: Share, on_change: Callable[[], None]) -> None:
        self._database, self._share, self._on_change = database, share, on_change
        self._lock = threading.Lock()
        self._routes: Mapping[str, Route] = {}
        self._standing: dict[str, Problems] = {}  # of the topics that this daemon has taken over
        self._leases: dict[str, object] = {}  # under which it did
        self._told = self._recall().told
        self._told_as_kept = deepcopy(self._told)

    @property
    def standing(self) -> dict[str, Problems]:
        with self._lock:
            return {topic: dict(problems) for topic, problems in self._standing.items()}

    def route(self, routes: Mapping[str, Route]) -> None:
        """Set each topic's addresses. The problems of other topics are over."""
        with self._lock:
            self._standing = {
                topic: problems if routes[topic].watched == self._routes[topic].watched else {}
                for topic, problems in self._standing.items()
                if topic in routes
            }
            self._routes = routes
        self._on_change()

    def take_over(self, topics: Iterable[str]) -> None:
        """Go on with the problems that these topics had under their last daemon.

        The next delivery leaves those of topics that have moved away to their new one.
        """
        kept, leases = self._recall(), self._share.kept
        with self._lock:
            for topic in topics:
                if topic not in self._standing or self._leases[topic] is not leases.get(topic):
                    is_same = kept.watched.get(topic) == self._routes[topic].watched
                    self._standing[topic] = kept.standing.get(topic, {}) if is_same else {}
                    self._leases[topic] = leases.get(topic)
        self._on_change()

    def set(self, topic: str, subject: str, problem: str | None) -> None:
        """None clears the subject."""
        with self._lock:
            if topic not in self._standing:
                return
            problems = self._standing[topic]
            was_standing = problems.pop(subject, None) is not None
            if problem is not None:
                problems[subject] = redact(problem)
        if was_standing != (problem is not None):
            self._on_change()
            if problem is None:
                log.info("alert over", topic=topic, subject=subject)
            else:
                log.warning("alert", topic=topic, subject=subject, problem=problem)

    def deliver(self) -> bool:
        """Returns whether every address is now up to date. For one thread at a time."""
        with ExitStack() as stack:
            try:
                stack.enter_context(self._share.turn("alerts"))
                kept = self._recall()
            except (SQLAlchemyError, LeaseError):  # which may be the very thing to tell
                self._tell(self.standing, self._told_as_kept.values())
                raise
            leases = self._share.kept
            with self._lock:
                for topic in list(self._standing):
                    if leases.get(topic, False) is not self._leases[topic]:
                        del self._standing[topic]
                mine, routes = deepcopy(self._standing), self._routes
            others = {
                topic: problems
                for topic, problems in kept.standing.items()
                if topic not in mine and (topic in routes or self._share.is_wanted(topic))
            }
            self._catch_up(kept.told, has_others=bool(others))
            is_done = self._tell(mine, others.values())
            watched = {topic: kept.watched[topic] for topic in others}
            watched |= {topic: routes[topic].watched for topic in mine}
            with self._database.write() as connection:
                service_state.keep(connection, "", "alerts", (others | mine, self._told, watched))
            self._told_as_kept = deepcopy(self._told)
        return is_done

    def _recall(self) -> Kept:
        with self._database.read() as connection:
            return Kept(*service_state.recall(connection, "", "alerts") or ({}, {}, {}))

    def _catch_up(self, kept: dict[str, Problems], *, has_others: bool) -> None:
        """Add what other daemons have told to what this one told and could not yet keep."""
        merged = deepcopy(kept)
        for name, told in self._told.items():
            before, now = self._told_as_kept.get(name, {}), merged.setdefault(name, {})
            now |= {subject: told[subject] for subject in told.keys() - before.keys()}
            for subject in before.keys() - told.keys():
                now.pop(subject, None)
        routed = {name for route in self._routes.values() for name in route.addresses}
        self._told = {name: told for name, told in merged.items() if has_others or name in routed}
        self._told_as_kept = kept

    def _tell(self, standing: dict[str, Problems], elsewhere: Iterable[Problems]) -> bool:
        """What stands elsewhere is for another daemon to tell, and is not over."""
        unsettled = {subject for problems in elsewhere for subject in problems}
        routes = {topic: route.addresses for topic, route in self._routes.items()}
        addresses = {name: one for some in routes.values() for name, one in some.items()}
        is_done = True
        for name, address in addresses.items():
            told = self._told.setdefault(name, {})
            topics = [problems for t, problems in standing.items() if name in routes.get(t, ())]
            due = {subject: told[subject] for subject in unsettled & told.keys()}
            due |= {subject: problem for some in topics for subject, problem in some.items()}
            is_done &= _bring_up_to_date(address, told, due)
        return is_done


def _bring_up_to_date(address: Any, told: Problems, due: Problems) -> bool:
    for subject in sorted(told.keys() ^ due.keys()):
        if subject in due:
            title, body, kind = subject, due[subject], "failure"
        else:
            title, body, kind = f"recovered: {subject}", f"Over: {told[subject]}", "success"
        # As text, so that a server's words are escaped where a service takes HTML.
        if not address.notify(body, f"topictrack: {title}", kind, body_format="text"):
            log.warning("alert not delivered", subject=subject)
            return False
        if told.pop(subject, None) is None:
            told[subject] = due[subject]
    return True
