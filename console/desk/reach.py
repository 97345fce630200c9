"""What a topic's sources can be asked for, as far as its stored policy shows."""

from sqlalchemy import Connection, select

from console.desk.topics import Topic
from knowledge.query import Clause, kind_of
from knowledge.store.schema import tracks
from managed.sources.base import Capabilities
from managed.sources.capabilities import LIKE


def sources_of(connection: Connection, topic: Topic) -> list[str]:
    """Those that have fed it. There is none if it was only imported."""
    fed = select(tracks.c.source).filter_by(topic=topic.name).order_by("source")
    return list(connection.scalars(fed))


def can_search(topic: Topic, source: str, clause: Clause) -> bool:
    """By the kinds of its terms. The loop has the last word, when it tries."""
    is_tags_only = source == "mastodon" and not topic.settings_of(source).get("full_text")
    can = LIKE.get("mastodon-tags" if is_tags_only else source, Capabilities())
    return all(kind_of(term) in can.kinds for term in (*clause.terms, *clause.without))


def left_out(topic: Topic, source: str) -> str:
    """The part of the topic that is never asked for, and so is outside the estimate of recall."""
    can = Capabilities(read_price=topic.post_price(source))
    parts = [] if can.reads_reposts(topic.policy.get("reposts")) else ["reposts"]
    if languages := topic.policy.get("languages"):
        parts.append(f"languages other than {', '.join(languages)}")
    return " and ".join(parts)
