"""Items to judge from files and folders: records of posts, HTML pages and plain texts."""

import re
from collections.abc import Callable, Iterator
from datetime import date
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from knowledge.dates import AmbiguousDateError, parse_moment, shows_day_first
from knowledge.errors import InputError, TopictrackError
from managed.archives import read_posts
from managed.archives.columns import columns_in
from managed.archives.files import OnBadLine, TableRow, records_in, rows_in
from managed.archives.rows import MAX_TEXT
from managed.expiry.verdicts import Item, day_of, stated_item
from managed.formats.known import format_of

MOST_BYTES = 5 * 2**20  # of one page or text
_PAGES = (".html", ".htm", ".xhtml")
_TEXTS = (".txt", ".md", ".markdown", ".rst")
_RECORDS = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".gz")
_EDIT_COLUMNS = ("edited", "edited_at", "updated", "updated_at", "modified", "lastmod")
_FRONT_MATTER = re.compile(r"---\n(.{,5000}?)\n---\n", re.DOTALL)
_TELLING_ROWS = 20
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")

OnSkip = Callable[[str], None]  # gets a sentence on what was skipped, and why
DayReader = Callable[[Any], date | None]


class Located(NamedTuple):
    source: str  # the file or the address
    item: Item
    line: int | None = None
    id: str | None = None


def items_in(path: Path, day_first: bool | None, on_skip: OnSkip) -> Iterator[Located]:
    """In a folder, a file that cannot be read is skipped. Named by itself, it is an error."""
    if not path.is_dir():
        yield from _in_file(path, day_first, on_skip)
        return
    for file in sorted(path.rglob("*")):
        is_hidden = any(part.startswith(".") for part in file.relative_to(path).parts)
        if file.suffix.lower() in _PAGES + _TEXTS + _RECORDS and file.is_file() and not is_hidden:
            try:
                yield from _in_file(file, day_first, on_skip)
            except TopictrackError as fault:
                on_skip(str(fault))
            except OSError as fault:
                on_skip(f"{file}: {fault.strerror}")


def _in_file(path: Path, day_first: bool | None, on_skip: OnSkip) -> Iterator[Located]:
    def on_bad_line(number: int, reason: str) -> None:
        on_skip(f"{path}, line {number}: {reason}")

    suffix = path.suffix.lower()
    try:
        if suffix in _PAGES:
            yield Located(str(path), _page(path))
        elif suffix in _TEXTS and not _opens_as_json(path):
            yield Located(str(path), _text(path, day_first))
        else:
            yield from _records(path, day_first, on_bad_line)
    except InputError as fault:
        if str(fault).startswith(str(path)):
            raise
        raise InputError(f"{path}: {fault}") from None


def _opens_as_json(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(100).lstrip().startswith('{"')


def _content(path: Path) -> bytes:
    with path.open("rb") as file:
        content = file.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise InputError(f"it is over {MOST_BYTES >> 20} MB")
    return content


def _page(path: Path) -> Item:
    from managed.web.extraction import extract  # slow to load, and records do not need it

    page = extract(_content(path), str(path))
    return stated_item(page.text, page.title, page.created_at, page.edited_at)


def _text(path: Path, day_first: bool | None) -> Item:
    """A file's own time is not used, since copying changes it. Front matter may give a date."""
    try:
        text = _content(path).decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeError:
        raise InputError("it is not UTF-8 text: save it as UTF-8") from None
    if not (front := _FRONT_MATTER.match(text)):
        return Item(text)
    stated = dict(re.findall(r"""(?m)^(\w+): *["']?(.*?)["']?$""", front[1]))
    return _item({**stated, "text": text[front.end() :]}, partial(day_from, day_first=day_first))


def _records(path: Path, day_first: bool | None, on_bad_line: OnBadLine) -> Iterator[Located]:
    """Plain rows, which need no date here, or else posts as a network or its tools wrote them."""

    @cache
    def shown_order() -> bool | None:
        rows = (row for _, row in _rows(path, lambda number, reason: None))
        shown = {shows_day_first(str(_posted(row))) for row in rows} - {None}
        return shown.pop() if len(shown) == 1 else None

    def read_day(written: Any) -> date | None:
        try:
            return day_from(written, day_first)
        except AmbiguousDateError:
            return day_from(written, shown_order())

    if path.is_file() and _is_from_network(path):  # a pipe can be read only once
        for post in read_posts(path, on_bad_line, keep_raw=False):
            yield Located(str(path), Item(post.text, created=day_of(post.created_at)), id=post.id)
        return
    for number, row in _rows(path, on_bad_line):
        try:
            item = _item(row, read_day)
        except AmbiguousDateError as fault:
            raise InputError(
                f"line {number}: {fault}, or give --day-first or --month-first"
            ) from None
        except InputError as fault:
            on_bad_line(number, str(fault))
        else:
            id_ = _cell(row, "id") or _cell(row, "url")
            yield Located(str(path), item, number, str(id_) if isinstance(id_, str | int) else None)


def _rows(path: Path, on_bad_line: OnBadLine) -> Iterator[tuple[int, dict[str, Any]]]:
    return ((number, row) for number, one in _objects(path, on_bad_line) for row in rows_in(one))


def _objects(path: Path, on_bad_line: OnBadLine) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, record in records_in(path, on_bad_line):
        for row in record if isinstance(record, list) else [record]:
            if isinstance(row, dict):
                yield number, row
            else:
                on_bad_line(number, "it is not a JSON object")


def _is_from_network(path: Path) -> bool:
    for _, row in islice(_objects(path, lambda number, reason: None), _TELLING_ROWS):
        if isinstance(row, TableRow) or "posted" in row:
            return False
        if format_of(row):
            return True
        if _cell(row, "text") is not None:
            return False
    return False


def _cell(row: dict[str, Any], field: str) -> Any:
    name = columns_in(tuple(row)).get(field)
    return row[name] if name else None


def _posted(row: dict[str, Any]) -> Any:
    named = (value for name, value in row.items() if name.strip().lower() == "posted")
    return next(named, _cell(row, "time"))


def _item(row: dict[str, Any], read_day: DayReader) -> Item:
    cells = {name.strip().lower(): value for name, value in row.items()}
    text, title = _cell(row, "text"), cells.get("title")
    if not isinstance(text, str):
        raise InputError("its `text` is missing, or is not a string")
    if isinstance(row, TableRow) and _posted(row) is None:
        raise InputError("it has fewer cells than the header")
    if len(text) > MAX_TEXT:
        raise InputError(f"its text has over {MAX_TEXT:,} characters")
    edited = next((cells[name] for name in _EDIT_COLUMNS if name in cells), None)
    if isinstance(edited, bool):  # says only whether it was
        edited = None
    title = title if isinstance(title, str) else ""
    return Item(text, title, read_day(_posted(row)), read_day(edited))


def day_from(written: Any, day_first: bool | None) -> date | None:
    """The day where the writer was, if the time says: "tomorrow" is counted from that."""
    if written is None or not (typed := str(written).strip()):
        return None
    moment = parse_moment(typed, day_first)
    return date.fromisoformat(typed[:10]) if _ISO_DAY.match(typed) else day_of(moment)
