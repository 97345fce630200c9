"""Loopback servers that stand in for each network, by its documented rules. See `base.Double`."""

from functools import partial

from tests.doubles.bluesky import BlueskyDouble
from tests.doubles.jetstream import JetstreamDouble
from tests.doubles.mastodon import MastodonDouble
from tests.doubles.vk import VkDouble
from tests.doubles.x import XDouble

DOUBLES = {
    "x": XDouble,
    "bluesky": BlueskyDouble,
    "jetstream": JetstreamDouble,
    "mastodon": partial(MastodonDouble, full_text=True),
    "mastodon-tags": MastodonDouble,
    "vk": VkDouble,
}
