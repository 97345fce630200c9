"""Opens a live source from its settings. Each client library is imported only when it is needed."""

from collections.abc import Callable
from pathlib import Path

from knowledge.errors import InputError
from knowledge.policies.sources import (
    BlueskySettings,
    JetstreamSettings,
    KafkaSettings,
    MastodonSettings,
    Sources,
    SourceSettings,
    VkSettings,
    XSettings,
)
from knowledge.store.source_state import store_for
from managed.sources.base import Source


def open_source(
    name: str, settings: Sources | SourceSettings, state_folder: Path, clock: Callable[[], float]
) -> Source:
    """From the source's own settings, or a policy's whole `sources`. No request is made yet."""
    match settings.chosen.get(name) if isinstance(settings, Sources) else settings:
        case XSettings() as x:
            from managed.sources.x import XSource

            return XSource(x, clock)
        case BlueskySettings() as bluesky:
            from managed.sources.bluesky import BlueskySource

            return BlueskySource(bluesky, state_folder, clock)
        case JetstreamSettings() as jetstream:
            from managed.sources.jetstream import JetstreamSource

            return JetstreamSource(jetstream, clock)
        case MastodonSettings() as mastodon:
            from managed.sources.mastodon import MastodonSource

            return MastodonSource(mastodon, state_folder, clock)
        case VkSettings() as vk:
            from managed.sources.vk import VkSource

            return VkSource(vk, state_folder, clock)
        case KafkaSettings() as kafka:
            from managed.sources.kafka import KafkaSource

            return KafkaSource(kafka, store_for(state_folder), clock)
    raise InputError(f"The policy has no source called {name!r} under `sources`.")
