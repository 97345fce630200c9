"""The attribute-value graph, as GEXF for Gephi."""

import math
from itertools import islice
from typing import IO

import networkx as nx
from sqlalchemy import Connection, func, select

from console.exports.selection import Selection
from console.exports.writers import printable
from knowledge import graph
from knowledge.language.corpus import CorpusBuilder
from knowledge.pseudonyms import Pseudonyms
from knowledge.store.posts import post_from
from knowledge.store.schema import tracks

MOST_POSTS = 20_000  # a graph of more is built from this many, evenly spaced
_ORDINARY_POSTS_TO_ONE = 100  # only ranks the topic's own words above everyday ones


def write_gexf(
    connection: Connection, selection: Selection, pseudonyms: Pseudonyms | None, file: IO[bytes]
) -> int:
    # The tracker's graph describes the whole topic, so it cannot stand for a part.
    is_whole = selection == Selection(selection.topic)
    found = _of_tracker(connection, selection.topic) if is_whole else nx.Graph()
    found = found or _of_posts(connection, selection)
    names = {node: printable(pseudonyms.term(node) if pseudonyms else node) for node in found}
    shown = nx.relabel_nodes(found, names)
    for *_, attributes in (*shown.nodes(data=True), *shown.edges(data=True)):
        for name, value in attributes.items():
            if type(value) is int:  # GEXF gives each attribute one type
                attributes[name] = float(value)
    nx.write_gexf(shown, file)
    return len(shown)


def _of_tracker(connection: Connection, topic: str) -> nx.Graph:
    """The graphs of the topic's sources, joined."""
    stored = select(tracks.c.graph).where(tracks.c.topic == topic).order_by(tracks.c.source)
    parts = [nx.node_link_graph(data, edges="edges") for data in connection.scalars(stored) if data]
    return nx.compose_all(parts) if parts else nx.Graph()


def _of_posts(connection: Connection, selection: Selection) -> nx.Graph:
    rows = selection.rows()
    counting = select(func.count()).select_from(rows.order_by(None).subquery())
    total = connection.execute(counting).scalar_one()
    if not total:
        return nx.Graph()
    sample = islice(connection.execute(rows), 0, None, math.ceil(total / MOST_POSTS))
    builder = CorpusBuilder()
    builder.add([(number, post_from(row), ()) for number, row in enumerate(sample)])
    corpus = builder.corpus
    return graph.build(corpus, corpus.say, corpus.say, _ORDINARY_POSTS_TO_ONE)
