"""Keeping the list of watches true to the policy, and to which authors prove popular."""

from sqlalchemy import Connection

from knowledge.store.schema import posts, watches
from knowledge.store.watches import ACCOUNT, ENDED, NAMED, POPULAR, POST, WATCHING
from knowledge.times import DAY
from managed.engagement.lookout import Lookout

MOST_POPULAR_ACCOUNTS = 20
POPULAR_FOR = 7 * DAY  # after an author's last popular post
UNNAMED = "the policy no longer asks for it"
_IS_LIVE = watches.c.due_at.is_not(None)


def revise(lookout: Lookout) -> None:
    watch, watchlist = lookout.watch, lookout.watchlist
    with lookout.database.write() as connection:
        for watched in watchlist.find(connection, _IS_LIVE, posts.c.deleted_at.is_not(None)):
            lookout.end(connection, watched, "the post was erased")
        if not watch.popular:
            for watched in watchlist.find(connection, _IS_LIVE, watches.c.origin == POPULAR):
                lookout.end(connection, watched, UNNAMED)
        _follow_policy(lookout, connection, POST, watch.posts)
        _follow_policy(lookout, connection, ACCOUNT, watch.accounts)
        _follow_popular_authors(lookout, connection)


def _follow_policy(
    lookout: Lookout, connection: Connection, kind: str, addresses: tuple[str, ...]
) -> None:
    watchlist, now = lookout.watchlist, lookout.clock()
    prefix = f"{watchlist.platform}:"
    names = [address.removeprefix(prefix) for address in addresses if address.startswith(prefix)]
    known = set()
    for watched in watchlist.find(connection, watches.c.kind == kind, watches.c.origin == NAMED):
        if watched.subject not in names and watched.state != ENDED:
            lookout.end(connection, watched, UNNAMED)
        elif watched.note != UNNAMED:
            known.add(watched.subject)
    for name in (name for name in names if name not in known):
        watchlist.remove(connection, watches.c.kind == kind, watches.c.subject == name)
        watchlist.add(connection, kind, name, origin=NAMED, began_at=now, due_at=now)
        lookout.tell(connection, "watching", f"the policy names this {kind}", name)


def _follow_popular_authors(lookout: Lookout, connection: Connection) -> None:
    watchlist, now, least = lookout.watchlist, lookout.clock(), lookout.watch.popular_posts
    authors = (
        watchlist.popular_authors(connection, least) if least and lookout.watch.popular else ()
    )
    wanted = {
        author.author_id: author
        for author in authors[:MOST_POPULAR_ACCOUNTS]
        if now - author.found_at < POPULAR_FOR
    }
    accounts = (watches.c.kind == ACCOUNT, watches.c.origin == POPULAR, watches.c.state == WATCHING)
    for watched in watchlist.find(connection, *accounts):
        if not wanted.pop(watched.author_id, None):
            lookout.end(connection, watched, "the author is no longer among the most popular")
    for author in wanted.values():
        row = {"post": author.post, "origin": POPULAR, "began_at": now, "due_at": now}
        if watchlist.add(connection, ACCOUNT, author.subject, **row):
            reason = f"{least} or more of the author's posts proved popular"
            lookout.tell(connection, "watching", reason, f"the author of {author.subject}")
