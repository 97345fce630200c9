"""A topic's sub-stories and keywords. Posts are named by number, and only those that the topic
still delivers count, so a post that is erased or judged again leaves its story by itself.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, Select, bindparam, func, select

from knowledge.query import Searchable
from knowledge.records import Post
from knowledge.store import schema
from knowledge.store.database import insert
from knowledge.store.schema import (
    LONGEST_KEY,
    posts,
    stories,
    story_posts,
    topic_keywords,
    verdicts,
)

FEWEST_VOICES = 3  # for a keyword, so that none is one person's own words
_EARLIEST, _BEST = 200, 3
_DELIVERED = (schema.DELIVERED, posts.c.deleted_at.is_(None))
_KEYWORDS = (
    select(topic_keywords.c.term, topic_keywords.c.share)
    .where(topic_keywords.c.topic == bindparam("topic"))
    .order_by(topic_keywords.c.rank)
)
_PLACE = story_posts.update().where(
    story_posts.c.topic == bindparam("of_topic"),
    story_posts.c.story.is_(None),
    story_posts.c.voice == bindparam("of_voice"),
)


class Member(NamedTuple):
    post: int
    story: int | None


class Extent(NamedTuple):
    posts: int
    first: int  # its number in the store
    first_id: str


def keywords(connection: Connection, topic: str) -> list[tuple[str, float]]:
    """Terms, best first, each with the share of the topic's latest voices that have it."""
    return [(term, share) for term, share in connection.execute(_KEYWORDS, {"topic": topic})]


def set_keywords(connection: Connection, topic: str, ranked: Iterable[tuple[str, float]]) -> None:
    connection.execute(topic_keywords.delete().filter_by(topic=topic))
    kept = (keyword for keyword in ranked if len(keyword[0].encode()) <= LONGEST_KEY)
    rows = [{"term": t, "share": share, "rank": rank} for rank, (t, share) in enumerate(kept)]
    if rows:
        connection.execute(topic_keywords.insert().values(topic=topic), rows)


def untaken(connection: Connection, topic: str, since: float, most: int) -> Sequence[Row[Any, Any]]:
    """The numbers and dates of the oldest delivered posts that discovery has not had."""
    taken = select(story_posts.c.post).filter_by(topic=topic, post=verdicts.c.post)
    return connection.execute(
        select(verdicts.c.post, verdicts.c.created_at)
        .join_from(verdicts, posts, posts.c.number == verdicts.c.post)
        .where(verdicts.c.topic == topic, verdicts.c.created_at >= since)
        .where(~taken.exists(), *_DELIVERED)
        .order_by(verdicts.c.created_at, verdicts.c.post)
        .limit(most)
    ).all()


def texts(connection: Connection, numbers: Sequence[int]) -> Sequence[Row[Any, Any, Any]]:
    found = select(posts.c.number, posts.c.text, posts.c.author_id)
    return connection.execute(found.where(posts.c.number.in_(numbers))).all()


def latest_voices(connection: Connection, topic: str, most: int) -> list[Member]:
    """In the order in which they were taken."""
    voices = _members(topic).where(story_posts.c.voice == story_posts.c.post)
    rows = connection.execute(voices.order_by(story_posts.c.number.desc()).limit(most))
    return [Member(*row) for row in rows][::-1]


def anchors(connection: Connection, topic: str, most_stories: int) -> list[Member]:
    """The typical posts of the stories that grew last."""
    latest = select(stories.c.anchors).filter_by(topic=topic).limit(most_stories)
    listed = connection.scalars(latest.order_by(stories.c.grew_at.desc(), stories.c.story.desc()))
    wanted = story_posts.c.post.in_([number for some in listed for number in some])
    return sorted(Member(*row) for row in connection.execute(_members(topic).where(wanted)))


def next_story(connection: Connection, topic: str) -> int:
    last = select(func.max(story_posts.c.story)).filter_by(topic=topic)
    return (connection.scalar(last) or 0) + 1


def take(connection: Connection, topic: str, taken: Iterable[tuple[int, int, int | None]]) -> None:
    """Note each post, with the post whose voice it has, and that one's story."""
    rows = [{"topic": topic, "post": post, "voice": v, "story": story} for post, v, story in taken]
    if rows:
        connection.execute(insert(story_posts).on_conflict_do_nothing(), rows)


def place(connection: Connection, topic: str, joined: Sequence[Member], now: float) -> None:
    """Put loose voices and their copies in stories, old or new."""
    if not joined:
        return
    rows = [{"of_topic": topic, "of_voice": voice, "story": story} for voice, story in joined]
    connection.execute(_PLACE, rows)
    new = {"topic": topic, "found_at": now, "anchors": [], "keywords": [], "announced": False}
    growing = insert(stories).on_conflict_do_update(["topic", "story"], set_={"grew_at": now})
    grown = {member.story for member in joined}
    connection.execute(growing, [{**new, "story": story, "grew_at": now} for story in grown])


def every(connection: Connection, topic: str) -> Sequence[Row[Any]]:
    """Newest first."""
    found = select(stories).filter_by(topic=topic).order_by(stories.c.story.desc())
    return connection.execute(found).all()


def change(connection: Connection, topic: str, story: int, **columns: Any) -> None:
    connection.execute(stories.update().filter_by(topic=topic, story=story), columns)


def extent(connection: Connection, topic: str, story: int, terms: Sequence[str]) -> Extent | None:
    """Its first post is the earliest with one of its best terms: a stray may be older."""
    members = _members(topic).where(story_posts.c.story == story)
    count = connection.scalar(members.with_only_columns(func.count()))
    if not count:
        return None
    oldest = members.with_only_columns(*posts.c["number", "id", "text"])
    rows = connection.execute(oldest.order_by(posts.c.created_at, posts.c.number).limit(_EARLIEST))
    earliest = rows.all()
    said = ((row, Searchable(Post("", "", 0, "", row.text))) for row in earliest)
    first = next((row for row, post in said if any(map(post.has, terms[:_BEST]))), earliest[0])
    return Extent(count, first.number, first.id)


def drop_emptied(connection: Connection, topic: str) -> None:
    """Forget the stories, and so the words, of which too few posts are left."""
    left = _members(topic).where(story_posts.c.story == stories.c.story)
    last = (
        left.with_only_columns(story_posts.c.post)
        .limit(1)
        .offset(FEWEST_VOICES - 1)
        .scalar_subquery()
    )
    emptied = select(stories.c.story).where(stories.c.topic == topic, last.is_(None))
    for story in connection.scalars(emptied).all():
        connection.execute(stories.delete().filter_by(topic=topic, story=story))
        loosening = story_posts.update().filter_by(topic=topic, story=story)
        connection.execute(loosening, {"story": None})


def _members(topic: str) -> Select[Any, Any]:
    held = (verdicts.c.topic == story_posts.c.topic) & (verdicts.c.post == story_posts.c.post)
    return (
        select(story_posts.c.post, story_posts.c.story)
        .join_from(story_posts, verdicts, held)
        .join(posts, posts.c.number == story_posts.c.post)
        .where(story_posts.c.topic == topic, *_DELIVERED)
    )
