"""How a topic was collected, as one HTML file that needs nothing else."""

import base64
import hashlib
import re
from collections.abc import Callable
from importlib.metadata import version

from markupsafe import Markup
from sqlalchemy import Connection

from console.desk import decisions, labelling, quality, sampling, spending, terms, volume
from console.desk.status import status
from console.desk.topics import Topic
from console.desk.wording import Moment
from console.review.rendering import STATIC, templates
from knowledge.pseudonyms import Pseudonyms
from knowledge.query import Clause, kind_of

INTERVENTIONS = (
    *("pinned", "unpinned", "banned", "unbanned", "accepted", "rejected", "rollback ordered"),
    *("paused", "resumed", "rolled back", "fell back", "quarantined"),
)


def write_up(
    connection: Connection, topic: Topic, now: float, pseudonyms: Pseudonyms | None
) -> str:
    """It holds figures, terms and reasons, and no post."""
    name = topic.name
    history = terms.versions(connection, name)
    events = decisions.latest(connection, decisions.Filter(name, events=INTERVENTIONS), None)[::-1]
    named = [*topic.seeds, *topic.policy.get("banned", ())]
    named += [entry.subject for entry in events if entry.event in ("banned", "unbanned")]
    for clause in {Clause.parse(typed) for one in history for typed in one.added}:
        named += [*clause.terms, *clause.without]
    style = "".join((STATIC / file).read_text("utf-8") for file in ("shared.css", "report.css"))
    return (
        templates(_disguise(pseudonyms, named) if pseudonyms else str)
        .get_template("report.html")
        .render(
            style=Markup(style),
            style_hash=Markup(base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()),
            software=version("topictrack"),
            written=Moment(now),
            has_pseudonyms=pseudonyms is not None,
            topic=topic,
            status=status(connection, topic, now),
            volume=volume.series(connection, name),
            terms=[term for term in terms.terms(connection, name) if term.lives],
            versions=history,
            interventions=events,
            daily=spending.series(connection, name),
            purposes=spending.by_purpose(connection, name),
            histories=quality.histories(connection, name),
            labels=labelling.tally(connection, name),
            sample=sampling.sample(connection, name),
        )
    )


def _disguise(pseudonyms: Pseudonyms, named: list[str]) -> Callable[[str], str]:
    """An author's name with spaces is known by its quotes, which a reason may have left out."""
    spaced = {term for term in named if " " in term and kind_of(term) == "author"}
    if not spaced:
        return pseudonyms.text
    longest_first = map(re.escape, sorted(spaced, key=len, reverse=True))
    author = re.compile(f'"?({"|".join(longest_first)})"?')
    return lambda text: pseudonyms.text(author.sub(r'"\1"', text))
