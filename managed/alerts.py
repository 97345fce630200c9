"""Alerts through Apprise. Each problem is told once, and once more when it is over.

Problems stand until they are cleared, and `deliver` brings each address up to date with them. So
an alert that could not be sent comes later, and topics that share an address share one alert.
"""

import hashlib
import logging
import os
import re
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import structlog

from knowledge import service_state
from knowledge.database import Database
from knowledge.errors import InputError
from knowledge.policy import Alerts as AlertSettings
from knowledge.secrets import read_secret, redact, remember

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
    variable, credentials = settings.urls_env, os.environ.get("CREDENTIALS_DIRECTORY")
    is_set = os.environ.get(variable, "").strip() or (
        credentials and Path(credentials, variable).exists()
    )
    if settings == AlertSettings() and not is_set:
        return {}
    from apprise import Apprise

    typed = read_secret("The list of addresses for alerts", variable, settings.urls_file)
    lines = [line for line in typed.splitlines() if not line.lstrip().startswith("#")]
    addresses = {}
    urls = [url for line in lines for url in _BETWEEN_URLS.split(line.strip(" \t,;")) if url]
    for number, url in enumerate(urls, 1):
        address = Apprise()
        if not address.add(remember(url)):
            raise InputError(f"Address {number} for alerts is not a URL that Apprise knows.")
        addresses[hashlib.sha256(url.encode()).hexdigest()[:8]] = address
    return addresses


class Alerts:
    def __init__(self, database: Database, on_change: Callable[[], None]) -> None:
        self._database, self._on_change = database, on_change
        self._lock = threading.Lock()
        self._routes: Mapping[str, Route] = {}
        with database.read() as connection:
            standing, told, watched = service_state.recall(connection, "", "alerts") or ({}, {}, {})
        self._standing: dict[str, Problems] = standing  # by topic
        self._told: dict[str, Problems] = told  # by address
        self._watched: dict[str, str] = watched

    @property
    def standing(self) -> dict[str, Problems]:
        with self._lock:
            return {topic: dict(problems) for topic, problems in self._standing.items()}

    def route(self, routes: Mapping[str, Route]) -> None:
        """Set each topic's addresses. The problems of other topics are over."""
        with self._lock:
            watched = {topic: route.watched for topic, route in routes.items()}
            same = [topic for topic, _ in watched.items() & self._watched.items()]
            self._standing = {topic: self._standing.get(topic, {}) for topic in same}
            self._routes, self._watched = routes, watched
        self._on_change()

    def set(self, topic: str, subject: str, problem: str | None) -> None:
        """None clears the subject."""
        with self._lock:
            if topic not in self._routes:
                return
            problems = self._standing.setdefault(topic, {})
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
        standing = self.standing
        routes = {topic: route.addresses for topic, route in self._routes.items()}
        addresses = {name: one for some in routes.values() for name, one in some.items()}
        self._told = {name: self._told.get(name, {}) for name in addresses}
        is_done = True
        for name, address in addresses.items():
            topics = [problems for t, problems in standing.items() if name in routes.get(t, ())]
            due = {subject: problem for some in topics for subject, problem in some.items()}
            is_done &= _bring_up_to_date(address, self._told[name], due)
        with self._database.write() as connection:
            service_state.keep(connection, "", "alerts", (standing, self._told, self._watched))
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
