"""Lines of JSON as posts. Each is read by itself, since its neighbours may be on other machines."""

from typing import Any

import orjson

from knowledge.errors import InputError
from knowledge.records import Post
from managed.archives.rows import Rows
from managed.formats import bluesky, mastodon, vk, x

Name = tuple[str, str]  # a post's platform and id


class Lines:
    def __init__(self) -> None:
        self.posts: list[Post] = []
        self.deleted: list[Name] = []
        self.reasons: list[str] = []  # one for each bad line; none quotes it
        self._plain = Rows(lambda *_: None, keep_raw=False)

    def read(self, line: bytes | None) -> None:
        try:
            record = orjson.loads(line or b"")
        except orjson.JSONDecodeError:
            if line and not line.isspace():
                self.reasons.append("a line is not valid JSON")
            return
        for item in record if isinstance(record, list) else [record]:
            self._take(item)

    def _take(self, record: Any) -> None:
        if not isinstance(record, dict):
            self.reasons.append("a line is not a JSON object")
        elif len(record) == 4 and (post := self._plain.read_usual(record)):
            self.posts.append(post)
        elif known := next((f for f in (x, bluesky, mastodon, vk) if f.recognises(record)), None):
            parsed = known.parse(record)
            self.posts += parsed.posts
            self.deleted += [(known.PLATFORM, id_) for id_ in parsed.deleted]
            self.reasons += parsed.unreadable
        elif found := self._alone(record):
            self.posts += found
        else:
            self.reasons.append("a post has no text, no unambiguous time, or a rounded id")

    def _alone(self, row: dict[str, Any]) -> list[Post]:
        # The reader is kept for its shortcut, which opens once it has seen a long id whole.
        self._plain = rows = Rows(lambda *_: None, keep_raw=False)
        try:
            return [*rows.read(0, row), *rows.finish()]
        except InputError:
            return []
