"""The commands that show what the tracker did."""

import atexit
import gc
import time
from contextlib import closing, suppress
from typing import Annotated

import typer

from console.options import (
    DEFAULT_STORE,
    AnyTopicOption,
    JsonOption,
    SinceOption,
    StoreOption,
    TopicOption,
    UntilOption,
    period_of,
    reading,
)
from knowledge.plurals import counted

UNHEALTHY = 3  # the exit code; 1 is an error, and 2 a mistyped command
FOLLOW_SECONDS = 0.5


def status(
    topic: AnyTopicOption = None, json: JsonOption = False, store: StoreOption = DEFAULT_STORE
) -> None:
    """Show each topic's health, volume, spend, quality and gaps. Exits 3 if one is unhealthy."""
    # Imports leave nothing to collect, and looking for it takes a quarter of this command's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from console import terminal
    from console.desk import topics
    from console.desk.status import status
    from knowledge.store.database import Database
    from managed.lock import is_tracker_running

    with closing(Database(store, create=False)) as database, database.read() as connection:
        chosen = topics.every(connection) if topic is None else []
        chosen = chosen or [topics.find(connection, topic)]
        found = [status(connection, one, time.time()) for one in chosen]
        is_running = any(is_tracker_running(connection, one.name) for one in chosen)
    healthy = all(one.healthy for one in found)
    if json:
        terminal.say_json({"healthy": healthy, "running": is_running, "topics": found})
    else:
        terminal.say(*[line for one in found for line in ("", *terminal.status_lines(one))][1:])
    if not healthy:
        raise typer.Exit(UNHEALTHY)


def log(
    topic: AnyTopicOption = None,
    source: Annotated[str | None, typer.Option(help="Only entries about this source.")] = None,
    event: Annotated[
        list[str] | None, typer.Option(help="Such as adopted or retired. May be repeated.")
    ] = None,
    grep: Annotated[str | None, typer.Option(help="Text in the subject or the reason.")] = None,
    since: SinceOption = None,
    until: UntilOption = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Also routine steps: proposals, counts, probes, labels.")
    ] = False,
    last: Annotated[
        int | None,
        typer.Option("--last", "-n", min=0, max=10**9, help="Only so many, from the end."),
    ] = None,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Go on printing entries as they come.")
    ] = False,
    json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each.")] = False,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Show the journal of decisions, oldest first."""
    from dataclasses import replace

    from console import terminal
    from console.desk import decisions, topics
    from knowledge.store.database import Database

    start, end = period_of(since, until)
    events = [name.strip().lower() for name in event or ()]
    source = source and source.lower()
    wanted = decisions.Filter(topic, source, events, everything, (), grep, start, end)
    with closing(Database(store, create=False)) as database, suppress(KeyboardInterrupt):
        while True:
            with database.read() as connection:
                if topic is not None:
                    topics.find(connection, topic)
                entries = decisions.latest(connection, wanted, last)
                wanted, last = replace(wanted, after=decisions.last_number(connection)), None
            for entry in reversed(entries):
                if json:
                    terminal.say_json(entry, indented=False)
                else:
                    terminal.say(terminal.decision_line(entry))
            if not follow:
                break
            time.sleep(FOLLOW_SECONDS)
    if not (entries or follow):
        typer.echo("No entry of the journal matches.", err=True)


def explain(
    subject: Annotated[
        str, typer.Argument(help="A term or clause, in quotes; or a post's id or address.")
    ],
    topic: TopicOption = None,
    json: JsonOption = False,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Say why a term is in the query or out of it, or why a post was delivered or not."""
    from console import terminal
    from console.desk.explain import explain

    with reading(store, topic) as (connection, chosen):
        found = explain(connection, chosen, subject)
    if json:
        terminal.say_json(found)
    else:
        terminal.say(*terminal.explanation_lines(found))


def versions(
    topic: TopicOption = None, json: JsonOption = False, store: StoreOption = DEFAULT_STORE
) -> None:
    """List the versions of a topic's query, to choose one for `rollback`."""
    from console import terminal
    from console.desk.terms import versions

    with reading(store, topic) as (connection, chosen):
        found = versions(connection, chosen.name)
    if json:
        terminal.say_json(found)
        return
    for version in found:
        terminal.say(
            f"{version.version:>4}  {version.at}  {version.source}  {' OR '.join(version.clauses)}",
            f"      {version.reason}",
        )
    if not found:
        terminal.say(f"{chosen.name} has had no query.")


def stories(
    topic: TopicOption = None,
    last: Annotated[
        int, typer.Option("--last", "-n", min=0, max=10**9, help="Only so many, from the newest.")
    ] = 20,
    json: JsonOption = False,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Show a topic's sub-stories, each with its first post, and keywords that you could pin."""
    from console import terminal
    from console.desk.stories import OUT_OF_REACH, keywords, stories

    with reading(store, topic) as (connection, chosen):
        found, ranked = stories(connection, chosen.name, last), keywords(connection, chosen)
    if json:
        terminal.say_json({"stories": found, "keywords": ranked})
        return
    for story in found:
        heading = f"{story.number}. {counted(story.posts, 'post')}, found {story.found_at}"
        terminal.say(
            f"{heading}: {', '.join(story.keywords)}", *terminal.post_lines([story.first]), ""
        )
    if not found:
        terminal.say(f"{chosen.name} has no sub-story to show.")
    if untaken := [keyword for keyword in ranked if keyword.can_be_pinned]:
        terminal.say(
            "Keywords outside the query, which `topictrack pin` adds to it:",
            *(f"  {one.share:6.1%}  {one.clause}  ({one.standing})" for one in untaken),
        )
    if others := [keyword for keyword in ranked if keyword.standing == OUT_OF_REACH]:
        terminal.say(
            "Keywords for which the topic has no source that can search:",
            *(f"  {one.share:6.1%}  {one.clause}" for one in others),
        )
