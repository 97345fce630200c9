"""The `topictrack` command.

A command's module imports what is heavy inside its functions, so that `--help` and `status`
answer at once.
"""

import sys
from collections.abc import Callable
from typing import Annotated

import typer

from console import (
    crawl_commands,
    data_commands,
    desk_commands,
    engagement_commands,
    outdated_commands,
    replay_commands,
    review_commands,
    service_commands,
    spark_commands,
    steering_commands,
    store_commands,
)
from knowledge.errors import TopictrackError

app = typer.Typer(
    help="Follow a topic on social networks from one hashtag, on a budget.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # a pretty traceback can show variables, and so secrets
)

COMMANDS: dict[str, dict[str, Callable[..., None]]] = {
    "Track": {
        "demo": replay_commands.demo,
        "init": service_commands.init,
        "check": service_commands.check,
        "run": service_commands.run,
        "replay": replay_commands.replay,
    },
    "Review": {
        "status": desk_commands.status,
        "log": desk_commands.log,
        "explain": desk_commands.explain,
        "versions": desk_commands.versions,
        "stories": desk_commands.stories,
        "engagement": engagement_commands.engagement,
        "review": review_commands.review,
    },
    "Steer": {
        "pin": steering_commands.pin,
        "unpin": steering_commands.unpin,
        "ban": steering_commands.ban,
        "unban": steering_commands.unban,
        "rollback": steering_commands.rollback,
        "suggest": steering_commands.suggest,
        "label": steering_commands.label,
        "pause": steering_commands.pause,
        "resume": steering_commands.resume,
    },
    "Data": {
        "export": data_commands.export_posts,
        "report": review_commands.report,
        "import": data_commands.import_posts,
        "purge": data_commands.purge_posts,
        "copy-store": store_commands.copy_store,
        "spark": spark_commands.spark,
    },
    "Web pages and outdated information": {
        "crawl": crawl_commands.crawl,
        "export-pages": crawl_commands.export_pages,
        "outdated": outdated_commands.outdated,
        "expire": outdated_commands.expire,
        "expiry-report": outdated_commands.expiry_report,
    },
}
for heading, commands in COMMANDS.items():
    for name, command in commands.items():
        app.command(name, rich_help_panel=heading)(command)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"topictrack {version('topictrack')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        app()
    except TopictrackError as fault:
        sys.exit(f"topictrack: {fault}")
    except OSError as fault:
        where = f"{fault.filename}: " if fault.filename else ""
        sys.exit(f"topictrack: {where}{fault.strerror or fault}")
    except Exception as fault:
        from sqlalchemy.exc import DBAPIError

        if not isinstance(fault, DBAPIError):
            raise
        sys.exit(f"topictrack: the store cannot be used: {fault.orig}")
