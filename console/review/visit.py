"""One request to the review page, as a view sees it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from console.desk import posts
from console.desk.status import Status, status
from console.desk.topics import Topic
from knowledge.errors import InputError

Variables = dict[str, Any]


@dataclass(frozen=True)
class Visit:
    """What a view is made from."""

    connection: Connection
    topic: Topic
    asked: Mapping[str, str]  # the query string, or the form
    now: float

    def status(self) -> Status:
        return status(self.connection, self.topic, self.now)

    def choice(self, name: str, choices: tuple[str, ...]) -> str:
        """The first by default."""
        if (chosen := self.asked.get(name) or choices[0]) not in choices:
            raise InputError(f"{name} must be one of {', '.join(choices)}")
        return chosen

    def numbers(self, name: str) -> list[int]:
        typed = self.asked.get(name, "").split()
        if not all(word.isdecimal() and len(word) <= 18 for word in typed):
            raise InputError(f"{name} must be a whole number")
        return [int(word) for word in typed]

    def number(self, name: str) -> int | None:
        return next(iter(self.numbers(name)), None)

    def post(self, name: str) -> posts.HeldPost | None:
        """The post whose number is asked for, if one is."""
        if (number := self.number(name)) is None:
            return None
        return posts.by_number(self.connection, self.topic.name, number)
