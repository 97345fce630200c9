"""Posts from flat rows: plain CSV or JSON with a text and a time, and twarc-csv's tables.

Some rows can only be read in the light of others. Those wait until one settles the matter.
"""

import hashlib
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

import orjson

from knowledge.dates import AmbiguousDateError, is_bare_date, parse_moment, shows_day_first
from knowledge.errors import InputError
from knowledge.records import Post
from managed.archives.columns import WANTED, columns_in
from managed.archives.files import OnBadLine
from managed.formats import Json, labels, payload, x

PLATFORM = "file"
MAX_TEXT = 1_000_000  # characters
SPREADSHEET_DIGITS = 15  # all that a spreadsheet keeps of a number
_SCIENTIFIC = re.compile(r"\d(?:[.,]\d+E\+?|E\+)\d+", re.IGNORECASE)
_WITH_POINT = re.compile(r"(\d+)[.,]0+")
_GUARD = re.compile(r"^'(?='*\s*[-=+@])")  # what our own export puts before a formula's sign
_TWARC_COLUMNS = {"author.username", "referenced_tweets.retweeted.id", "__twarc.url"}


class _FileError(InputError):
    """A fault of the whole file, which one row gave away."""


class Rows:
    """Reads the rows of one file."""

    def __init__(self, on_bad_line: OnBadLine, keep_raw: bool) -> None:
        self._on_bad_line = on_bad_line
        self._keep_raw = keep_raw
        self._day_first: bool | None = None
        self._ambiguous: list[tuple[int, Json, str]] = []
        self._ids_are_whole = False
        self._maybe_rounded: list[tuple[int, Post]] = []

    def read_usual(self, row: Json) -> Post | None:
        """The shortcut for a row of just `id`, `created_at`, `author_id` and `text`, if clean."""
        try:
            id_, time, author, text = row["id"], row["created_at"], row["author_id"], row["text"]
            clean = (
                time[4] == "-"
                and time[-1] == "Z"
                and id_.isdigit()
                and author.isdigit()
                and (self._ids_are_whole or len(id_) <= SPREADSHEET_DIGITS)
            )
            if not clean or not "1970" < time < "2200":
                return None
            moment = datetime.fromisoformat(time).timestamp()
            raw = payload(row) if self._keep_raw else b""
            return Post(PLATFORM, id_, moment, author, _text(text), raw=raw)
        except (AttributeError, LookupError, TypeError, ValueError, InputError):
            return None

    def read(self, number: int, row: Json) -> Iterator[Post]:
        """This row's post, unless it has to wait, and those that were waiting for it."""
        try:
            post = self._post(row)
        except AmbiguousDateError as fault:
            self._ambiguous.append((number, row, str(fault)))
            return
        except _FileError as fault:
            raise InputError(f"line {number}: {fault}") from None
        except InputError as fault:
            self._on_bad_line(number, str(fault))
            return
        except orjson.JSONEncodeError:
            self._on_bad_line(number, "it nests too deeply, or is not valid Unicode")
            return
        if self._ambiguous and self._day_first is not None:
            waiting, self._ambiguous = self._ambiguous, []
            for earlier, its_row, _ in waiting:
                yield from self.read(earlier, its_row)
        if not self._ids_are_whole and post.id.isdigit() and len(post.id) > SPREADSHEET_DIGITS:
            if len(post.id.rstrip("0")) <= SPREADSHEET_DIGITS:
                self._maybe_rounded.append((number, post))
                return
            self._ids_are_whole = True
            yield from (waiting_post for _, waiting_post in self._maybe_rounded)
            self._maybe_rounded = []
        yield post

    def finish(self) -> Iterator[Post]:
        """Refuse the file if its rows left a doubt."""
        if self._ambiguous:
            number, _, cause = self._ambiguous[0]
            raise InputError(f"line {number}: {cause}")
        # One real id in some hundreds ends in such zeros, but a file's every id does not.
        if sum(len(post.id) - SPREADSHEET_DIGITS for _, post in self._maybe_rounded) > 4:
            number, post = self._maybe_rounded[0]
            raise InputError(f"line {number}: {_rounded(post.id)}")
        yield from (post for _, post in self._maybe_rounded)

    def _post(self, row: Json) -> Post:
        cell = {field: row[name] for field, name in columns_in(tuple(row)).items()}
        if "text" not in cell or "time" not in cell:
            raise InputError(f"it is not a post, which needs {WANTED}")
        from_twarc = not _TWARC_COLUMNS.isdisjoint(row)
        raw = payload(row)
        text = _text(cell["text"])
        if "by_seed" in row and "body" in row:
            text = _GUARD.sub("", text)
        moment = self._moment(str(cell["time"]).strip(), _label(cell.get("clock")))
        name = _label(cell.get("author_name"))
        author = _id(cell.get("author_id")) or name or ""
        post = Post(
            PLATFORM,
            _id(cell.get("id")) or derived_id(moment, author, text),
            moment,
            author,
            text,
            name,
            _label(cell.get("language")),
            _id(cell.get("repost_of")),
            _id(cell.get("thread_id")),
            _label(cell.get("url")),
            _links(cell.get("links")),
            raw if self._keep_raw else b"",
        )
        return _as_post_of_x(post, row) if from_twarc else post

    def _moment(self, written: str, clock: str | None) -> float:
        if clock and is_bare_date(written):
            written = f"{written} {clock}"
        shown = shows_day_first(written)
        moment = parse_moment(written, self._day_first)
        if shown is not None:
            if self._day_first not in (None, shown):
                raise _FileError(
                    f"{written} has day and month the other way round from an earlier row: "
                    "write dates with the year first, like 2024-05-31"
                )
            self._day_first = shown
        return moment


def derived_id(moment: float, author: str, text: str) -> str:
    """An id that the same post gets in any file, at any place."""
    return hashlib.blake2b(orjson.dumps([float(moment), author, text]), digest_size=12).hexdigest()


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise InputError("its text is missing, or is not a string")
    if len(value) > MAX_TEXT:
        raise InputError(f"its text has over {MAX_TEXT:,} characters")
    return unicodedata.normalize("NFC", value.replace("\0", "").strip())


def _label(value: Any) -> str | None:
    return str(value).replace("\0", "").strip() or None if type(value) in (str, int) else None


def _id(value: Any) -> str | None:
    written = _label(repr(value) if isinstance(value, float) and value == value else value)
    if written is None or written.isdigit():
        return written
    whole = _WITH_POINT.fullmatch(written)
    if _SCIENTIFIC.fullmatch(written) or (whole and len(whole[1]) > SPREADSHEET_DIGITS):
        raise _FileError(_rounded(written))
    if whole:
        return whole[1]
    return written[1:] if written[0] == "'" and written[1:].isdigit() else written  # kept as text


def _rounded(id_: str) -> str:
    return (
        f"the id {id_} was read as a number and rounded, as spreadsheets do: "
        "use the original file, or open it with its id columns as text"
    )


def _links(value: Any) -> tuple[str, ...]:
    if isinstance(value, str):
        try:
            value = orjson.loads(value)
        except orjson.JSONDecodeError:
            value = value.split()
    links = value if isinstance(value, list) else []
    return labels(link.get("expanded_url") if isinstance(link, dict) else link for link in links)


def _as_post_of_x(post: Post, row: Json) -> Post:
    """Undo twarc-csv's flattening, so that X's parser gives what it gives for the JSON."""
    text = post.text.replace(r"\n", "\n")
    entities = {"urls": [{"url": link} for link in post.links]}
    item = {
        "id": post.id,
        "created_at": post.created_at,
        "text": text,
        "author": {"id": post.author_id, "username": post.author_name},
        "lang": post.language,
        "conversation_id": post.thread_id,
        "entities": entities,
        "referenced_tweets": [],
    }
    if post.repost_of:
        reference: Json = {"type": "retweeted", "id": post.repost_of}
        if not text.startswith("RT @"):  # twarc-csv put the original's text in its place
            author = {"username": row.get("retweeted_username")}
            reference |= {"text": text, "author": author, "entities": entities}
        item["referenced_tweets"] = [reference]
    return replace(x.parse(item).posts[0], raw=post.raw)
