"""A topic's attribute-value graph, as the loop last left it."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy import Connection, select

from knowledge.query import Clause
from knowledge.store import schema


@dataclass(frozen=True, slots=True)
class Graph:
    voices: dict[str, float]  # by value, the most first
    edges: dict[tuple[str, str], float]
    searched: set[str]  # the values that the query has


def graph(connection: Connection, topic: str, most: int) -> Graph:
    """Summed over the topic's sources. Values with company come first, then by promise."""
    voices, promise, edges = Counter[str](), Counter[str](), Counter[tuple[str, str]]()
    stored = connection.scalars(select(schema.tracks.c.graph).filter_by(topic=topic))
    for part in filter(None, stored):
        for node in part["nodes"]:
            voices[node["id"]] += node["voices"]
            promise[node["id"]] += node["promise"] * node["specificity"]
        for edge in part["edges"]:
            ends = edge["source"], edge["target"]
            edges[min(ends), max(ends)] += edge["weight"]
    joined = {value for ends in edges for value in ends}
    kept = {*sorted(promise, key=lambda value: (value not in joined, -promise[value]))[:most]}
    active = select(schema.clauses.c.key).filter_by(topic=topic, state="active")
    return Graph(
        {value: count for value, count in voices.most_common() if value in kept},
        {ends: weight for ends, weight in edges.items() if kept.issuperset(ends)},
        {term for key in connection.scalars(active) for term in Clause.parse(key).terms},
    )
