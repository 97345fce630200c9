"""One open source for each credential, shared by every topic that names it."""

import threading
from collections.abc import Callable, Iterable
from pathlib import Path

from knowledge.errors import InputError, SourceError
from knowledge.policies.policy import Policy
from knowledge.policies.sources import KafkaSettings, MastodonSettings, SourceSettings, XSettings
from knowledge.store.database import Database
from knowledge.store.source_state import kept_in
from managed.sources.base import Source
from managed.sources.registry import open_source

Key = tuple[str, str]  # a source's name, and its server or feed where there can be several
VERDICT_STANDS = 1.5  # seconds for which one failed check answers for every topic


def key_of(name: str, settings: SourceSettings) -> Key:
    if isinstance(settings, KafkaSettings):
        return name, f"{settings.topic} at {','.join(sorted(settings.brokers))}"
    return name, settings.url if isinstance(settings, MastodonSettings) else ""


def agreed_settings(policies: Iterable[Policy]) -> dict[Key, SourceSettings]:
    """Each source's settings over all the policies: the lowest cap, and the longest timeout."""
    agreed: dict[Key, SourceSettings] = {}
    first: dict[Key, str] = {}
    for policy in policies:
        if not policy.sources.chosen and not (policy.web and policy.web.named):
            raise InputError(
                f"the topic {policy.topic!r} has no source: add one under `sources`, "
                "such as `jetstream: true`"
            )
        for name, settings in policy.sources.chosen.items():
            key = key_of(name, settings)
            earlier = agreed.get(key, settings)
            agreed[key] = _merged(earlier, settings)
            differing = [
                field
                for field, value in _merged(settings, earlier)
                if (field, value) not in agreed[key]
            ]
            if (other := first.setdefault(key, policy.topic)) and differing:
                raise InputError(
                    f"the topics {other!r} and {policy.topic!r} share one account on {name}, but "
                    f"differ in `sources.{name}.{differing[0]}`: give both the same"
                )
    return agreed


def _merged(settings: SourceSettings, other: SourceSettings) -> SourceSettings:
    changes: dict[str, object] = {"timeout": max(settings.timeout, other.timeout)}
    if isinstance(settings, XSettings) and isinstance(other, XSettings):
        mine, theirs = settings.cap.limit, other.cap.limit
        if (mine.unit, mine.per) == (theirs.unit, theirs.per) and theirs.amount < mine.amount:
            changes["cap"] = other.cap
    return settings.model_copy(update=changes)


def open_on(
    database: Database, name: str, settings: SourceSettings, clock: Callable[[], float]
) -> Source:
    """A source that keeps its state in the store, where its rate limits hold for all daemons."""
    with kept_in(database, " ".join(key_of(name, settings)).strip()):
        return open_source(name, settings, database.folder, clock)


class SharedSource:
    def __init__(
        self, name: str, settings: SourceSettings, database: Database, clock: Callable[[], float]
    ) -> None:
        self._opened_with = self._last_look = _with_file_dates(settings)
        self.source = open_on(database, name, settings, clock)
        self._clock = clock
        self._lock = threading.Lock()
        self._is_sound = False
        self._fault: SourceError | None = None
        self._failed_at = 0.0

    def is_open_with(self, settings: SourceSettings) -> bool:
        """False too when a secret's file has been written since."""
        return self._opened_with == _with_file_dates(settings)

    def has_new_secret(self) -> bool:
        """Whether a secret's file was written since this was last asked."""
        earlier, self._last_look = self._last_look, _with_file_dates(self._opened_with[0])
        return earlier != self._last_look

    def verify(self) -> None:
        """Check the account and server once for all topics: a closed feed looks like silence."""
        with self._lock:
            if self._is_sound:
                return
            if self._fault and self._clock() - self._failed_at < VERDICT_STANDS:
                raise self._fault
            try:
                self.source.verify()
            except SourceError as fault:
                self._fault, self._failed_at = fault, self._clock()
                raise
            self._is_sound = True

    def doubt(self) -> None:
        """Have the next `verify` ask the server again."""
        self._is_sound = False


def _with_file_dates(settings: SourceSettings) -> tuple[SourceSettings, list[int]]:
    files = [value for _, value in settings if isinstance(value, Path) and value.exists()]
    return settings, [file.stat().st_mtime_ns for file in files]
