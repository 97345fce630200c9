"""A topic's jobs: a loop for each of its sources, and its chores."""

import hashlib
from dataclasses import replace

from autonomic.chores.base import Chore, Workplace
from autonomic.loop import LONGEST_PARKED, Loop, Outcome
from autonomic.service import symptoms
from autonomic.service.schedule import Job, Turns
from autonomic.track import Track
from knowledge.errors import TemporaryError, TopictrackError
from knowledge.store import service_state
from knowledge.times import MINUTE, iso
from managed.sources.sharing import SharedSource

DOWN_AFTER = 10 * MINUTE
FIRST_PARKED = 5 * MINUTE
PATIENCE = 3  # temporary faults in a row that are no news


class TrackJob(Job):
    def __init__(self, place: Workplace, shared: SharedSource, turns: Turns) -> None:
        super().__init__(place.policy.topic, "on", shared.source.name)
        self.place, self.shared, self._turns = place, shared, turns
        self.parkings = 0  # in a row
        self._loop: Loop | None = None
        self._failing_since: float | None = None

    def step(self) -> float | None:
        place = self.place
        # A page that was paid for and cannot be stored would be paid for again.
        is_local = not place.database.is_shared
        if full := is_local and symptoms.low_disk(place.database.folder, symptoms.FULL_DISK):
            raise TopictrackError(f"{full} Nothing is read until there is room.")
        if self._loop is None:
            source = self.shared.source
            track = Track(place.policy, source, place.database, place.clock, place.tracked_here)
            self._loop = Loop(track, self.should_stop, self.shared.verify, self._turns.take)
        loop = self._loop
        outcome = loop.cycle()
        place.alert(f"{' '.join(self.name)} has stopped", None)
        self._watch_source(loop.track, outcome)
        if outcome.health == "parked":
            self._loop, self.parkings = None, self.parkings + 1
            self.shared.doubt()
            return min(FIRST_PARKED * self.parkings**2, LONGEST_PARKED)
        self.parkings = 0
        if outcome.wait != 0 and outcome.health != "retrying":
            self._watch_topic(loop)
        return outcome.wait

    def failed(self, error: Exception, wait: float) -> None:
        # What the loop holds in memory may be half changed, so it starts afresh from the store.
        loop, self._loop, problem = self._loop, None, symptoms.breakdown(error)
        self.place.alert(f"{' '.join(self.name)} has stopped", problem)
        if loop:
            loop.broke(problem, wait)

    def _watch_source(self, track: Track, outcome: Outcome) -> None:
        alert, now, account = self.place.alert, track.clock(), track.source.credential
        if outcome.health == "parked":
            subject = (
                f"{account} needs attention" if track.memory.failures else self._about("seeds")
            )
            alert(subject, outcome.summary)
        elif track.answers or not track.memory.failures:
            self._failing_since = None
            if track.answers or outcome.wait != 0:
                alert(f"{account} needs attention", None)
                alert(f"{account} is down", None)
        else:
            since = self._failing_since = self._failing_since or now
            if now - since >= DOWN_AFTER and track.memory.failures >= PATIENCE:
                alert(f"{account} is down", f"No answer since {iso(since)}. {outcome.summary}")

    def _watch_topic(self, loop: Loop) -> None:
        alert, seen, account = self.place.alert, loop.seen, loop.track.account
        if not seen or not seen.seeds:
            return
        alert(self._about("seeds"), symptoms.refused_seeds(seen))
        alert(self._about("silence"), None if seen.ended else symptoms.silence(seen))
        with self.place.database.read() as connection:
            remains = account.left(connection, seen.now)
        problems: dict[str, str | None] = {}  # several caps share one alert
        for limit, left in remains:
            is_cap = limit is not account.budget
            subject = f"the cap on {account.credential}" if is_cap else f"{account.topic}: budget"
            problems[subject] = problems.get(subject) or symptoms.near_end(limit, left, seen.now)
        for subject, problem in problems.items():
            alert(subject, problem)

    def _about(self, matter: str) -> str:
        return f"{' '.join(self.name)}: {matter}"


class ChoreJob(Job):
    def __init__(self, place: Workplace, kind: type[Chore]) -> None:
        topic = place.policy.topic
        super().__init__(topic, "chore", kind.name)
        self._kind, self._place = kind, replace(place, should_stop=self.should_stop)
        self._chore: Chore | None = None
        self._policy = hashlib.sha256(self._place.policy.model_dump_json().encode()).hexdigest()
        self._subject = f"{topic}: {kind.name} fails"

    def step(self) -> float | None:
        place, name = self._place, f"chore {self._kind.name}"
        with place.database.read() as connection:
            kept = service_state.recall(connection, place.policy.topic, name)
        last_run, due, policy = kept or (0, None, None)
        now = place.clock()
        if self._chore is None and policy == self._policy and due and last_run <= now < due:
            return float(due - now)
        self._chore = self._chore or self._kind(place)
        wait = self._chore.run(last_run or None)
        # A run that was cut short is due again at the next start.
        due = None if wait is None or self.is_cancelled else place.clock() + wait
        with place.database.write() as connection:
            service_state.keep(connection, place.policy.topic, name, (now, due, self._policy))
        place.alert(self._subject, None)
        return wait

    def failed(self, error: Exception, wait: float) -> None:
        if self.failures >= PATIENCE or not isinstance(error, TemporaryError):
            self._place.alert(self._subject, symptoms.breakdown(error))
