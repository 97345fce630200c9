"""The `topictrack` command.

A command's module imports what is heavy inside its functions, so that `--help` and `status`
answer at once.
"""

import sys

import typer

from console import (
    crawl_commands,
    data_commands,
    desk_commands,
    following_commands,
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


app.command("demo")(replay_commands.demo)
app.command("replay")(replay_commands.replay)
app.command("status")(desk_commands.status)
app.command("log")(desk_commands.log)
app.command("explain")(desk_commands.explain)
app.command("versions")(desk_commands.versions)
app.command("stories")(following_commands.stories)
app.command("engagement")(following_commands.engagement)
app.command("pin")(steering_commands.pin)
app.command("unpin")(steering_commands.unpin)
app.command("ban")(steering_commands.ban)
app.command("unban")(steering_commands.unban)
app.command("pause")(steering_commands.pause)
app.command("resume")(steering_commands.resume)
app.command("rollback")(steering_commands.rollback)
app.command("suggest")(steering_commands.suggest)
app.command("label")(steering_commands.label)
app.command("review")(review_commands.review)
app.command("report")(review_commands.report)
app.command("init")(service_commands.init)
app.command("check")(service_commands.check)
app.command("run")(service_commands.run)
app.command("spark")(spark_commands.spark)
app.command("outdated")(outdated_commands.outdated)
app.command("expire")(outdated_commands.expire)
app.command("expiry-report")(outdated_commands.expiry_report)
app.command("crawl")(crawl_commands.crawl)
app.command("export-pages")(crawl_commands.export_pages)
app.command("import")(data_commands.import_posts)
app.command("export")(data_commands.export_posts)
app.command("purge")(data_commands.purge_posts)
app.command("copy-store")(store_commands.copy_store)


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
