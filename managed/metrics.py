"""Prometheus metrics, read from the store at each scrape. They hold no post and no secret."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import Select, func, literal, select

from knowledge.errors import InputError
from knowledge.store.database import Database
from knowledge.store.schema import gaps, spend, tracks, volumes
from managed.alerts import Alerts


def _by_track(value: Any, table: Any) -> Select[*tuple[Any, ...]]:
    track = (table.c.topic, table.c.source)
    return select(*track, value).group_by(*track)


# The last column is the value, and the others are its labels.
_GAUGES: dict[str, tuple[str, Select[*tuple[Any, ...]]]] = {
    "health": (
        "1 for the state that a track is in.",
        select(*tracks.c["topic", "source", "health"], literal(1)),
    ),
    "last_cycle_timestamp_seconds": (
        "When it last ran.",
        _by_track(func.max(tracks.c.cycled_at), tracks),
    ),
    "next_cycle_timestamp_seconds": (
        "When it is due.",
        _by_track(func.max(tracks.c.due_at), tracks),
    ),
    "reads": ("Reads spent or reserved.", _by_track(func.sum(spend.c.reads), spend)),
    "dollars": ("Dollars spent or reserved.", _by_track(func.sum(spend.c.dollars), spend)),
    "gap_seconds": ("Time not read.", _by_track(func.sum(gaps.c.end - gaps.c.start), gaps)),
    "posts": (
        "Posts held.",
        select(volumes.c.topic, func.sum(volumes.c.posts))
        .where(volumes.c.kind != "erased")
        .group_by(volumes.c.topic),
    ),
}


class _Store(Collector):
    def __init__(self, database: Database, alerts: Alerts) -> None:
        self._database, self._alerts = database, alerts

    def collect(self) -> Iterator[GaugeMetricFamily]:
        for name, (meaning, query) in _GAUGES.items():
            names = list(query.selected_columns.keys())[:-1]
            gauge = GaugeMetricFamily(f"topictrack_{name}", meaning, labels=names)
            with self._database.read() as connection:
                for *labels, value in connection.execute(query):
                    if value is not None:
                        gauge.add_metric(labels, value)
            yield gauge
        gauge = GaugeMetricFamily("topictrack_alerts", "Problems that stand.", labels=["topic"])
        for topic, problems in self._alerts.standing.items():
            gauge.add_metric([topic], len(problems))
        yield gauge


@contextmanager
def serving(address: str, database: Database, alerts: Alerts) -> Iterator[None]:
    """`address` is a port on loopback, or `host:port`."""
    found = re.fullmatch(r"(?:\[?(.*?)\]?:)?([0-9]{1,5})", address.strip())
    if not found or not 0 < int(found[2]) < 2**16:
        raise InputError("give --metrics a port, such as 9464, or a host and port")
    registry = CollectorRegistry()
    registry.register(_Store(database, alerts))
    ProcessCollector(registry=registry)
    try:
        server, _ = start_http_server(int(found[2]), found[1] or "127.0.0.1", registry)
    except OSError as fault:
        raise InputError(f"metrics cannot be served on {address}: {fault.strerror}") from None
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
