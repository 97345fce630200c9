"""What a topic's posts give its crawler: links to start from, and a model to judge pages by."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, select

from knowledge.language import text
from knowledge.store.posts import NEWEST_FIRST
from knowledge.store.schema import posts, verdicts
from knowledge.urls import resolved
from managed.crawler.topic_model import FEWEST_POSTS, TopicModel
from managed.web.urls import is_on

LATEST_POSTS = 5_000  # of each verdict
# A link to one of these is a quoted post or a picture.
_NETWORKS = ("twitter.com", "x.com", "bsky.app", "vk.com", "vk.ru")


def shared_links(connection: Connection, topic: str) -> list[str]:
    """The links in delivered posts, those that most people shared first."""
    sharers: dict[str, set[str]] = defaultdict(set)
    for post in _judged(connection, topic, relevant=True):
        for link in post.links or map(_without_punctuation, text.LINK.findall(post.text)):
            url = resolved(link)
            if url and not is_on(url, _NETWORKS) and not url.endswith(("%E2%80%A6", "...")):
                sharers[url].add(post.author_id or str(post.number))
    return sorted(sharers, key=lambda url: -len(sharers[url]))


def trained_model(connection: Connection, topic: str, examples: Sequence[str]) -> TopicModel | None:
    """None while too few posts are known to be on the topic."""
    delivered, rejected = (
        [post.text for post in _judged(connection, topic, relevant=side)] for side in (True, False)
    )
    on_topic = list(dict.fromkeys([*examples, *delivered]))
    if len(on_topic) < FEWEST_POSTS:
        return None
    return TopicModel(on_topic, list(dict.fromkeys(rejected)))


def _judged(connection: Connection, topic: str, *, relevant: bool) -> Sequence[Row[Any]]:
    found = (
        select(*posts.c["number", "text", "links", "author_id"])
        .join_from(verdicts, posts, posts.c.number == verdicts.c.post)
        .where(verdicts.c.topic == topic, verdicts.c.relevant == relevant)
        .where(verdicts.c.quarantine.is_(None), posts.c.deleted_at.is_(None))
        .order_by(*NEWEST_FIRST)
        .limit(LATEST_POSTS)
    )
    return connection.execute(
        found if relevant else found.where(verdicts.c.score.is_not(None))
    ).all()


def _without_punctuation(link: str) -> str:
    """A link in running text, without the sentence's end. One that was cut short keeps its dots."""
    bare = link if link.endswith("...") else link.rstrip(".,;:!?\"'”»]")
    return bare if "(" in bare else bare.rstrip(")")
