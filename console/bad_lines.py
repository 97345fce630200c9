"""Telling the user of the lines in a file that could not be read."""

import sys
from dataclasses import dataclass
from pathlib import Path

MOST_SHOWN = 20


@dataclass
class BadLines:
    """Counts every one, and shows the first few."""

    file: Path
    count: int = 0

    def __call__(self, number: int, reason: str) -> None:
        self.count += 1
        if self.count <= MOST_SHOWN:
            print(f"{self.file}, line {number} skipped: {reason}", file=sys.stderr)
