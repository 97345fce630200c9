"""A file as numbered records: JSON lines, JSON documents or a table, gzipped or not.

The content says which it is. Names are often wrong: twarc's `.json` files hold lines.
"""

import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import orjson

from knowledge.errors import InputError
from managed.archives.columns import WANTED, columns_in
from managed.formats import decoded

MAX_CHARACTERS = 100_000_000  # in a line, a table's cell, or a document of several lines
MAX_HEAD_LINES = 50  # the header of a table is among these
_HEAD_CHARACTERS = 100_000
_GZIP_MAGIC = b"\x1f\x8b"
_UNDECODED = re.compile("[\udc80-\udcff]")
_NOT_SPACE = re.compile(r"\S")

OnBadLine = Callable[[int, str], None]
Records = Iterator[tuple[int, Any]]


class TableRow(dict[str, str]):
    """Never a platform's JSON, whatever its columns are called."""


def records_in(path: Path, on_bad_line: OnBadLine) -> Records:
    """Each JSON value, or each TableRow, with the number of the line where it starts."""
    lines = _lines(path)
    head, size = [], 0
    for line in lines:
        head.append(line)
        size += len(line)
        if size > _HEAD_CHARACTERS:
            break
    filled = list(islice((line.rstrip() for line in head if line.strip()), MAX_HEAD_LINES))
    lines = chain(head, lines)
    if header := _header(head):
        return _rows(islice(lines, header[0], None), *header, on_bad_line)
    if _is_document(filled):
        return _documents(lines, on_bad_line)
    if not filled or any(line.lstrip().startswith(("{", "[")) for line in filled):
        return _json_lines(lines, on_bad_line)
    raise InputError(f"it is neither JSON nor a table in UTF-8 whose header names {WANTED}")


def rows_in(record: dict[str, Any]) -> list[dict[str, Any]]:
    """The record itself, or the rows that it wraps, as `{"posts": [...]}` does."""
    if "text" not in columns_in(tuple(record)):
        for rows in record.values():
            if rows and isinstance(rows, list) and all(isinstance(row, dict) for row in rows):
                return rows
    return [record]


def _lines(path: Path) -> Iterator[str]:
    with path.open("rb") as file:
        unpacked = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
        # A stray byte then spoils only its own line.
        text = io.TextIOWrapper(unpacked, "utf-8-sig", "surrogateescape")
        try:
            while line := text.readline(MAX_CHARACTERS + 1):
                if len(line) > MAX_CHARACTERS:
                    raise InputError(f"a line has over {MAX_CHARACTERS:,} characters")
                yield line
        except (EOFError, zlib.error, gzip.BadGzipFile) as fault:
            raise InputError("its gzip data is damaged or cut short") from fault


def _is_document(filled: list[str]) -> bool:
    """Whether the first value runs over several lines, rather than being a damaged one."""
    if len(filled) < 2 or not filled[0].lstrip().startswith(("{", "[")):
        return False
    if filled[0].strip() in ("{", "["):
        return True
    lines = [filled[0].lstrip(), *filled[1:]]
    return not any(line[0] + line[-1] in ("{}", "[]") for line in lines)


def _json_lines(lines: Iterable[str], on_bad_line: OnBadLine) -> Records:
    for number, line in enumerate(lines, 1):
        try:
            record = orjson.loads(line)
        except orjson.JSONDecodeError as fault:
            if line.isspace():
                continue
            if _UNDECODED.search(line) or (record := decoded(line)) is None:
                on_bad_line(number, f"it is not valid JSON ({fault.msg})")
                continue
        yield number, record


def _documents(lines: Iterable[str], on_bad_line: OnBadLine) -> Records:
    whole = io.StringIO()
    for line in lines:
        whole.write(line)
        if whole.tell() > MAX_CHARACTERS:
            raise InputError(
                f"a JSON document has over {MAX_CHARACTERS:,} characters: write one post a line"
            )
    text, decoder = whole.getvalue(), json.JSONDecoder()
    whole.close()
    number, start, end = 1, 0, 0
    while found := _NOT_SPACE.search(text, end):
        number += text.count("\n", start, found.start())
        start = found.start()
        try:
            record, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as fault:
            on_bad_line(fault.lineno, f"it is not valid JSON ({fault.msg}), so the rest is unread")
            return
        except (RecursionError, ValueError):
            raise InputError(f"line {number}: it nests too deeply or has a huge number") from None
        yield number, record


def _header(head: list[str]) -> tuple[int, str] | None:
    """How many lines stand above the header, and the separator."""
    for index, line in enumerate(head[:MAX_HEAD_LINES]):
        if line.lstrip().startswith("{"):
            return None
        for separator in ",;\t|":
            cells = csv.reader(
                [line[:_HEAD_CHARACTERS]], delimiter=separator, skipinitialspace=True
            )
            if {"text", "time"} <= columns_in(tuple(next(cells))).keys():
                return index, separator
    return None


def _rows(lines: Iterable[str], above: int, separator: str, on_bad_line: OnBadLine) -> Records:
    csv.field_size_limit(MAX_CHARACTERS)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    names: list[str] = []
    while True:
        number = above + reader.line_num + 1
        try:
            cells = next(reader, None)
        except csv.Error as fault:
            last = above + reader.line_num
            extent = f", which spoils lines up to {last}" if last > number else ""
            on_bad_line(number, f"a quote is out of place ({fault}){extent}")
            continue
        if cells is None:
            return
        joined = "".join(cells)
        if not joined.isascii() and _UNDECODED.search(joined):
            raise InputError(f"line {number} is not UTF-8: save the file as CSV in UTF-8")
        if not names:
            names = [cell.strip() for cell in cells]
        elif "".join(cells[len(names) :]).strip():
            on_bad_line(number, "it has more cells than the header: put its text in quotes")
        elif joined.strip() and cells != names:  # joined files repeat the header
            yield number, TableRow(zip(names, cells, strict=False))
