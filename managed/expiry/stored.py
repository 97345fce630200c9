"""The items of a topic that a rule covers, a batch at a time."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import select

from knowledge.policies.expiry import Rule
from knowledge.store.database import Database
from knowledge.store.schema import pages, posts, verdicts
from managed.expiry.site import is_within
from managed.expiry.verdicts import Item, day_of, stated_item

POSTS_AT_A_TIME, PAGES_AT_A_TIME = 2_000, 100


class Batch(NamedTuple):
    section: str
    items: dict[str, Item]  # by a page's address or a post's number


def batches(database: Database, topic: str, rule: Rule) -> Iterator[Batch]:
    """No transaction is open between batches, so the caller may change the store."""
    if rule.section != "pages" and not rule.page:
        yield from _posts(database, topic, rule)
    if rule.section != "posts":
        yield from _pages(database, topic, rule)


def _posts(database: Database, topic: str, rule: Rule) -> Iterator[Batch]:
    delivered = (
        select(posts.c.number, posts.c.text, posts.c.created_at)
        .join_from(verdicts, posts, posts.c.number == verdicts.c.post)
        .where(verdicts.c.topic == topic, verdicts.c.relevant, verdicts.c.quarantine.is_(None))
        .where(posts.c.deleted_at.is_(None))
        .order_by(verdicts.c.post)
        .limit(POSTS_AT_A_TIME)
    )
    if rule.since:
        delivered = delivered.where(posts.c.created_at >= rule.since.timestamp())
    after = -1
    while True:
        with database.read() as connection:
            rows = connection.execute(delivered.where(verdicts.c.post > after)).all()
        if not rows:
            return
        after = rows[-1].number
        yield Batch("posts", {str(n): Item(text, created=day_of(at)) for n, text, at in rows})


def _pages(database: Database, topic: str, rule: Rule) -> Iterator[Batch]:
    mine = pages.c.topic == topic
    listed = select(pages.c.url).where(mine).order_by(pages.c.url)
    if rule.since:
        since = rule.since.timestamp()
        listed = listed.where((pages.c.created_at >= since) | (pages.c.edited_at >= since))
    with database.read() as connection:
        urls = connection.scalars(listed).all()
    if rule.page:
        urls = [url for url in urls if is_within(url, rule.page, rule.nested)]
    wanted = select(*pages.c["url", "text", "title", "created_at", "edited_at"]).where(mine)
    for start in range(0, len(urls), PAGES_AT_A_TIME):
        some = pages.c.url.in_(urls[start : start + PAGES_AT_A_TIME])
        with database.read() as connection:
            rows = connection.execute(wanted.where(some)).all()
        yield Batch("pages", {url: stated_item(*rest) for url, *rest in rows})
