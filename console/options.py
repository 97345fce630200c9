"""Options that several commands share."""

from typing import Annotated

import typer

from knowledge.location import DEFAULT_FOLDER, Location

DEFAULT_STORE = Location(DEFAULT_FOLDER)

StoreOption = Annotated[
    Location,
    typer.Option(
        "--store",
        parser=lambda given: Location.parse(str(given)),
        metavar="FOLDER|URL",
        envvar=["TOPICTRACK_STORE", "STATE_DIRECTORY"],
        help="The store's folder, such as a replay's --out, or its postgresql:// URL.",
        show_default="~/.local/state/topictrack",
    ),
]
