"""Signs that a link leads to a page on the topic. Each function gives one value for each address.

`worth` is each page's, from 0 to 1, and `links` is the 0/1 matrix of pages by addresses.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import lsqr

from knowledge.language.corpus import Floats, Rows
from managed.crawler.anchors import Anchors
from managed.crawler.likeness import Reading
from managed.crawler.tree import Node, Tree

# Tuned on half of the benchmark's subjects. docs/crawler.md says what each sign is.
WEIGHTS = {
    "votes": 1.3,
    "cluster": 1.0,
    "siblings": 5.5,
    "siblings' agreement": 1.0,
    "short lists": 0.5,
    "anchor words": 1.8,
    "anchor traits": 11.0,
    "everyday anchor": -1.0,
}
PRIOR_PAGES = 3  # a cluster is taken to be like its parent, with the weight of this many pages
TRAIT_DAMPING = 1.8


def standings(tree: Tree, worth: Floats) -> dict[Node, float]:
    """How good each cluster is: its pages' mean worth, drawn towards its parent's standing."""
    standing: dict[Node, float] = {}
    for level in tree.levels():
        for cluster in level:
            prior = standing[cluster.parent] if cluster.parent else worth.mean()
            own = worth[cluster.pages()]
            standing[cluster] = (own.sum() + PRIOR_PAGES * prior) / (len(own) + PRIOR_PAGES)
    return standing


def signs_in_links(
    links: csr_array, addresses: Rows, worth: Floats, cluster_standing: Floats
) -> dict[str, Floats]:
    """`addresses` and `cluster_standing` are those of each page that was read."""
    usual = worth.mean()
    lengths = np.diff(links.indptr) + 5.0
    parents = np.ones(len(worth)) @ links
    followed = links[:, addresses]
    # What a page's links have been worth so far, which finds a good list that is a poor page.
    yields = (followed @ worth + 1.5 * usual) / (followed.sum(axis=1) + 1.5)
    return {
        "votes": np.log(worth / lengths**0.4 @ links + 0.01),
        "cluster": np.log((cluster_standing @ links + usual) / (parents + 1) + 0.02),
        "siblings": np.log((yields @ links + usual) / (parents + 1) + 1e-6),
        "siblings' agreement": (yields - usual) @ links / np.sqrt(parents + 1),
        "short lists": np.log((1 / lengths @ links + 1e-9) / np.maximum(parents, 1)),
    }


def signs_in_anchors(
    anchors: Anchors, addresses: Rows, worth: Floats, reading: Reading, say: Floats
) -> dict[str, Floats]:
    """`say` is each page's part in what the topic's words are."""
    telling = reading.contrast(say) @ reading.pages
    telling = np.sign(telling) * np.sqrt(np.abs(telling) / (np.abs(telling).max() or 1))
    traits = anchors.traits.matrix()
    # A ridge regression of the pages' worth on the traits of the links that led to them.
    followed = traits[addresses]
    seen = np.unique(followed.indices)
    effects = np.zeros(traits.shape[1])
    effects[seen] = lsqr(followed[:, seen], worth - worth.mean(), TRAIT_DAMPING, iter_lim=20)[0]
    return {
        "anchor words": anchors.words.matrix() @ (telling * reading.rarity),
        "anchor traits": traits @ effects,
        "everyday anchor": anchors.commonness,
    }
