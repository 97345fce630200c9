"""Sparse matrices that grow a row at a time, and the columns that words take in them."""

from array import array
from collections.abc import Mapping
from zlib import crc32

import numpy as np
from scipy.sparse import csr_array

# Words are hashed to columns, so that a page can be judged by what was learnt before it came.
COLUMNS = 2**18
STEM = 5  # characters; a crude stem that serves any language


class Rows:
    def __init__(self) -> None:
        self._columns = array("i")
        self._values = array("d")
        self._ends = array("i", [0])

    def add(self, row: Mapping[int, float]) -> None:
        self._columns.extend(row)
        self._values.extend(row.values())
        self._ends.append(len(self._columns))

    def matrix(self, columns: int = COLUMNS) -> csr_array:
        parts = (np.array(self._values), np.array(self._columns), np.array(self._ends))
        return csr_array(parts, shape=(len(self._ends) - 1, columns))


def column_of(name: str) -> int:
    return crc32(name.encode(errors="replace")) % COLUMNS


def stem_columns(words: list[str]) -> list[int]:
    return [column_of(word[:STEM]) for word in words if not word.isdigit()]
