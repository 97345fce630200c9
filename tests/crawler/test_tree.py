"""The paper's statements, as properties of trees grown from seeded random graphs."""

import doctest
import random
from collections import Counter
from itertools import combinations

import pytest

from managed.crawler import tree as module
from managed.crawler.tree import (
    FEWEST_CHILDREN,
    MOST_CHILDREN,
    Tree,
    best_merge,
    best_split,
    merge_then_split,
    regroup,
    split_then_merge,
)

pytestmark = pytest.mark.parametrize("seed", range(12))


def grown(seed, size=None):
    """A tree with its graph's edges: loose communities, lone pages and pages linked both ways."""
    dice = random.Random(seed)
    tree, edges, groups = Tree(), [], dice.randint(1, 12)
    for page in range(size or dice.randint(40, 220)):
        kin = range(page % groups, page, groups)
        ends = [
            dice.choice(kin if kin and dice.random() < 0.8 else range(page))
            for _ in range(page and dice.randint(0, 6))
        ]
        tree.insert(ends)
        edges += [(page, end) for end in ends]
    return tree, edges, dice


def between(edges, one, other):
    one, other = set(one), set(other)
    return sum((a in one and b in other) or (a in other and b in one) for a, b in edges)


def profile(tree):
    """The paper's F for each level."""
    return [sum(cluster.inner_edges() for cluster in level) for level in tree.levels()]


def branches(tree):
    """(level, cluster) for the clusters that hold clusters."""
    return [(at, node) for at, level in enumerate([*tree.levels()][:-1]) for node in level]


def check(tree, edges):
    """Edges are conserved, nodes are joined as their pages are, and every page is in one leaf."""
    assert sum(profile(tree)) == len(edges)
    for level in [*tree.levels(), tree.pages]:
        owner = {page: node for node in level for page in node.pages()}
        assert sum(len(node.pages()) for node in level) == len(owner) == len(tree.pages)
        ends = [(owner[a], owner[b]) for a, b in edges if owner[a] is not owner[b]]
        held = {(node, other): count for node in level for other, count in node.edges.items()}
        assert held == Counter(ends + [(b, a) for a, b in ends])
        assert all(child.parent is node for node in level for child in node.children)


def sizes_are_bounded(tree):
    sizes = [len(cluster.children) for level in tree.levels() for cluster in level]
    return (
        max(sizes) <= MOST_CHILDREN and min(sizes[1:], default=FEWEST_CHILDREN) >= FEWEST_CHILDREN
    )


def test_insertion_conserves_edges(seed):
    for size in (seed + 1, None):
        tree, edges, _ = grown(seed, size)
        check(tree, edges)
        assert sizes_are_bounded(tree)


def test_a_page_descends_to_the_child_with_which_it_has_most_links(seed):
    tree, _, dice = grown(seed)
    for _ in range(20):
        ends = dice.choices(range(len(tree.pages)), k=5)
        pull = {c: sum(end in c.pages() for end in ends) for level in tree.levels() for c in level}
        path = tree.insert(ends).ancestors()
        if all(node in pull for node in path):  # nothing split
            for node in path[:-1]:
                assert pull[node] == max(pull[sibling] for sibling in node.parent.children)


def test_the_best_merge_joins_the_closest_pair_and_the_best_split_is_the_weakest_cut(seed):
    tree, edges, dice = grown(seed)
    _, cluster = dice.choice(branches(tree))
    before, height = cluster.inner_edges(), len(profile(tree))
    closest = max(
        between(edges, a.pages(), b.pages()) for a, b in combinations(cluster.children, 2)
    )
    merged = best_merge(cluster)
    check(tree, edges)
    assert cluster.inner_edges() == before - closest

    members = merged.children
    weakest = min(
        sum(
            count
            for a in side
            for b, count in a.edges.items()
            if b.parent is merged and b not in side
        )
        for size in range(FEWEST_CHILDREN, MOST_CHILDREN + 1)
        if FEWEST_CHILDREN <= len(members) - size <= MOST_CHILDREN
        for side in combinations(members, size)
    )
    one, other = best_split(merged)
    check(tree, edges)
    assert between(edges, one.pages(), other.pages()) == weakest
    assert len(profile(tree)) == height


def test_regrouping_keeps_the_height_and_never_adds_edges_at_its_level(seed):
    """What it removes goes one level down, and no other level changes (Lemma 1)."""
    tree, edges, dice = grown(seed)
    for _ in range(25):
        level, cluster = dice.choice(branches(tree))
        child, before, count = dice.choice(cluster.children), profile(tree), len(cluster.children)
        if len(child.children) >= 2 * FEWEST_CHILDREN:
            split_then_merge(child)
        else:
            merge_then_split(cluster)
        after = profile(tree)
        assert (len(after), len(cluster.children)) == (len(before), count)
        assert after[level] <= before[level]
        assert (after[:level], after[level + 2 :]) == (before[:level], before[level + 2 :])
        assert sizes_are_bounded(tree)
    check(tree, edges)


def test_regrouping_while_it_removes_edges_ends(seed):
    """Each step lowers the levels' edges in lexical order, down to a limit (Theorem 3)."""
    tree, edges, _ = grown(seed, 300)
    profiles = [profile(tree)]
    while any(regroup(cluster) for _, cluster in branches(tree)):
        profiles.append(profile(tree))
        assert profiles[-1] < profiles[-2]
        assert len(profiles) < 1_000
    check(tree, edges)
    assert len(profiles) > 1  # the tree was not at its limit from the start

    level, cluster = random.Random(seed).choice(branches(tree))
    large = [child for child in cluster.children if len(child.children) >= 2 * FEWEST_CHILDREN]
    split_then_merge(large[0]) if large and seed % 2 else merge_then_split(cluster)
    assert profile(tree)[level] == profiles[-1][level]


def test_regrouping_leaves_an_ideal_tree_as_it_is(seed):
    """Theorem 2, on two cliques with one edge between them."""
    tree = Tree()
    for page in range(10 + seed % 6):
        tree.insert([*range(page % 2, page, 2), *([0] if page == 9 else [])])
    before = sorted(sorted(child.pages()) for child in tree.root.children)
    assert regroup(tree.root) == 0
    merge_then_split(tree.root)
    assert sorted(sorted(child.pages()) for child in tree.root.children) == before
    assert [{page % 2 for page in pages} for pages in before] == [{0}, {1}]
    assert doctest.testmod(module) == (0, 3)
