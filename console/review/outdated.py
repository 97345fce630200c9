"""The view of what the rules for outdated information found."""

from itertools import islice

from console.desk.wording import Moment
from console.review.visit import Variables, Visit
from knowledge.errors import InputError
from knowledge.store.expiry_reports import findings_of, report_of, reports_of

ROWS = 30


def outdated_view(visit: Visit) -> Variables:
    """The report that is asked for, or else the latest that found something, and the runs."""
    reports = reports_of(visit.connection, visit.topic.name, ROWS)
    shown = max(reports, key=lambda report: (report.found > 0, report.number), default=None)
    if (number := visit.number("report")) is not None:
        shown = report_of(visit.connection, number)
        if shown.topic != visit.topic.name:
            raise InputError(f"report {number} is about another topic")
    skip = visit.number("skip") or 0
    found = findings_of(visit.connection, shown) if shown else iter(())
    findings = list(islice(found, skip, skip + ROWS + 1))
    return {
        "reports": reports,
        "shown": shown,
        "findings": findings[:ROWS],
        "has_more": len(findings) > ROWS,
        "next_skip": skip + ROWS,
        "moment": Moment,
    }
