"""The command that scores a stream on Spark."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from console.computing import prepare_to_compute
from console.options import DEFAULT_STORE, StoreOption
from knowledge.errors import InputError
from knowledge.plurals import counted
from knowledge.store.location import store_of


def spark(
    policy_file: Annotated[
        Path, typer.Argument(metavar="POLICY", help="A policy with a `spark` section.")
    ],
    once: Annotated[
        bool,
        typer.Option("--once", help="Read what is there and stop, instead of waiting for more."),
    ] = False,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Score files or a Kafka stream with a topic's model on Spark, and suggest keywords."""
    prepare_to_compute()
    from console import logs
    from console.desk import topics
    from knowledge.policies.file import load_policy
    from knowledge.store.database import Database

    policy = load_policy(policy_file)
    if not (settings := policy.spark):
        raise InputError(f"{policy_file} has no `spark` section: add one with `files` and `out`")
    if not all(map(find_spec, ("pyspark", "pyarrow", "pandas"))):
        raise InputError("Spark needs an extra: install topictrack[spark]")
    logs.configure()
    os.umask(0o077)  # Java inherits it, and writes posts to its scratch files
    stop = threading.Event()
    _stop_on_signals(stop)
    with closing(Database(store_of([policy], store), create=False)) as database:
        with database.read() as connection:
            topics.find(connection, policy.topic)
        from managed.spark import job, session

        @contextmanager
        def started() -> Iterator[Any]:
            with session.started(settings.master, f"topictrack {policy.topic}") as running:
                _stop_on_signals(stop)  # again, since Spark takes Ctrl-C for itself
                yield running

        counts = job.run(policy, database, started(), once=once, should_stop=stop.is_set)
    skipped = f" Bad lines skipped: {counts['bad_lines']:,}." if counts["bad_lines"] else ""
    print(
        f"{counted(counts['on_topic'], 'post')} on the topic, of {counts['posts']:,} read. "
        f"They are in {settings.out}.{skipped}"
    )


def _stop_on_signals(stop: threading.Event) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
