"""The topics that are being tracked: their jobs, their sources, and the changes to them."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import structlog
from sqlalchemy import case, func, select
from sqlalchemy.exc import SQLAlchemyError

from autonomic.chores.base import Workplace
from autonomic.chores.registry import CHORES
from autonomic.service import symptoms
from autonomic.service.jobs import ChoreJob, TrackJob
from autonomic.service.schedule import Errand, Schedule, Turns
from knowledge.errors import InputError
from knowledge.policies.policy import Policy
from knowledge.policies.sources import SourceSettings
from knowledge.records import Entry
from knowledge.store import journal, schema, tracks
from knowledge.store.database import Database
from knowledge.store.postgres.leases import Lease
from knowledge.store.share import LeasedShare, Share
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
    select(func.sum(_labels.at + case((_labels.relevant, 1), else_=0)))
    .where(_labels.topic == _topics.topic)
    .scalar_subquery(),
)


def _watched(policy: Policy) -> str:
    """The parts of a topic that raise alerts. One that is gone could never clear its own."""
    chores = [kind.name for kind in CHORES if kind.is_wanted(policy)]
    sources = [key_of(*chosen) for chosen in policy.sources.chosen.items()]
    return repr((sources, chores, policy.budget is not None))


def _outlasting(*steps: Callable[[], None]) -> None:
    """What fails is tried again in the next round."""
    try:
        for step in steps:
            step()
    except (SQLAlchemyError, InputError) as error:
        log.warning("the daemon's round failed", reason=symptoms.breakdown(error))


class _Topic(NamedTuple):
    policy: Policy
    lease: Lease | None
    tracks: list[TrackJob]
    chores: list[ChoreJob]


class Roster:
    """For one thread, the daemon's main one."""

    def __init__(self, database: Database, schedule: Schedule, clock: Callable[[], float]) -> None:
        self._database, self._schedule, self._clock = database, schedule, clock
        self._share = LeasedShare(database) if database.is_shared else Share()
        self._delivery = Errand("alerts", lambda: None if self.alerts.deliver() else MINUTE)
        self.alerts: Alerts = Alerts(database, self._share, lambda: schedule.wake(self._delivery))
        self._turns = Turns()
        self.policies: list[Policy] = []
        self._topics: dict[str, _Topic] = {}  # those that this daemon tracks now
        self._kept: Mapping[str, Lease | None] | None = None  # what they were last aligned with
        self._dropped: set[str] = set()  # by a reload, while another daemon still had them
        self._sources: dict[Key, SharedSource] = {}
        self._replaced: list[SharedSource] = []
        self._said: dict[str, Any] = {}
        self._tidy_due = False

    def apply(self, policies: Sequence[Policy]) -> None:
        """Track these topics from now on. If one is refused, nothing changes."""
        addresses = {settings: addresses_in(settings) for settings in {p.alerts for p in policies}}
        sources = self._open(agreed_settings(policies))
        self._replaced += [old for old in self._sources.values() if old not in sources.values()]
        self._dropped |= {p.topic for p in self.policies} - {p.topic for p in policies}
        self._sources, self.policies, self._kept = sources, list(policies), None
        self.alerts.route({p.topic: Route(addresses[p.alerts], _watched(p)) for p in policies})
        self._share.want([policy.topic for policy in policies])
        _outlasting(self._align)

    def _align(self) -> None:
        """Run the jobs of the topics that fall to this daemon, and no others."""
        kept = self._share.kept
        if kept != self._kept:
            due = {p.topic: p for p in self.policies if p.topic in kept}
            for name, topic in list(self._topics.items()):
                policy, sources = due.get(name), [job.shared for job in topic.tracks]
                is_same = policy == topic.policy and topic.lease is kept[name]
                if not is_same or sources != self._sources_of(topic.policy):
                    self._stop(self._topics.pop(name))
            if new := [name for name in due if name not in self._topics]:
                self._share.take_over(new)
            self.alerts.take_over(new)
            self._topics |= {name: self._start(due[name], kept[name]) for name in new}
            if self._database.is_shared:
                log.info("tracking", topics=sorted(self._topics))
            self._kept, self._tidy_due = kept, True
        self._share.hand_over([*self._topics, *(job.name[0] for job in self._schedule.running)])

    def _sources_of(self, policy: Policy) -> list[SharedSource]:
        return [self._sources[key_of(*chosen)] for chosen in policy.sources.chosen.items()]

    def retry_parked(self) -> None:
        for job in self._parked():
            self._schedule.wake(job)

    def _parked(self) -> list[TrackJob]:
        return [job for topic in self._topics.values() for job in topic.tracks if job.parkings]

    def look_round(self) -> None:
        """Notice what the operator and other daemons have done, and tidy up after a reload."""
        _outlasting(self._align, self._wake_those_spoken_to, self._take_up_new_secrets, self._tidy)

    def _wake_those_spoken_to(self) -> None:
        with self._database.read() as connection:
            said = {name: tuple(rest) for name, *rest in connection.execute(_OPERATOR_SAID)}
        for name, topic in self._topics.items():
            if name in said and said[name] != self._said.get(name, (False, None, None)):
                for job in topic.tracks:
                    self._schedule.wake(job)
        self._said = said

    def _take_up_new_secrets(self) -> None:
        if any(job.shared.has_new_secret() for job in self._parked()):
            self.apply(self.policies)

    def _tidy(self) -> None:
        if gone := {topic for topic in self._dropped if not self._share.is_wanted(topic)}:
            self._dropped, self._tidy_due = self._dropped - gone, True
        if self._tidy_due and not any(job.is_cancelled for job in self._schedule.running):
            while self._replaced:
                self._replaced.pop().source.close()
            self._end_the_others()
            self._tidy_due = False

    def is_sound(self) -> bool:
        """Alert if the disk is filling or a job hangs. False if a loop does, or the schedule."""
        if self._database.is_shared:
            self.alert_all("the store cannot be reached", self._share.problem)
        else:
            self.alert_all("the disk is filling", symptoms.low_disk(self._database.folder))
        now = time.monotonic()
        hung = [j for j in self._schedule.running if now - (j.stirred_at or now) > HUNG_AFTER]
        names = ", ".join(" ".join(job.name) for job in hung)
        self.alert_all("a job hangs", f"No sign of life from {names}." if hung else None)
        return self._schedule.is_alive() and not any(isinstance(job, TrackJob) for job in hung)

    def alert_all(self, subject: str, problem: str | None) -> None:
        for policy in self.policies:
            self.alerts.set(policy.topic, subject, problem)

    def close(self) -> None:
        self._schedule.cancel(self._delivery)
        self._schedule.close()
        self._share.close()
        for shared in (*self._replaced, *self._sources.values()):
            shared.source.close()

    def _open(self, wanted: dict[Key, SourceSettings]) -> dict[Key, SharedSource]:
        sources = {}
        with ExitStack() as unless_all_open:
            for key, settings in wanted.items():
                shared = self._sources.get(key)
                if not shared or not shared.is_open_with(settings):
                    shared = SharedSource(key[0], settings, self._database, self._clock)
                    unless_all_open.callback(shared.source.close)
                sources[key] = shared
            unless_all_open.pop_all()
        return sources

    def _start(self, policy: Policy, lease: Lease | None) -> _Topic:
        shared = self._sources_of(policy)
        sources = {one.source.name: one.source for one in shared}
        alert = partial(self.alerts.set, policy.topic)
        database, here = self._database.under(lease), (lambda: self._share.kept) if lease else None
        place = Workplace(policy, database, sources, self._clock, alert=alert, tracked_here=here)
        loops = [TrackJob(place, one, self._turns) for one in shared]
        chores = [ChoreJob(place, kind) for kind in CHORES if kind.is_wanted(policy)]
        for job in (*loops, *chores):
            self._schedule.add(job)
        return _Topic(policy, lease, loops, chores)

    def _stop(self, topic: _Topic) -> None:
        for job in (*topic.tracks, *topic.chores):
            self._schedule.cancel(job)

    def _end_the_others(self) -> None:
        """So that they show as ended, and claim no share of a cap."""
        live = {(p.topic, source) for p in self.policies for source in p.sources.chosen}
        unended = select(*schema.tracks.c["topic", "source"]).where(
            schema.tracks.c.health != "ended"
        )
        with self._database.write() as connection:
            for topic, source in {tuple(row) for row in connection.execute(unended)} - live:
                if not self._share.answers_for(connection, topic):
                    continue
                tracks.update(
                    connection, topic, source, health="ended", summary=REMOVED, due_at=None
                )
                journal.record(connection, topic, source, self._clock(), [Entry("ended", REMOVED)])
