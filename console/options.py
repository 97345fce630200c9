"""Options that several commands share, and what they stand for."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from knowledge.errors import InputError
from knowledge.store.location import DEFAULT_FOLDER, Location

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from console.desk.topics import Topic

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
TopicOption = Annotated[str | None, typer.Option(help="Needed if the store has several.")]
AnyTopicOption = Annotated[str | None, typer.Option(help="By default, every topic.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
SinceOption = Annotated[str | None, typer.Option(help="From this date or time, in UTC.")]
UntilOption = Annotated[
    str | None, typer.Option(help="Before this time, or to the end of this date.")
]


def period_of(since: str | None, until: str | None) -> tuple[float | None, float | None]:
    from knowledge.dates import parse_end, parse_moment

    start, end = parse_moment(since) if since else None, parse_end(until) if until else None
    if start is not None and end is not None and end <= start:
        raise InputError("--until must be later than --since")
    return start, end


@contextmanager
def reading(store: Location, topic: str | None) -> Iterator[tuple["Connection", "Topic"]]:
    from console.desk import topics
    from knowledge.store.database import Database

    with closing(Database(store, create=False)) as database, database.read() as connection:
        yield connection, topics.find(connection, topic)
