"""Where the graph's values stand on the page: near their company, and clear of each other."""

import unicodedata
from typing import NamedTuple

import networkx as nx
import numpy as np

from console.desk.graph import Graph

WIDTH, HEIGHT = 1040, 600
EDGES_OF_A_VALUE = 3  # its strongest; all of them would be a thicket
_PARTING_ROUNDS = 200


class Node(NamedTuple):
    value: str
    x: float
    y: float
    width: float
    size: float  # of its type; its height is twice that
    is_searched: bool


class Edge(NamedTuple):
    a: Node
    b: Node
    weight: float  # from 0 to 1


def lay_out(graph: Graph) -> tuple[list[Node], list[Edge]]:
    if not graph.voices:
        return [], []
    network = _backbone(graph)
    voices = np.array(list(graph.voices.values()))
    sizes = (11 + 9 * np.sqrt(voices / voices.max())).round(1)
    widths = sizes * (np.array([_ems(value) for value in graph.voices]) + 1.4)
    springs = nx.spring_layout(network, k=1.1 / len(network) ** 0.5, iterations=120, seed=1)
    places = np.array([springs[value] for value in graph.voices])
    # Ranks keep neighbours together, and stop a stray value from crowding the rest in a corner.
    ranks = (places.argsort(axis=0).argsort(axis=0) + 0.5) / len(places)
    places = (0.8 * ranks + 0.2 * (places + 1) / 2) * (WIDTH, HEIGHT)
    places = _parted(places, np.column_stack([widths / 2 + 5, sizes + 5])).round(1)
    nodes = {
        value: Node(value, x, y, round(width, 1), size, value in graph.searched)
        for value, (x, y), width, size in zip(
            graph.voices, places.tolist(), widths.tolist(), sizes.tolist(), strict=True
        )
    }
    edges = [Edge(nodes[a], nodes[b], weight) for a, b, weight in network.edges(data="weight")]
    return list(nodes.values()), edges


def _backbone(graph: Graph) -> nx.Graph:
    network = nx.empty_graph(graph.voices)
    heaviest = max(graph.edges.values(), default=1)
    for (a, b), weight in sorted(graph.edges.items(), key=lambda edge: -edge[1]):
        if min(network.degree(a), network.degree(b)) < EDGES_OF_A_VALUE:
            network.add_edge(a, b, weight=round((weight / heaviest) ** 0.5, 2))
    return network


def _ems(value: str) -> float:
    return sum(1 if unicodedata.east_asian_width(letter) == "W" else 0.58 for letter in value)


def _parted(places: np.ndarray, halves: np.ndarray) -> np.ndarray:
    """Push overlapping boxes apart, each pair along the axis on which they overlap least."""
    for _ in range(_PARTING_ROUNDS):
        places = np.clip(places, halves, (WIDTH, HEIGHT) - halves)
        apart = places[:, None] - places
        overlap = halves[:, None] + halves - np.abs(apart)
        touching = (overlap > 0.5).all(axis=2) & ~np.eye(len(places), dtype=bool)
        if not touching.any():
            break
        is_least = overlap == overlap.min(axis=2, keepdims=True)
        places += (np.sign(apart) * overlap * is_least * touching[..., None]).sum(axis=1) / 2
    return places
