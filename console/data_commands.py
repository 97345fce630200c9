"""The commands that bring posts in, take them out, and erase them."""

import gc
import sys
import time
from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from console.bad_lines import BadLines
from console.options import (
    DEFAULT_STORE,
    SinceOption,
    StoreOption,
    TopicOption,
    UntilOption,
    period_of,
)
from knowledge.errors import InputError, SourceError
from knowledge.plurals import counted
from knowledge.store.location import store_of

if TYPE_CHECKING:
    from knowledge.policies.policy import Policy
    from knowledge.store.database import Database


class Format(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"
    PARQUET = "parquet"
    IDS = "ids"
    GEXF = "gexf"


class Verdict(StrEnum):
    DELIVERED = "delivered"
    REJECTED = "rejected"
    QUARANTINED = "quarantined"
    ALL = "all"


def import_posts(
    files: Annotated[
        list[Path],
        typer.Argument(exists=True, dir_okay=False, help="JSON, JSONL or CSV, gzipped or not."),
    ],
    topic: Annotated[str, typer.Option(help="The topic to add them to, new or existing.")],
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Add a collection of your own to a topic."""
    gc.set_threshold(200_000)  # decoding JSON makes many objects, and no cycles worth looking for
    from console import logs
    from knowledge.policies.policy import topic_name
    from knowledge.store.database import Database

    logs.silence()
    try:
        topic = topic_name(topic)
    except ValueError as fault:
        raise InputError(str(fault)) from None
    with closing(Database(store)) as database:
        found = [_import_file(database, topic, file) for file in files]
    if not any(found):
        raise InputError("no post or delete notice could be read, so nothing was imported")


def _import_file(database: "Database", topic: str, file: Path) -> bool:
    from managed.archives.importing import import_file

    bad_lines = BadLines(file)
    tally = import_file(database, topic, file, time.time(), bad_lines)
    notes = {
        "malformed and skipped": bad_lines.count,
        "delete notices": tally["notices"],
        "erased": tally["erased"],
        "given a longer id, as another post had theirs": tally["renamed"],
    }
    besides = "".join(f"; {count:,} {what}" for what, count in notes.items() if count)
    print(f"{file}: {counted(tally['read'], 'post')}, {tally['added']:,} new to {topic}{besides}")
    return bool(tally["read"] or tally["notices"])


def export_posts(
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", dir_okay=False, help="The file. By default, standard output."),
    ] = None,
    topic: TopicOption = None,
    format_: Annotated[
        Format | None,
        typer.Option("--format", case_sensitive=False, help="By default, as the file is named."),
    ] = None,
    verdict: Annotated[
        Verdict, typer.Option(case_sensitive=False, help="Which posts.")
    ] = Verdict.DELIVERED,
    since: SinceOption = None,
    until: UntilOption = None,
    pseudonyms: Annotated[
        bool, typer.Option("--pseudonyms", help="Replace people with keyed pseudonyms.")
    ] = False,
    key_file: Annotated[
        Path | None, typer.Option(help="Use pseudonyms, under this key and not the store's.")
    ] = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Write a topic's posts as JSONL, CSV, Parquet or ids, or its graph as GEXF."""
    from console.desk import topics
    from console.exports import Selection, export
    from knowledge.pseudonyms import KEY_FILE, Pseudonyms
    from knowledge.store.database import FILE_NAME, Database

    format_ = format_ or _format_named_by(out)
    start, end = period_of(since, until)
    if out and out.resolve().name.startswith((FILE_NAME, KEY_FILE)):
        raise InputError(f"{out} is named like a store's own file: choose another --out")
    if format_ == Format.PARQUET and not out and sys.stdout.isatty():
        raise InputError("Parquet is not text: name a file with --out")
    with closing(Database(store, create=False)) as database:
        with database.read() as connection:
            selection = Selection(topics.find(connection, topic).name, verdict, start, end)
        disguise = Pseudonyms.of(database, key_file) if pseudonyms or key_file else None
        count = export(database, selection, format_, out, disguise)
    what = "value" if format_ == Format.GEXF else "post"
    print(f"Wrote {counted(count, what)} of {selection.topic}.", file=sys.stderr)


def _format_named_by(out: Path | None) -> Format:
    suffix = Path(out.name.lower().removesuffix(".gz")).suffix[1:] if out else ""
    try:
        return Format({"": "jsonl", "ndjson": "jsonl", "txt": "ids"}.get(suffix, suffix))
    except ValueError:
        raise InputError(
            f"no format is called .{suffix}: give --format, one of {', '.join(Format)}"
        ) from None


def purge_posts(
    policies: Annotated[list[Path], typer.Argument(help="Policy files, or folders of them.")],
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Erase posts that their authors have deleted, and those past their retention period."""
    from console import logs
    from knowledge.policies.file import load_policies
    from knowledge.store.database import Database

    logs.silence()
    loaded = load_policies(policies)
    with closing(Database(store_of(loaded, store), create=False)) as database:
        succeeded = [_purge_topic(database, policy, loaded) for policy in loaded]
    if not all(succeeded):
        raise typer.Exit(1)


def _purge_topic(database: "Database", policy: "Policy", given: "list[Policy]") -> bool:
    from autonomic.track import account_of
    from console.desk import caps, topics
    from knowledge.policies.policy import Purge
    from managed.purge import retain, sweep
    from managed.sources.sharing import open_on

    topic, share = policy.topic, (policy.purge or Purge()).share
    with database.read() as connection:
        if topic not in [held.name for held in topics.every(connection)]:
            print(f"{topic}: {database.location} holds no such topic", file=sys.stderr)
            return False
    for outcome in retain(database, policy, time.time()):
        print(f"{topic}: {outcome}")
    if not policy.sources.chosen:
        print(f"{topic}: its policy has no source to ask about deleted posts")
    succeeded = True
    for name, settings in policy.sources.chosen.items():
        try:
            with closing(open_on(database, name, settings, time.time)) as source:
                with database.read() as connection:
                    if cap := caps.in_force(connection, given, source, time.time()):
                        source.cap = cap.limit
                if source.capabilities.lookup_size:
                    swept = sweep(database, source, account_of(policy, source), share, time.time)
                    print(f"{topic} on {name}: {swept}")
                else:
                    print(f"{topic}: {name} cannot be asked about deleted posts")
        except (InputError, SourceError) as fault:  # the other sources still get their sweep
            print(f"{topic}: {fault}", file=sys.stderr)
            succeeded = False
    return succeeded
