"""Records in each format. Whatever a post says stays text. Each writer counts the posts."""

import csv
import re
from collections.abc import Iterable, Iterator
from io import StringIO
from itertools import islice
from typing import IO, Any

import orjson

from knowledge.errors import InputError
from knowledge.store.exported import FIELDS, Record

# 4CAT imports the first five. They stand for these fields of a record.
_FOR_4CAT = ("id", "thread_id", "author", "body", "timestamp")
_OTHERS = [
    name for name in FIELDS if name not in ("id", "thread_id", "author_name", "text", "created_at")
]
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]")
_CONTROLS_THAT_JSON_ALLOWS = re.compile(rb"\xc2([\x80-\x9f])")
# A number is no formula, and VK's ids, such as -15_7, must stay as they are.
is_formula = re.compile(r"(?!-\d+(?:_\d+)?\Z)'*\s*[-=+@]").match


def printable(text: str) -> str:
    """Without the characters that steer a terminal, or that XML forbids."""
    return _CONTROLS.sub("\ufffd", text)


def write_jsonl(records: Iterable[Record], file: IO[bytes]) -> int:
    count = 0
    for batch in batches(records):
        lines = b"".join(orjson.dumps(one, option=orjson.OPT_APPEND_NEWLINE) for one in batch)
        file.write(_CONTROLS_THAT_JSON_ALLOWS.sub(lambda found: b"\\u%04x" % found[1][0], lines))
        count += len(batch)
    return count


def write_ids(records: Iterable[Record], file: IO[bytes]) -> int:
    count = 0
    for batch in batches(records):
        ids = (" ".join(one["id"].split()) for one in batch)
        file.write(printable("\n".join(ids) + "\n").encode())
        count += len(batch)
    return count


def write_csv(records: Iterable[Record], file: IO[bytes]) -> int:
    file.write(csv_lines([[*_FOR_4CAT, *_OTHERS]]))
    count = 0
    for batch in batches(records):
        file.write(csv_lines(map(_row, batch)))
        count += len(batch)
    return count


def write_parquet(records: Iterable[Record], file: IO[bytes]) -> int:
    try:
        import pyarrow as pa
        from pyarrow.parquet import ParquetWriter
    except ImportError:
        raise InputError("Parquet needs an extra: install topictrack[parquet]") from None

    types = dict.fromkeys(FIELDS, pa.string())
    types |= dict.fromkeys(("relevant", "by_seed"), pa.bool_())
    types |= dict.fromkeys(("score", "weight"), pa.float64())
    types["links"] = pa.list_(pa.string())
    as_given, as_written = (
        pa.schema(types),
        pa.schema(types | {"created_at": pa.timestamp("ms", "UTC")}),
    )
    count = 0
    with ParquetWriter(file, as_written, compression="zstd") as writer:
        for batch in batches(records, 10_000):
            writer.write_table(pa.Table.from_pylist(batch, as_given).cast(as_written))
            count += len(batch)
    return count


def batches(records: Iterable[Record], size: int = 1_000) -> Iterator[list[Record]]:
    rest = iter(records)
    while batch := list(islice(rest, size)):
        yield batch


def _row(record: Record) -> list[Any]:
    record["links"] = " ".join(record["links"])
    cells = [
        record["id"],
        record["thread_id"] or record["id"],
        record["author_name"] or record["author_id"],
        record["text"],
        record["created_at"][:-1].replace("T", " "),
        *map(record.get, _OTHERS),
    ]
    return [
        f"'{cell}" if type(cell) is str and cell and is_formula(cell) else cell for cell in cells
    ]


def csv_lines(rows: Iterable[list[Any]]) -> bytes:
    text = StringIO()
    csv.writer(text).writerows(rows)
    return printable(text.getvalue()).encode()
