"""A topic's precision and recall: the tracker's estimates on each source, and what labels show."""

from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, func, select

from console.desk.wording import Moment, interval
from knowledge.plurals import counted
from knowledge.records import Estimate
from knowledge.store.schema import labels, quality, tracks

MOST_POINTS = 120
_OF_TRACK = (quality.c.topic == bindparam("topic"), quality.c.source == bindparam("source"))
_FIRST = select(func.min(quality.c.at)).where(*_OF_TRACK)
_LAST_BY = (
    select(quality)
    .where(*_OF_TRACK, quality.c.at <= bindparam("by"))
    .order_by(quality.c.at.desc())
    .limit(1)
)


@dataclass(frozen=True, slots=True)
class Quality:
    at: Moment
    precision: Estimate
    recall: Estimate
    delivered: int
    note: str


@dataclass(frozen=True, slots=True)
class Measured:
    """Precision by random labels alone."""

    labelled: int
    precision: Estimate

    def __str__(self) -> str:
        labelled = counted(self.labelled, "random label")
        return f"{interval(self.precision)}, from {labelled} on the data set as it stands"


def measured(connection: Connection, topic: str) -> Measured | None:
    """From the labels given since the last cycle, which no estimate of the tracker's takes in.

    Once collection has ended, there is no next cycle to do so.
    """
    cycled_at = select(func.coalesce(func.max(tracks.c.cycled_at), 0)).filter_by(topic=topic)
    drawn = select(labels.c.relevant).filter_by(topic=topic, random=True)
    answers = connection.scalars(drawn.where(labels.c.at > cycled_at.scalar_subquery())).all()
    if not answers:
        return None
    from scipy.stats import binomtest  # slow to load, and `status` seldom gets here

    found = binomtest(sum(answers), len(answers))
    figures = found.statistic, *found.proportion_ci(0.9)
    return Measured(len(answers), Estimate(*map(float, figures)))


def latest(
    connection: Connection, topic: str, source: str, by: float = float("inf")
) -> Quality | None:
    row = connection.execute(_LAST_BY, {"topic": topic, "source": source, "by": by}).first()
    if row is None:
        return None
    figures = Estimate(*row.precision), Estimate(*row.recall)
    return Quality(Moment(row.at), *figures, row.delivered, row.note)


def histories(connection: Connection, topic: str) -> dict[str, list[Quality]]:
    """By source, for those that have estimates."""
    sources = connection.scalars(select(tracks.c.source).filter_by(topic=topic).order_by("source"))
    found = {source: _history(connection, topic, source) for source in sources.all()}
    return {source: history for source, history in found.items() if history}


def _history(connection: Connection, topic: str, source: str) -> list[Quality]:
    """The estimates as they stood at evenly spaced times. There is one for every cycle."""
    if (last := latest(connection, topic, source)) is None:
        return []
    first = connection.execute(_FIRST, {"topic": topic, "source": source}).scalar_one()
    times = (first + (last.at - first) * point / MOST_POINTS for point in range(MOST_POINTS))
    found = [*(latest(connection, topic, source, by) for by in times), last]
    return list(dict.fromkeys(filter(None, found)))
