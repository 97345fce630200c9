"""The commands that correct the tracker. They work beside a running one, through the store."""

import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from console.options import DEFAULT_STORE, JsonOption, StoreOption, TopicOption, reading
from knowledge.store.location import Location

if TYPE_CHECKING:
    from knowledge.store.database import Database

ClauseArgument = Annotated[
    str, typer.Argument(help="In quotes. A space means AND, and a minus NOT: 'flood -football'.")
]
TermArgument = Annotated[
    str, typer.Argument(help="In quotes: a hashtag, word, phrase, from:author or url:domain.")
]
_ANSWERS = {"y": "yes", "n": "no", "s": "skip", "b": "back", "q": "quit"}


@contextmanager
def _opened(store: Location) -> Iterator["Database"]:
    from console import logs
    from knowledge.store.database import Database

    logs.silence()
    with closing(Database(store, create=False)) as database:
        yield database


def _steer(store: Location, topic: str | None, *orders: tuple[str, str]) -> None:
    """All of the orders, or none."""
    from console import terminal
    from console.desk import steering, topics

    with _opened(store) as database, database.write() as connection:
        chosen = topics.find(connection, topic)
        told = [steering.steer(connection, chosen, *order, time.time()) for order in orders]
    terminal.say(*told)


def pin(
    clause: ClauseArgument, topic: TopicOption = None, store: StoreOption = DEFAULT_STORE
) -> None:
    """Keep a clause in the query, whatever the tracker makes of it."""
    _steer(store, topic, ("pin", clause))


def unpin(
    clause: ClauseArgument, topic: TopicOption = None, store: StoreOption = DEFAULT_STORE
) -> None:
    """Leave a pinned clause to the tracker again."""
    _steer(store, topic, ("unpin", clause))


def ban(term: TermArgument, topic: TopicOption = None, store: StoreOption = DEFAULT_STORE) -> None:
    """Keep a term out of the query."""
    _steer(store, topic, ("ban", term))


def unban(
    term: TermArgument, topic: TopicOption = None, store: StoreOption = DEFAULT_STORE
) -> None:
    """Lift a ban."""
    _steer(store, topic, ("unban", term))


def pause(topic: TopicOption = None, store: StoreOption = DEFAULT_STORE) -> None:
    """Stop reading and spending for a topic."""
    _steer(store, topic, ("pause", ""))


def resume(topic: TopicOption = None, store: StoreOption = DEFAULT_STORE) -> None:
    """Go on with a paused topic."""
    _steer(store, topic, ("resume", ""))


def rollback(
    version: Annotated[str, typer.Argument(help="Its number, as `versions` lists it.")],
    topic: TopicOption = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Go back to an earlier version of the query."""
    _steer(store, topic, ("rollback", version))


def suggest(
    accept: Annotated[
        list[str] | None, typer.Option(help="A clause to add to the query. May be repeated.")
    ] = None,
    reject: Annotated[
        list[str] | None, typer.Option(help="A clause to turn down. May be repeated.")
    ] = None,
    topic: TopicOption = None,
    json: JsonOption = False,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """List the terms that wait for approval, or accept or reject them."""
    from console import terminal
    from console.desk.steering import suggestions

    if accept or reject:
        answers = [("accept", one) for one in accept or ()]
        _steer(store, topic, *answers, *(("reject", one) for one in reject or ()))
        return
    with reading(store, topic) as (connection, chosen):
        found = suggestions(connection, chosen)
    if json:
        terminal.say_json(found)
        return
    for one in found:
        heading = f"{one.clause} (on {', '.join(one.sources)}): {one.reason}"
        terminal.say(heading, *terminal.post_lines(one.examples), "")
    if found:
        terminal.say("Answer with --accept CLAUSE or --reject CLAUSE.")
    elif chosen.policy.get("new_terms") == "apply":
        terminal.say(
            "No term is waiting. Terms wait only under a policy with `new_terms: suggest`."
        )
    else:
        terminal.say("No term is waiting.")


def label(
    count: Annotated[int, typer.Option("--count", "-n", min=1, help="How many posts.")] = 20,
    teach: Annotated[
        bool,
        typer.Option(
            "--teach", help="Ask about the least certain posts, to teach the classifiers."
        ),
    ] = False,
    topic: TopicOption = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Judge a few posts. Drawn at random, they tighten the estimate of precision."""
    from console import terminal
    from console.desk import labelling, quality, topics

    use = "chosen" if teach else "random"
    with _opened(store) as database:
        with database.read() as connection:
            name = topics.find(connection, topic).name
        terminal.say(f"Is each post about {name}? Answer {', '.join(_ANSWERS.values())}.")
        with suppress(KeyboardInterrupt):  # every answer so far is saved
            _interview(database, name, use, count)
        with database.read() as connection:
            tally = labelling.tally(connection, name)[use]
            measured = quality.measured(connection, name)
    terminal.say(
        "", f"{use.title()} labels: {tally['labelled']:,}, on the topic: {tally['on_topic']:,}."
    )
    if measured and not teach:
        terminal.say(f"Precision is {measured}.")


def _interview(database: "Database", topic: str, use: str, count: int) -> None:
    import random

    from console import terminal
    from console.desk import labelling
    from console.desk.posts import HeldPost

    dice, skipped = random.Random(), set[int]()
    done: list[HeldPost] = []
    again: list[HeldPost] = []  # taken back, to be asked anew
    while len(done) < count:
        with database.read() as connection:
            post = (
                again.pop() if again else labelling.next_post(connection, topic, use, skipped, dice)
            )
        if post is None:
            terminal.say("", labelling.NOTHING_LEFT[use])
            return
        # No score and no clause: they would sway the answer.
        heading = f"[{len(done) + 1}/{count}] {post.created_at}  {post.author}"
        terminal.say("", heading, f"  {post.text}")
        match _answer():
            case "quit":
                return
            case "skip":
                skipped.add(post.number)
            case "back":
                again += [post, done.pop()] if done else [post]
            case answer:
                with database.write() as connection:
                    labelling.label(
                        connection, topic, post.number, answer == "yes", use, time.time()
                    )
                done.append(post)


def _answer() -> str:
    while True:
        print(f"[{'/'.join(_ANSWERS)}] ", end="", flush=True)
        if not (line := sys.stdin.readline()):
            return "quit"
        typed = line.strip().lower()
        if (answer := _ANSWERS.get(typed, typed)) in _ANSWERS.values():
            return answer
