"""The platforms' own JSON, read leniently and post by post: one odd post never loses its page.

Each network's module has `recognises(record)` and `parse(record)`, where a record is one decoded
JSON value. Neither raises, whatever the record holds.
"""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

import orjson

from knowledge.language.text import tokens
from knowledge.records import Post

Json = dict[str, Any]
LAST_MOMENT = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


class Moment(NamedTuple):
    seconds: float
    certain: bool = True  # not so when it named no zone, and was read as UTC


@dataclass(slots=True)
class Parsed:
    posts: list[Post] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)  # ids, also of versions that an edit replaced
    unreadable: list[str] = field(default_factory=list)  # a reason for each post left out
    # By post id: comments, reposts and likes.
    engagement: dict[str, tuple[int, int, int]] = field(default_factory=dict)
    # By post id: where the platform's own clock puts it. Only these may move a cursor.
    positions: dict[str, float] = field(default_factory=dict)

    def add(self, post: Post, position: Moment | None, figures: Iterable[Any] = ()) -> None:
        self.posts.append(post)
        if position and position.certain:
            self.positions[post.id] = position.seconds
        counts = [figure if isinstance(figure, int) else None for figure in figures]
        if any(count is not None for count in counts):
            comments, reposts, likes = (count or 0 for count in counts)
            self.engagement[post.id] = (comments, reposts, likes)


def decoded(content: str | bytes | bytearray) -> Any:
    """The JSON value, or None if there is none."""
    try:
        return orjson.loads(content)
    except orjson.JSONDecodeError:
        pass
    # Half an emoji in one post makes orjson refuse the whole page, as does the NaN of pandas.
    try:
        lenient = json.loads(content, parse_constant=lambda _: None)
        return json.loads(json.dumps(lenient, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError):
        return None


def read_each(items: Iterable[Any], read: Callable[[Json, Parsed], None]) -> Parsed:
    """Have `read` add each item. The reasons for failures quote nothing from a post."""
    parsed = Parsed()
    for item in items:
        try:
            if not isinstance(item, dict):
                raise UnreadableError("a post is not a JSON object")
            read(item, parsed)
        except UnreadableError as error:
            parsed.unreadable.append(str(error))
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            parsed.unreadable.append("a post has an unexpected shape")
    return parsed


class UnreadableError(Exception):
    """Why one post is left out."""


def part(holder: Any, *names: str) -> Json:
    """The object under the first of the names that has one; else an empty one."""
    if isinstance(holder, dict):
        for name in names:
            if isinstance(found := holder.get(name), dict):
                return found
    return {}


def listed(holder: Json, *names: str) -> list[Any]:
    """The list under the first of the names that has one; else an empty one."""
    for name in names:
        if isinstance(found := holder.get(name), list):
            return found
    return []


def objects(holder: Json, *names: str) -> list[Json]:
    return [item for item in listed(holder, *names) if isinstance(item, dict)]


def label(value: Any) -> str | None:
    """An id, name or address, which may have come as a number."""
    if type(value) is int:
        return str(value)
    return value if value and isinstance(value, str) and "\0" not in value else None


def labels(values: Iterable[Any]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(label, values))))


def id_from(value: Any) -> str:
    if found := label(value):
        return found
    raise UnreadableError("a post has no id")


def text_from(value: Any) -> str:
    if not isinstance(value, str):
        raise UnreadableError("a post has no text")
    return value.replace("\0", "")  # PostgreSQL cannot store it


def moment_from(value: Any) -> Moment | None:
    """An ISO 8601 timestamp, or seconds since the epoch."""
    if isinstance(value, str):
        try:
            written = datetime.fromisoformat(value)
        except ValueError:
            return None
        zoned = written if written.tzinfo else written.replace(tzinfo=UTC)
        moment = Moment(zoned.timestamp(), written.tzinfo is not None)
    elif type(value) in (int, float):
        moment = Moment(value)
    else:
        return None
    return moment if 0 <= moment.seconds < LAST_MOMENT else None


def dated(moment: Moment | None) -> Moment:
    if moment is None:
        raise UnreadableError("a post has no readable date")
    return moment


def with_tags(text: str, tags: Iterable[Any]) -> str:
    """Add the hashtags that a post carries outside its text, since searches find it by them."""
    names = labels(tags)
    if not names:
        return text
    written = set(tokens(text))
    missing = [f"#{name}" for name in names if not written.issuperset(tokens(f"#{name}"))]
    return f"{text}\n{' '.join(missing)}".lstrip() if missing else text


def payload(record: Json) -> bytes:
    """A post's own JSON. It is a copy, since orjson leaves some 4 kB behind even a short result."""
    return memoryview(orjson.dumps(record)).tobytes()
