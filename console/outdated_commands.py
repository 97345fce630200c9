"""The commands that find outdated information: in files and sites at once, and in the store."""

import re
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, redirect_stdout
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from console.options import DEFAULT_STORE, AnyTopicOption, JsonOption, StoreOption
from knowledge.errors import InputError, TopictrackError
from knowledge.store.location import store_of

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from knowledge.store.expiry_reports import Report
    from managed.expiry.files import Located, OnSkip
    from managed.expiry.verdicts import Judgement

FIELDS = ("title", "text", "created", "edited")
MOST_REPORTS = 50
_ADDRESS = re.compile(r"https?://|www\.", re.IGNORECASE)


def outdated(
    places: Annotated[
        list[str],
        typer.Argument(metavar="FILE|FOLDER|URL...", help="JSONL, JSON, CSV, HTML or plain text."),
    ],
    json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each.")] = False,
    today: Annotated[str | None, typer.Option(help="Judge as on this date.")] = None,
    posted: Annotated[str | None, typer.Option(help="The date of texts that state none.")] = None,
    fields: Annotated[
        str | None,
        typer.Option(help="Any of title, text, created and edited.", show_default="title,text"),
    ] = None,
    before: Annotated[
        str | None, typer.Option(help="Also outdated is whatever was last edited before this date.")
    ] = None,
    day_first: Annotated[
        bool | None,
        typer.Option("--day-first/--month-first", help="How to read 03/04.", show_default=False),
    ] = None,
    nested: Annotated[bool, typer.Option("--nested", help="Also the pages under a URL.")] = False,
    pages: Annotated[int, typer.Option(min=1, help="The most pages that --nested fetches.")] = 100,
    delay: Annotated[
        float | None,
        typer.Option(min=0, max=3600, help="Seconds between requests to a host.", show_default="1"),
    ] = None,
) -> None:
    """Judge posts and pages outdated, actual or nodate by the dates in them. Changes nothing."""
    from managed.expiry.files import day_from
    from managed.expiry.verdicts import Criteria, day_of, judge

    criteria = Criteria(
        day_from(today, day_first) or day_of(time.time()),
        _fields(fields, has_cut_off=bool(before)),
        day_from(before, day_first),
        day_first,
    )
    own_date, counts = day_from(posted, day_first), Counter[str]()

    def on_skip(what: str) -> None:
        counts["skipped"] += 1
        with redirect_stdout(sys.stderr):
            _say(f"Skipped {what}")

    for place in places:
        try:
            for found in _items_at(place, day_first, pages if nested else 1, delay, on_skip):
                item = found.item if found.item.written else found.item._replace(created=own_date)
                judgement = judge(item, criteria)
                counts[judgement.verdict] += 1
                if json:
                    where = {"source": found.source, "line": found.line, "id": found.id}
                    print(dumps(judgement._asdict() | where, default=str))
                else:
                    _say(_line(found, judgement))
        except TopictrackError as fault:
            if len(places) == 1:
                raise
            on_skip(str(fault))
    if counts["skipped"] == counts.total() > 0:
        raise InputError("no post or page could be read")
    names = ("outdated", "actual", "nodate", *(["skipped"] if counts["skipped"] else []))
    if not json:
        _say(", ".join(f"{counts[name]:,} {name}" for name in names))


def _say(line: str) -> None:
    from console import terminal  # it loads the store's libraries, which --json can do without

    terminal.say(line)


def _fields(typed: str | None, has_cut_off: bool) -> list[str]:
    if typed is None:
        return ["title", "text", *(["edited"] if has_cut_off else [])]
    fields = re.findall(r"[^\s,;]+", typed.lower())
    if not fields or not set(fields) <= set(FIELDS):
        raise InputError(f"--fields takes any of {', '.join(FIELDS)}, with commas between them")
    if has_cut_off == {"created", "edited"}.isdisjoint(fields):
        raise InputError("--before and the fields `created` and `edited` need each other")
    return fields


def _items_at(
    place: str, day_first: bool | None, most_pages: int, delay: float | None, on_skip: "OnSkip"
) -> Iterator["Located"]:
    from managed.expiry.files import items_in

    if _ADDRESS.match(place):
        from knowledge.urls import typed_url
        from managed.expiry.site import pages_at
        from managed.web.fetcher import DELAY, Fetcher

        url = typed_url(place)
        fetcher = Fetcher([url], DELAY if delay is None else delay)
        return pages_at(fetcher, url, most_pages, on_skip)
    if not (place and Path(place).exists()):
        raise InputError(f"{place!r} is no file or folder; for a page, start with https://")
    return items_in(Path(place), day_first, on_skip)


def _line(found: "Located", judgement: "Judgement") -> str:
    place = found.source + (f":{found.line}" if found.line else f" {found.id}" if found.id else "")
    why = f'  "{judgement.phrase}"' if judgement.phrase else ""
    if judgement.other_way:
        why += f" (could also be {judgement.other_way}: give --day-first or --month-first)"
    if judgement.field and judgement.field != "text":
        why += f"  by its {'title' if judgement.phrase else f'{judgement.field} date'}"
    return f"{judgement.verdict:<9} {judgement.last_day or '-'!s:<10}  {place}{why}"


def expire(
    policies: Annotated[
        list[Path], typer.Argument(exists=True, help="Policy files, or folders of them.")
    ],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only report what the actions would touch.")
    ] = False,
    rule: Annotated[str | None, typer.Option(help="Only the rules with this name.")] = None,
    json: JsonOption = False,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Run policies' `outdated` rules on the store now, without waiting for their schedule."""
    from console.desk import topics
    from console.logs import configure
    from knowledge.policies.file import load_policies
    from knowledge.store.database import Database
    from managed.expiry.runs import run_rule

    configure()
    loaded = load_policies(policies)
    chosen = [
        (policy.topic, one.model_copy(update={"dry_run": True}) if dry_run else one)
        for policy in loaded
        for one in policy.outdated
        if rule in (None, one.name)
    ]
    if not chosen:
        named = f" named {rule!r}" if rule else ""
        raise InputError(f"there is no rule{named} under `outdated` in the policy")
    with closing(Database(store_of(loaded, store), create=False)) as database:
        with database.read() as connection:
            for topic, _ in chosen:
                topics.find(connection, topic)
        for topic, one in chosen:
            if one.start and one.start.timestamp() > time.time() and not one.dry_run:
                waits = f"Skipped {one.label} of {topic}: it starts on {one.start:%Y-%m-%d}"
                print(waits, file=sys.stderr)
                continue
            report = run_rule(database, topic, one, time.time())
            with database.read() as connection:
                _show(connection, report, json)


def expiry_report(
    number: Annotated[
        int | None, typer.Argument(min=1, help="A report's number. By default, list the latest.")
    ] = None,
    topic: AnyTopicOption = None,
    json: JsonOption = False,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Show what the runs of `outdated` rules found and did."""
    from console import terminal
    from knowledge.store.database import Database
    from knowledge.store.expiry_reports import report_of, reports_of

    with closing(Database(store, create=False)) as database, database.read() as connection:
        if number:
            _show(connection, report_of(connection, number), json)
            return
        reports = reports_of(connection, topic, MOST_REPORTS)[::-1]
    for report in reports:
        if json:
            terminal.say_json(_as_json(report), indented=False)
        else:
            terminal.say(_heading(report))
    if not (reports or json):
        terminal.say("No rule for outdated information has run yet.")


def _show(connection: "Connection", report: "Report", json: bool) -> None:
    from console import terminal
    from knowledge.store.expiry_reports import findings_of

    findings = findings_of(connection, report)
    if json:
        terminal.say_json(_as_json(report) | {"items": list(findings)}, indented=False)
        return
    terminal.say(_heading(report))
    for one in findings:
        terminal.say(f"  {one.last_day or '-':<10}  {one.field:<7}  {one.id}  {one.excerpt[:80]}")


def _heading(report: "Report") -> str:
    from console.desk.wording import Moment

    return f"Report {report.number}  {Moment(report.at)}  {report.topic}  {report}"


def _as_json(report: "Report") -> dict[str, object]:
    from knowledge.times import iso

    return report._asdict() | {"at": iso(report.at)}
