"""What each network's search can do. The live sources declare these, and a replay borrows them."""

from dataclasses import replace

from knowledge.times import DAY, HOUR, MINUTE
from managed.sources.base import ALL_KINDS, Capabilities

# What the free searches have in common. None of them documents how far back it reaches.
_FREE = Capabilities(
    kinds=frozenset({"word", "hashtag", "phrase"}),
    max_clauses=1,
    max_terms=8,
    max_negations=16,
    grouping=False,
    counts=False,
    look_back=365 * DAY,
)

LIKE: dict[str, Capabilities] = {
    "x": Capabilities(
        lookup_size=100,
        # X refuses a start beyond seven days by its own clock, which ours may trail.
        look_back=7 * DAY - 10 * MINUTE,
        delay=30,
        read_price=0.005,
        count_price=0.005,
        repeats_free=True,
    ),
    "bluesky": replace(
        _FREE,
        kinds=ALL_KINDS - {"handle"},  # a handle there is a domain name, which is no single token
        lookup_size=25,
        delay=MINUTE,
        page_sizes=(1, 100),
    ),
    "mastodon": replace(
        _FREE,
        lookup_size=20,
        delay=2 * MINUTE,  # the index is filled each minute, and refreshed every 30 seconds
        page_sizes=(1, 40),
    ),
    # The timeline's own OR is lost whenever the server does not know its first tag.
    "mastodon-tags": replace(
        _FREE,
        kinds=frozenset({"hashtag"}),
        max_terms=4,
        max_negations=4,
        lookup_size=20,
        delay=30,
        page_sizes=(1, 40),
    ),
    # VK documents no grammar: it is sent one term, and the rest of the clause is checked here.
    "vk": replace(
        _FREE,
        lookup_size=100,
        look_back=30 * DAY,
        delay=2 * MINUTE,
        page_sizes=(1, 200),
        poll_waits=(30 * MINUTE, 6 * HOUR),  # the quota allows some 13 calls an hour
    ),
}
