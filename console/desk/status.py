"""How each topic is doing. Monitors ask often, so this loads nothing but the store."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, func, select

from console.desk import quality, reach, spending, volume
from console.desk.topics import Topic
from console.desk.wording import Moment
from knowledge.store import schema
from knowledge.times import DAY, HOUR, MINUTE
from managed.lock import is_tracker_running

OVERDUE = 20 * MINUTE  # a cycle may wait out a rate limit, whose window is a quarter of an hour
FAILURES_TOLERATED = 2  # in a row: one refusal for going too fast is no reason to wake anyone
_WELL = ("ok", "idle", "paused", "ended")


@dataclass(frozen=True, slots=True)
class TrackStatus:
    source: str
    health: str  # as in the `tracks` table, or stopped or stalled
    healthy: bool
    summary: str
    cycled_at: Moment | None
    due_at: Moment | None
    query: list[str]
    quality: quality.Quality | None
    left_out: str  # of every request, and so of recall


@dataclass(frozen=True, slots=True)
class Status:
    topic: str
    health: str  # its worst track's, or imported where it has none
    healthy: bool
    paused: bool
    seeds: list[str]
    as_of: Moment  # now, or where a replay's clock stands
    posts: dict[str, int]
    delivered_last_day: int
    spend: spending.Spending
    suggestions: int
    gaps: list[volume.Gap]
    tracks: list[TrackStatus]
    measured: quality.Measured | None


def status(connection: Connection, topic: Topic, now: float) -> Status:
    is_running = is_tracker_running(connection, topic.name)
    columns = [column for column in schema.tracks.c if column.name != "graph"]
    rows = connection.execute(select(*columns).filter_by(topic=topic.name).order_by("source")).all()
    if rows and all(row.source == "replay" for row in rows):
        now = max(row.cycled_at or row.began_at for row in rows)
    tracks = [_track(connection, topic, row, now, is_running) for row in rows]
    worst = max(tracks, key=_gravity, default=None)
    has_ended = all(track.health == "ended" for track in tracks)
    suggested = select(func.count(schema.clauses.c.key.distinct()))
    return Status(
        topic=topic.name,
        health=worst.health if worst else "imported",
        healthy=all(track.healthy for track in tracks),
        paused=topic.paused,
        seeds=topic.seeds,
        as_of=Moment(now),
        posts=volume.totals(connection, topic.name),
        delivered_last_day=sum(
            volume.delivered_by_hour(connection, topic.name, now - DAY + HOUR).values()
        ),
        spend=spending.spending(connection, topic, now, has_ended=has_ended),
        suggestions=connection.scalar(suggested.filter_by(topic=topic.name, state="suggested"))
        or 0,
        gaps=volume.gaps(connection, topic.name),
        tracks=tracks,
        measured=quality.measured(connection, topic.name),
    )


def _gravity(track: TrackStatus) -> tuple[bool, int]:
    return not track.healthy, -_WELL.index(track.health) if track.health in _WELL else 1


def _track(
    connection: Connection, topic: Topic, row: Row[Any], now: float, is_running: bool
) -> TrackStatus:
    health, summary = row.health, row.summary
    if health not in ("ended", "parked"):
        if not is_running:
            health, summary = "stopped", "no tracker is running on this store"
        elif row.due_at is not None and now - max(row.due_at, row.cycled_at or 0) > OVERDUE:
            health, summary = "stalled", f"its next cycle was due at {Moment(row.due_at)}"
    is_passing = health == "retrying" and row.memory["failures"] <= FAILURES_TOLERATED
    active = select(schema.clauses.c.clause).filter_by(
        topic=row.topic, source=row.source, state="active"
    )
    return TrackStatus(
        source=row.source,
        health=health,
        healthy=health in _WELL or is_passing,
        summary=summary,
        cycled_at=Moment.of(row.cycled_at),
        due_at=Moment.of(row.due_at),
        query=list(
            connection.scalars(
                active.order_by(schema.clauses.c.origin != "seed", "adopted_at", "key")
            )
        ),
        quality=quality.latest(connection, row.topic, row.source),
        left_out=reach.left_out(topic, row.source),
    )
