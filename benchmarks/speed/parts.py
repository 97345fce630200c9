"""The parts of the benchmark. Each is run in a new process, and returns what it printed."""

import io
from contextlib import redirect_stdout
from pathlib import Path

from console.computing import prepare_to_compute

PARTS = ("idle", "firehose", "growth", "memory", "replay", "import")  # the longest first


def _import(twarc2: Path | None) -> None:
    from benchmarks.data import convert
    from benchmarks.scenarios import YARDSTICK

    if not twarc2:
        print("Skipped: install twarc-csv as docs/data.md says, and pass --twarc2.")
        return
    convert(YARDSTICK.parent / "data" / "formats" / "twarc" / "brexit.jsonl", twarc2, copies=300)


def report_of(part: str, twarc2: Path | None) -> str:
    prepare_to_compute()
    from benchmarks.scenarios import quietly
    from benchmarks.speed import firehose, growth, replay, service

    quietly()
    parts = {
        "firehose": firehose.report,
        "replay": replay.report,
        "growth": growth.report,
        "memory": service.memory,
        "import": lambda: _import(twarc2),
        "idle": service.idle,
    }
    with redirect_stdout(io.StringIO()) as printed:
        try:
            parts[part]()
        except Exception as error:
            error.add_note(f"What {part} had measured:\n{printed.getvalue()}")
            raise
    return f"\n== {part} ==\n{printed.getvalue()}"
