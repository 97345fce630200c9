"""What each network's search can do. The live sources declare these, and a replay borrows them."""

from knowledge.times import DAY, HOUR, MINUTE
from managed.sources.base import ALL_KINDS, Capabilities

# None of the free networks documents how far back it searches.
_YEAR = 365 * DAY
_TEXT_KINDS = frozenset({"word", "hashtag", "phrase"})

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
    "bluesky": Capabilities(
        kinds=ALL_KINDS - {"handle"},  # a handle there is a domain name, which is no single token
        max_clauses=1,
        max_terms=8,
        max_negations=16,
        grouping=False,
        counts=False,
        lookup_size=25,
        look_back=_YEAR,
        delay=MINUTE,
        page_sizes=(1, 100),
    ),
    "mastodon": Capabilities(
        kinds=_TEXT_KINDS,
        max_clauses=1,
        max_terms=8,
        max_negations=16,
        grouping=False,
        counts=False,
        lookup_size=20,
        look_back=_YEAR,
        delay=2 * MINUTE,  # the index is filled each minute, and refreshed every 30 seconds
        page_sizes=(1, 40),
    ),
    # The timeline's own OR is lost whenever the server does not know its first tag.
    "mastodon-tags": Capabilities(
        kinds=frozenset({"hashtag"}),
        max_clauses=1,
        max_terms=4,
        max_negations=4,
        grouping=False,
        counts=False,
        lookup_size=20,
        look_back=_YEAR,
        delay=30,
        page_sizes=(1, 40),
    ),
    # VK documents no grammar: it is sent one term, and the rest of the clause is checked here.
    "vk": Capabilities(
        kinds=_TEXT_KINDS,
        max_clauses=1,
        max_terms=8,
        max_negations=16,
        grouping=False,
        counts=False,
        lookup_size=100,
        look_back=30 * DAY,
        delay=2 * MINUTE,
        page_sizes=(1, 200),
        poll_waits=(30 * MINUTE, 6 * HOUR),  # the quota allows some 13 calls an hour
    ),
}
