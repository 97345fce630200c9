"""One run of a rule over a topic: judge, act, and leave a report."""

from collections import Counter
from collections.abc import Callable, Mapping

from sqlalchemy import Connection, select

from knowledge.policies.expiry import Rule
from knowledge.records import Entry
from knowledge.store import journal
from knowledge.store.database import Database
from knowledge.store.expiry_reports import Report, report_of
from knowledge.store.schema import outdated_items, outdated_runs
from knowledge.times import DAY
from managed.expiry.actions import act
from managed.expiry.stored import batches
from managed.expiry.verdicts import Criteria, Judgement, day_of, judge


def run_rule(
    database: Database,
    topic: str,
    rule: Rule,
    now: float,
    should_stop: Callable[[], bool] = lambda: False,
) -> Report:
    """Each batch's action and its lines of the report are committed together."""
    criteria = _criteria(rule, now)
    with database.write() as connection:
        number = _open_report(connection, topic, rule, now)
    this_run = outdated_runs.update().filter_by(number=number)
    counts, complete = Counter[str](), True
    for section, items in batches(database, topic, rule):
        if should_stop():
            complete = False
            break
        judged = {name: judge(item, criteria) for name, item in items.items()}
        counts.update(judgement.verdict for judgement in judged.values())
        outdated = {name: one for name, one in judged.items() if one.verdict == "outdated"}
        with database.write() as connection:
            found = _not_dealt_with(connection, topic, rule, outdated)
            act(connection, topic, rule, section, list(found), now)
            _add_to_report(connection, number, section, found)
            counts["found"] += len(found)
            connection.execute(this_run, dict(counts))
    with database.write() as connection:
        connection.execute(this_run, {"complete": complete})
        report = report_of(connection, number)
        entry = Entry("checked for outdated items", str(report), details={"report": number})
        journal.record(connection, topic, "", now, [entry])
    return report


def _criteria(rule: Rule, now: float) -> Criteria:
    cut_off = rule.before.date() if rule.before else None
    if rule.older_than_days:
        cut_off = day_of(max(now - rule.older_than_days * DAY, 0))
    return Criteria(day_of(now), rule.fields, cut_off, rule.day_first)


def _open_report(connection: Connection, topic: str, rule: Rule, now: float) -> int:
    if rule.dry_run:  # each lists everything again, so only the last keeps its list
        earlier = select(outdated_runs.c.number).filter_by(topic=topic, rule=rule.key)
        connection.execute(outdated_items.delete().where(outdated_items.c.run.in_(earlier)))
    row = {
        **{"topic": topic, "rule": rule.key, "label": rule.label, "at": now},
        **{"action": rule.action, "dry_run": rule.dry_run, "complete": False},
        "archive": rule.archive_of(topic) if rule.action in ("copy", "move") else None,
        **dict.fromkeys(("outdated", "actual", "nodate", "found"), 0),
    }
    opening = outdated_runs.insert().returning(outdated_runs.c.number)
    return int(connection.execute(opening, row).scalar_one())


def _not_dealt_with(
    connection: Connection, topic: str, rule: Rule, outdated: Mapping[str, Judgement]
) -> dict[str, Judgement]:
    """An item stays after it is reported or copied, and must not be again on every run."""
    earlier = (
        select(outdated_items.c.item, outdated_items.c.last_day)
        .join(outdated_runs, outdated_runs.c.number == outdated_items.c.run)
        .where(outdated_runs.c.topic == topic, outdated_runs.c.rule == rule.key)
        .where(outdated_items.c.item.in_(outdated))
    )
    known = {(item, day) for item, day in connection.execute(earlier)}
    return {item: one for item, one in outdated.items() if (item, _iso(one)) not in known}


def _add_to_report(
    connection: Connection, run: int, section: str, found: Mapping[str, Judgement]
) -> None:
    lines = [
        {"run": run, "item": item, "section": section, "field": one.field, "last_day": _iso(one)}
        for item, one in found.items()
    ]
    if lines:
        connection.execute(outdated_items.insert(), lines)


def _iso(judgement: Judgement) -> str | None:
    return judgement.last_day.isoformat() if judgement.last_day else None
