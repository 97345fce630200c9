"""Jobs, each of which says when it wants to run next, and the schedule that runs them."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

import structlog
from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.background import BackgroundScheduler

from autonomic.loop import back_off
from knowledge.errors import LeaseError

# Threads start only when all others are busy, and a slow job must never keep another waiting.
MOST_THREADS = 10_000
LONGEST_TURN = 3.0  # seconds
HEARTBEAT = 30.0
log = structlog.get_logger()
logging.getLogger("apscheduler").setLevel(logging.ERROR)


class Job(ABC):
    def __init__(self, *name: str) -> None:
        self.name = name
        self.is_cancelled = False
        self.is_woken = False
        self.failures = 0  # in a row
        self.stirred_at: float | None = None  # its last sign of life, while it runs

    @abstractmethod
    def step(self) -> float | None:
        """Do one piece of work. Returns the seconds to the next, or None to wait to be woken."""

    def failed(self, error: Exception, wait: float) -> None:  # noqa: B027 (the log may be enough)
        """Told when `step` raised, and will be tried again after `wait`."""

    def should_stop(self) -> bool:
        self.stirred_at = time.monotonic()
        return self.is_cancelled or self.is_woken


class Errand(Job):
    def __init__(self, name: str, work: Callable[[], float | None]) -> None:
        super().__init__(name)
        self._work = work

    def step(self) -> float | None:
        return self._work()


class Schedule:
    def __init__(self) -> None:
        self._scheduler = BackgroundScheduler(
            executors={"default": ThreadPoolExecutor(MOST_THREADS)},
            # However late, a job runs. Its lock, not APScheduler, keeps it from running twice.
            job_defaults={"misfire_grace_time": None, "max_instances": MOST_THREADS},
            timezone=UTC,
        )
        self._state = threading.Lock()
        self._jobs: dict[tuple[str, ...], Job] = {}
        self._running: set[Job] = set()
        # By name, so that a job's successor waits for it to finish its page.
        self._locks: dict[tuple[str, ...], threading.Lock] = defaultdict(threading.Lock)
        self._scheduler.start()
        self._beat_at = time.monotonic()
        self.add(Errand("heartbeat", self._beat))

    def is_alive(self) -> bool:
        """Whether jobs are still being started."""
        return time.monotonic() - self._beat_at < 4 * HEARTBEAT

    @property
    def running(self) -> list[Job]:
        with self._state:
            return list(self._running)

    def add(self, job: Job) -> None:
        """Run the job now, in place of any other of its name."""
        with self._state:
            if earlier := self._jobs.get(job.name):
                earlier.is_cancelled = True
            self._jobs[job.name] = job
            self._book(job, 0)

    def wake(self, job: Job) -> None:
        """Run the job now; or, if it is running, cut that short and run it again."""
        with self._state:
            job.is_woken = True
            if job not in self._running:
                self._book(job, 0)

    def cancel(self, job: Job) -> None:
        with self._state, suppress(JobLookupError):
            job.is_cancelled = True
            if self._jobs.get(job.name) is job:
                del self._jobs[job.name]
                self._scheduler.remove_job(repr(job.name))

    def close(self) -> None:
        """Let every running job finish its page."""
        for job in list(self._jobs.values()):
            self.cancel(job)
        if self._scheduler.running:
            self._scheduler.shutdown()

    def moment_after(self, wait: float) -> datetime:
        return datetime.now(UTC) + timedelta(seconds=wait)

    def _beat(self) -> float:
        self._beat_at = time.monotonic()
        return HEARTBEAT

    def _book(self, job: Job, wait: float) -> None:
        if not job.is_cancelled:
            when = self.moment_after(wait)
            self._scheduler.add_job(
                self._run, "date", [job], id=repr(job.name), run_date=when, replace_existing=True
            )

    def _run(self, job: Job) -> None:
        with self._state:
            lock = self._locks[job.name]
        with lock:
            with self._state:
                if job.is_cancelled:
                    return
                job.is_woken, job.stirred_at = False, time.monotonic()
                self._running.add(job)
            wait = _attempt(job)
            with self._state:
                job.stirred_at = None
                self._running.discard(job)
                if job.is_woken or wait is not None:
                    self._book(job, 0 if job.is_woken else wait or 0)


def _attempt(job: Job) -> float | None:
    try:
        wait, job.failures = job.step(), 0
    except LeaseError:  # no fault of the job's, and its topic may be another daemon's by now
        wait = back_off(1)
    except Exception as error:
        wait = getattr(error, "retry_after", None) or back_off(job.failures)
        job.failures += 1
        # On a full disk these fail too, and the job must still come again.
        with suppress(Exception):
            log.exception("job failed", job=" ".join(job.name), wait=wait)
        with suppress(Exception):
            job.failed(error, wait)
    return wait


class Turns:
    """Lets loops compute one at a time, in order, but waits for none for long.

    Python runs one thread at a time anyway. With many competing for it, the one that holds the
    store's lock would crawl, and all the others behind it.
    """

    def __init__(self) -> None:
        self._queue = threading.Lock()
        self._last_done = threading.Event()
        self._last_done.set()
        self._last_began = 0.0

    @contextmanager
    def take(self) -> Iterator[None]:
        with self._queue:
            self._last_done.wait(self._last_began + LONGEST_TURN - time.monotonic())
            self._last_done = done = threading.Event()
            self._last_began = time.monotonic()
        try:
            yield
        finally:
            done.set()
