"""The tree of clusters from A. A. Kartashov, "On the behaviour of search robots".

Pages are the lowest nodes, all at one depth. Two nodes of one height are joined by as many edges as
their pages are. The paper leaves a cluster's size open. Here it is bounded, as in a B-tree, for two
reasons: the weakest of all cuts nearly always severs one lone page, and within a small bound every
cut can be tried, so that the best split is exact and the paper's theorems hold.

>>> tree = Tree()
>>> for page in range(10):  # the even pages all link to each other, and so do the odd
...     _ = tree.insert(range(page % 2, page, 2))
>>> sorted(cluster.pages() for cluster in tree.root.children)
[[0, 2, 4, 6, 8], [1, 3, 5, 7, 9]]
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

MOST_CHILDREN = 8
FEWEST_CHILDREN = 3  # the root may have fewer


class Node:
    """A page, or a cluster of nodes that are one level lower."""

    __slots__ = ("children", "edges", "page", "parent")

    def __init__(self, children: Iterable["Node"] = (), page: int | None = None) -> None:
        self.page = page
        self.parent: Node | None = None
        self.children = list(children)
        self.edges: Counter[Node] = Counter()  # to the other nodes of its height, in any cluster
        for child in self.children:
            child.parent = self

    def ancestors(self) -> list["Node"]:
        """From its parent up to the root."""
        return [self.parent, *self.parent.ancestors()] if self.parent else []

    def pages(self) -> list[int]:
        if self.page is not None:
            return [self.page]
        return [page for child in self.children for page in child.pages()]

    def inner_edges(self) -> int:
        """The paper's F: the edges that join its children to each other."""
        return sum(one.edges[other] for one, other in combinations(self.children, 2))


Halves = tuple[list[Node], list[Node]]


class Tree:
    def __init__(self) -> None:
        self.root = Node()
        self.pages: list[Node] = []  # numbered in the order of insertion

    def levels(self) -> Iterator[list[Node]]:
        """The clusters of each level, from the root to the leaves, which hold the pages."""
        level = [self.root]
        while level and level[0].page is None:
            yield level
            level = [child for cluster in level for child in cluster.children]

    def insert(self, neighbours: Iterable[int]) -> Node:
        """Add a page, with an edge to each of these earlier ones. A large cluster then splits."""
        page = Node(page=len(self.pages))
        page.edges.update(self.pages[number] for number in neighbours)
        pulls = [page.edges]  # the page's edges to the nodes of each height
        while len(pulls) < (len(self.pages[0].ancestors()) if self.pages else 0):
            pulls.append(_raised([pulls[-1]]))
        leaf = self.root
        for pull in reversed(pulls[1:]):
            leaf = max(leaf.children, key=lambda child: (pull[child], -len(child.children)))
        page.parent = leaf
        leaf.children.append(page)
        self.pages.append(page)
        for other, count in page.edges.items():
            other.edges[page] = count
        for cluster, pull in zip(page.ancestors(), pulls[1:], strict=False):
            for other, count in pull.items():
                if other is not cluster:
                    cluster.edges[other] += count
                    other.edges[cluster] += count
        for cluster in page.ancestors():
            if len(cluster.children) > MOST_CHILDREN:
                if cluster is self.root:
                    self.root = Node([cluster])
                best_split(cluster)
        return page


def best_split(cluster: Node) -> list[Node]:
    """Put in its place the two halves with the fewest edges between them."""
    return _replace([cluster], _weakest_cut(cluster.children)[1])


def best_merge(cluster: Node, most_children: int = 2 * MOST_CHILDREN) -> Node:
    """Make one of the two children with the most edges between them, of those that would fit."""
    one, other = _closest_pair(cluster, most_children)
    return _replace([one, other], [one.children + other.children])[0]


def merge_then_split(cluster: Node) -> None:
    """The paper's DJ. The old cut is among those tried, so `cluster` gains no edges."""
    best_split(best_merge(cluster))


def split_then_merge(child: Node) -> None:
    """The paper's JD. The two halves may merge again, so the parent gains no edges."""
    parent = child.ancestors()[0]
    best_split(child)
    best_merge(parent, MOST_CHILDREN)


def regroup(cluster: Node) -> int:
    """Apply either regrouping for as long as one removes edges here. Returns how many went."""
    before = cluster.inner_edges()
    while cluster.children and cluster.children[0].page is None:
        if _gain_of_merge_then_split(cluster) > 0:
            merge_then_split(cluster)
        elif child := next(filter(_gains_by_split_then_merge, cluster.children), None):
            split_then_merge(child)
        else:
            break
    return before - cluster.inner_edges()


def _gain_of_merge_then_split(cluster: Node) -> int:
    one, other = _closest_pair(cluster, 2 * MOST_CHILDREN)
    return one.edges[other] - _weakest_cut(one.children + other.children)[0]


def _gains_by_split_then_merge(child: Node) -> bool:
    if len(child.children) < 2 * FEWEST_CHILDREN:
        return False
    cut, halves = _weakest_cut(child.children)
    others = [node for node in child.ancestors()[0].children if node is not child]
    pulls = [(len(half), _raised(node.edges for node in half)) for half in halves]
    for place, node in enumerate(others):
        pulls += [(len(others[place - 1].children), others[place - 1].edges)] if place else []
        room = MOST_CHILDREN - len(node.children)
        if any(size <= room and pull[node] > cut for size, pull in pulls):
            return True
    return False


def _closest_pair(cluster: Node, most_children: int) -> tuple[Node, Node]:
    pairs = combinations(cluster.children, 2)
    fitting = ((a, b) for a, b in pairs if len(a.children) + len(b.children) <= most_children)
    return max(fitting, key=lambda pair: pair[0].edges[pair[1]])


def _weakest_cut(nodes: list[Node]) -> tuple[int, Halves]:
    joined = np.array([[a.edges.get(b, 0) for b in nodes] for a in nodes], np.float64)
    cuts = _cuts(len(nodes))
    severed = np.einsum("ij,ij->i", cuts @ joined, 1 - cuts)
    best = int(severed.argmin())
    halves: Halves = ([], [])
    for node, side in zip(nodes, cuts[best], strict=True):
        halves[int(side)].append(node)
    return int(severed[best]), halves


@cache
def _cuts(size: int) -> NDArray[np.float64]:
    """Every way to part `size` nodes into two clusters, as rows of 0 and 1, the most even first."""
    sides = (np.arange(2 ** (size - 1))[:, None] >> np.arange(size)) & 1
    larger = np.maximum(sides.sum(axis=1), size - sides.sum(axis=1))
    allowed = np.flatnonzero(larger <= min(MOST_CHILDREN, size - FEWEST_CHILDREN))
    return np.asarray(sides[allowed[np.argsort(larger[allowed], kind="stable")]], np.float64)


def _raised(edges: Iterable[Counter[Node]]) -> Counter[Node]:
    """The same edges, counted by the cluster in which each ends."""
    raised: Counter[Node] = Counter()
    for counts in edges:
        for node, count in counts.items():
            if node.parent:
                raised[node.parent] += count
    return raised


def _replace(old: list[Node], groups: Sequence[list[Node]]) -> list[Node]:
    """Share out the children of some siblings among new clusters. No other level's edges change."""
    parent = old[0].ancestors()[0]
    for cluster in old:
        parent.children.remove(cluster)
        for other in cluster.edges:
            del other.edges[cluster]
    new = [Node(group) for group in groups]
    for cluster in new:
        cluster.parent = parent
        parent.children.append(cluster)
        cluster.edges = _raised(child.edges for child in cluster.children)
        del cluster.edges[cluster]
        for other, count in cluster.edges.items():
            other.edges[cluster] = count
    return new
