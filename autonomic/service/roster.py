"""The topics that are being tracked: their jobs, their sources, and the changes to them."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import structlog
from sqlalchemy import func, select
from sqlalchemy.exc import DBAPIError

from autonomic.chore import Workplace
from autonomic.chores import CHORES
from autonomic.service import symptoms
from autonomic.service.jobs import ChoreJob, TrackJob
from autonomic.service.schedule import Errand, Schedule, Turns
from knowledge import journal, schema, tracks
from knowledge.database import Database
from knowledge.errors import InputError
from knowledge.policy import Policy
from knowledge.records import Entry
from knowledge.source_settings import SourceSettings
from knowledge.times import MINUTE
from managed.alerts import Alerts, Route, addresses_in
from managed.sources.sharing import Key, SharedSource, agreed_settings, key_of

HUNG_AFTER = 45 * MINUTE  # longer than the few requests between two signs of life can take
REMOVED = "its policy is no longer loaded"
log = structlog.get_logger()

_labels, _orders, _topics = schema.labels.c, schema.orders.c, schema.topics.c
_OPERATOR_SAID = select(
    _topics.topic,
    _topics.paused,
    select(func.max(_orders.number)).where(_orders.topic == _topics.topic).scalar_subquery(),
    select(func.total(_labels.at + _labels.relevant))
    .where(_labels.topic == _topics.topic)
    .scalar_subquery(),
)


def _watched(policy: Policy) -> str:
    """The parts of a topic that raise alerts. One that is gone could never clear its own."""
    chores = [kind.name for kind in CHORES if kind.is_wanted(policy)]
    sources = [key_of(*chosen) for chosen in policy.sources.chosen.items()]
    return repr((sources, chores, policy.budget is not None))


class _Topic(NamedTuple):
    policy: Policy
    tracks: list[TrackJob]
    chores: list[ChoreJob]


class Roster:
    """For one thread, the daemon's main one."""

    def __init__(self, database: Database, schedule: Schedule, clock: Callable[[], float]) -> None:
        self._database, self._schedule, self._clock = database, schedule, clock
        self._delivery = Errand("alerts", lambda: None if self.alerts.deliver() else MINUTE)
        self.alerts: Alerts = Alerts(database, lambda: schedule.wake(self._delivery))
        self._turns = Turns()
        self._topics: dict[str, _Topic] = {}
        self._sources: dict[Key, SharedSource] = {}
        self._replaced: list[SharedSource] = []
        self._said: dict[str, Any] = {}
        self._tidy_due = False

    @property
    def policies(self) -> list[Policy]:
        return [topic.policy for topic in self._topics.values()]

    def apply(self, policies: Sequence[Policy]) -> None:
        """Track these topics from now on. If one is refused, nothing changes."""
        addresses = {settings: addresses_in(settings) for settings in {p.alerts for p in policies}}
        sources = self._open(agreed_settings(policies))
        self._replaced += [old for old in self._sources.values() if old not in sources.values()]
        self._sources, earlier, self._topics = sources, self._topics, {}
        self.alerts.route({p.topic: Route(addresses[p.alerts], _watched(p)) for p in policies})
        for policy in policies:
            shared = [sources[key_of(*chosen)] for chosen in policy.sources.chosen.items()]
            topic = earlier.pop(policy.topic, None)
            if not topic or topic.policy != policy or [j.shared for j in topic.tracks] != shared:
                self._stop(topic)
                topic = self._start(policy, shared)
            self._topics[policy.topic] = topic
        for topic in earlier.values():
            self._stop(topic)
        self._tidy_due = True

    def retry_parked(self) -> None:
        for job in self._parked():
            self._schedule.wake(job)

    def _parked(self) -> list[TrackJob]:
        return [job for topic in self._topics.values() for job in topic.tracks if job.parkings]

    def look_round(self) -> None:
        """Notice what the operator has done, and tidy up after a reload."""
        try:
            self._wake_those_spoken_to()
            self._take_up_new_secrets()
            self._tidy()
        except (DBAPIError, InputError) as error:
            log.warning("the daemon's round failed", reason=symptoms.breakdown(error))

    def _wake_those_spoken_to(self) -> None:
        with self._database.read() as connection:
            said = {name: tuple(rest) for name, *rest in connection.execute(_OPERATOR_SAID)}
        for name, topic in self._topics.items():
            if name in said and said[name] != self._said.get(name, (False, None, 0)):
                for job in topic.tracks:
                    self._schedule.wake(job)
        self._said = said

    def _take_up_new_secrets(self) -> None:
        if any(job.shared.has_new_secret() for job in self._parked()):
            self.apply(self.policies)

    def _tidy(self) -> None:
        if self._tidy_due and not any(job.is_cancelled for job in self._schedule.running):
            while self._replaced:
                self._replaced.pop().source.close()
            self._end_the_others()
            self._tidy_due = False

    def is_sound(self) -> bool:
        """Alert if the disk is filling or a job hangs. False if a loop does, or the schedule."""
        self.alert_all("the disk is filling", symptoms.low_disk(self._database.folder))
        now = time.monotonic()
        hung = [j for j in self._schedule.running if now - (j.stirred_at or now) > HUNG_AFTER]
        names = ", ".join(" ".join(job.name) for job in hung)
        self.alert_all("a job hangs", f"No sign of life from {names}." if hung else None)
        return self._schedule.is_alive() and not any(isinstance(job, TrackJob) for job in hung)

    def alert_all(self, subject: str, problem: str | None) -> None:
        for name in list(self._topics):
            self.alerts.set(name, subject, problem)

    def close(self) -> None:
        self._schedule.cancel(self._delivery)
        self._schedule.close()
        for shared in (*self._replaced, *self._sources.values()):
            shared.source.close()

    def _open(self, wanted: dict[Key, SourceSettings]) -> dict[Key, SharedSource]:
        sources = {}
        with ExitStack() as unless_all_open:
            for key, settings in wanted.items():
                shared = self._sources.get(key)
                if not shared or not shared.is_open_with(settings):
                    shared = SharedSource(key[0], settings, self._database.folder, self._clock)
                    unless_all_open.callback(shared.source.close)
                sources[key] = shared
            unless_all_open.pop_all()
        return sources

    def _start(self, policy: Policy, shared: list[SharedSource]) -> _Topic:
        sources = {one.source.name: one.source for one in shared}
        alert = partial(self.alerts.set, policy.topic)
        place = Workplace(policy, self._database, sources, self._clock, alert=alert)
        loops = [TrackJob(place, one, self._turns) for one in shared]
        chores = [ChoreJob(place, kind) for kind in CHORES if kind.is_wanted(policy)]
        for job in (*loops, *chores):
            self._schedule.add(job)
        return _Topic(policy, loops, chores)

    def _stop(self, topic: _Topic | None) -> None:
        for job in (*topic.tracks, *topic.chores) if topic else ():
            self._schedule.cancel(job)

    def _end_the_others(self) -> None:
        """So that they show as ended, and claim no share of a cap."""
        live = {(p.topic, source) for p in self.policies for source in p.sources.chosen}
        unended = select(*schema.tracks.c["topic", "source"]).where(
            schema.tracks.c.health != "ended"
        )
        with self._database.write() as connection:
            for topic, source in {tuple(row) for row in connection.execute(unended)} - live:
                tracks.update(
                    connection, topic, source, health="ended", summary=REMOVED, due_at=None
                )
                journal.record(connection, topic, source, self._clock(), [Entry("ended", REMOVED)])
