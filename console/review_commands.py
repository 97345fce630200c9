"""The commands that show a topic in a browser: the review page, and the report."""

import sys
import time
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from console.options import DEFAULT_STORE, StoreOption, TopicOption, reading
from knowledge.errors import InputError


def review(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8642,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but loopback needs your own token.")
    ] = "127.0.0.1",
    name: Annotated[
        list[str] | None,
        typer.Option(help="A host name by which the page is reached. It needs your own token."),
    ] = None,
    token_file: Annotated[
        Path | None,
        typer.Option(help="A file that holds the token, read instead of TOPICTRACK_REVIEW_TOKEN."),
    ] = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Serve a page on which to review, steer and label. Open the link that it prints."""
    from console import logs
    from console.review.guard import Guard
    from console.review.server import serve
    from knowledge.store.database import Database

    guard = Guard.for_address(host, name or [], token_file)
    logs.configure()
    with closing(Database(store, create=False)) as database:
        serve(database, guard, host, port)


def report(
    out: Annotated[
        Path, typer.Option("--out", "-o", dir_okay=False, help="The HTML file to write.")
    ] = Path("topictrack-report.html"),
    topic: TopicOption = None,
    real_names: Annotated[
        bool, typer.Option("--real-names", help="Name accounts, instead of using pseudonyms.")
    ] = False,
    key_file: Annotated[
        Path | None, typer.Option(help="The key for pseudonyms, instead of the store's.")
    ] = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Write how a topic was collected as one HTML file, for a paper's methods section."""
    from console.exports import replacing
    from console.report import write_up
    from knowledge.pseudonyms import Pseudonyms

    if out.resolve().suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the report is HTML, and {out} is not: end --out in .html")
    if real_names and key_file:
        raise InputError("--key-file is for pseudonyms: leave out either it or --real-names")
    with reading(store, topic) as (connection, chosen):
        pseudonyms = None if real_names else Pseudonyms.open(store, key_file)
        page = write_up(connection, chosen, time.time(), pseudonyms)
    with replacing(out) as file:
        file.write(page.encode())
    print(f"Wrote the report on {chosen.name} to {out}.", file=sys.stderr)
