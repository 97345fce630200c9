"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_STORE = Path.home() / ".local/state/topictrack"

StoreOption = Annotated[
    Path,
    typer.Option(
        "--store",
        envvar=["TOPICTRACK_STORE", "STATE_DIRECTORY"],
        help="The folder that holds the store; a replay's --out is one.",
        show_default="~/.local/state/topictrack",
    ),
]
