"""A clock for recordings. A live loop is given `time.time`."""

from dataclasses import dataclass


@dataclass
class VirtualClock:
    now: float

    def __call__(self) -> float:
        return self.now
