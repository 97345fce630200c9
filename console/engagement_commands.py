"""The command that shows the reactions that a topic watches."""

from pathlib import Path
from typing import Annotated

import typer

from console.options import DEFAULT_STORE, JsonOption, StoreOption, TopicOption, reading
from knowledge.errors import InputError
from knowledge.plurals import counted
from knowledge.store.location import Location


def engagement(
    topic: TopicOption = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", dir_okay=False, help="Write every series to a .csv or .jsonl."),
    ] = None,
    pseudonyms: Annotated[
        bool, typer.Option("--pseudonyms", help="In --out, replace ids that spell out a person.")
    ] = False,
    json: JsonOption = False,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """List the watched posts and accounts, or write the series of their reactions."""
    from console import terminal
    from console.desk.engagement import watched

    if out:
        _write_series(store, topic, out, pseudonyms)
        return
    if pseudonyms:
        raise InputError("--pseudonyms applies to the series: name a file for them with --out")
    with reading(store, topic) as (connection, chosen):
        found = watched(connection, chosen)
    if json:
        terminal.say_json(found)
        return
    for one in found:
        figures = ", ".join(counted(count, name[:-1]) for name, count in one.figures.items())
        so_far = f"{figures} after {counted(one.polls, 'poll')}; " if one.polls else ""
        terminal.say(
            f"{one.platform} {one.kind} {one.name} ({one.origin})",
            f"  {so_far}{one.state}: {one.note or f'next at {one.due_at} UTC'}",
        )
    if not found:
        hint = " yet" if chosen.policy.get("watch") else ": add `watch: true` to its policy"
        terminal.say(f"{chosen.name} watches nothing{hint}.")


def _write_series(store: Location, topic: str | None, out: Path, disguised: bool) -> None:
    from console.desk.engagement import FIELDS, records
    from console.exports import replacing, series, writers
    from knowledge.pseudonyms import Pseudonyms

    if (suffix := out.suffix.lower()) not in (".csv", ".jsonl"):
        raise InputError("the series are written as CSV or JSONL: end --out with .csv or .jsonl")
    with reading(store, topic) as (connection, chosen), replacing(out) as file:
        found = records(connection, chosen.name, Pseudonyms.open(store) if disguised else None)
        if suffix == ".csv":
            count = series.write_csv(FIELDS, found, file)
        else:
            count = writers.write_jsonl(found, file)
    typer.echo(f"Wrote {counted(count, 'reading')} of {chosen.name}.", err=True)
