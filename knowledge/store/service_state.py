"""Small facts that outlive the process, such as when a chore last ran and which alerts stand."""

from typing import Any

from sqlalchemy import Connection, select

from knowledge.store.database import upsert
from knowledge.store.schema import service_state


def recall(connection: Connection, topic: str, name: str) -> Any:
    """None where nothing was kept."""
    return connection.scalar(select(service_state.c.value).filter_by(topic=topic, name=name))


def keep(connection: Connection, topic: str, name: str, value: Any) -> None:
    connection.execute(upsert(service_state), {"topic": topic, "name": name, "value": value})
