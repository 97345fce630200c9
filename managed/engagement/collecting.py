"""Collecting the new posts of watched authors and groups."""

import math
from collections.abc import Sequence

from sqlalchemy import Connection

from knowledge import times
from knowledge.errors import QueryRefusedError
from knowledge.query import AUTHOR, Clause, Query
from knowledge.records import Cost
from knowledge.store.erasure import erase
from knowledge.store.posts import Catch, hold
from knowledge.store.schema import watches
from knowledge.store.watches import (
    ACCOUNT,
    BY_NAMED_ACCOUNT,
    NAMED,
    POPULAR,
    POST,
    WATCHING,
    Watched,
)
from knowledge.times import MINUTE, Span, Spans
from managed.engagement import rules
from managed.engagement.lookout import PURPOSE, Lookout

SHORTEST_WAIT = 5 * MINUTE
PAGE_SIZES = (10, 100)
MOST_PAGES = 20  # of one window in one go; the rest stays uncovered, and is read next time


def collect(lookout: Lookout) -> None:
    """Read each account that is due, as far as the budget goes."""
    with lookout.database.read() as connection:
        is_due = watches.c.due_at <= lookout.clock()
        due = lookout.watchlist.find(connection, watches.c.kind == ACCOUNT, is_due)
    unpaid = []
    for watched in due:
        if lookout.should_stop():
            return
        try:
            if not (_page_size(lookout, watched) and _read(lookout, watched)):
                unpaid.append(watched)
        except QueryRefusedError as fault:
            with lookout.database.write() as connection:
                lookout.fail(connection, watched, str(fault))
    lookout.put_off(unpaid)


def next_wait(unread_for: float, found: int, poll_waits: tuple[float, float]) -> float:
    """Soon after a post, and twice as long after each silence."""
    shortest, longest = max(poll_waits[0], SHORTEST_WAIT), max(poll_waits[1], SHORTEST_WAIT)
    return shortest if found else min(max(2 * unread_for, shortest), longest)


def _read(lookout: Lookout, watched: Watched) -> bool:
    """Returns False if the budget ran out first."""
    source, policy, now = lookout.source, lookout.policy, lookout.clock()
    can = source.capabilities
    author = Clause((AUTHOR + source.find_account(_name_of(watched)),))
    query = Query((author,), (), policy.languages, can.reads_reposts(policy.reposts))
    end = math.floor(min(now - can.delay, policy.end.timestamp() if policy.end else math.inf))
    reach = Span(math.floor(max(watched.began_at, now - can.look_back + MINUTE)), end)
    covered: Spans = tuple(Span(*span) for span in watched.covered)
    unread, found = times.without(reach, covered), 0
    for window in unread:
        token = None
        for _ in range(MOST_PAGES):
            if not (size := _page_size(lookout, watched)):
                return False
            at, reserved = lookout.clock(), lookout.cost_of(size)
            with lookout.account.reserving(lookout.database, at, PURPOSE, reserved):
                page = source.search(query, window, size, token)
            dollars = len(page.posts) * page.post_price + page.extra_dollars
            bill = Cost(len(page.posts) + len(page.unreadable), dollars)
            covered = times.union([*covered, page.covered])
            with lookout.database.write() as connection:
                catches = lookout.settle(connection, at, page.posts, reserved, bill)
                hold(connection, policy.topic, source.name, at, catches)
                if watched.origin == NAMED:
                    _watch_posts(lookout, connection, catches)
                erase(connection, source.platform, page.deleted, at)
                for reason in page.unreadable:
                    lookout.tell(connection, "skipped a post", reason)
                lookout.watchlist.change(connection, watched, covered=covered)
            token, found = page.next_token, found + len(page.posts)
            if token is None or lookout.should_stop():
                break
    wait = next_wait(sum(window.length for window in unread), found, can.poll_waits)
    with lookout.database.write() as connection:
        due = lookout.due_after(now, wait)
        lookout.watchlist.change(connection, watched, state=WATCHING, note="", due_at=due)
    return True


def _name_of(watched: Watched) -> str:
    if watched.origin == NAMED:
        return str(watched.subject)
    # An id outlasts a name, unless it is only the address of a profile.
    return str(watched.author_name if "://" in watched.author_id else watched.author_id)


def _page_size(lookout: Lookout, watched: Watched) -> int:
    """Zero when a page cannot be afforded."""
    smallest, largest = lookout.source.capabilities.page_sizes
    size = int(min(lookout.affordable(watched.origin), largest, PAGE_SIZES[1]))
    return size if size >= max(smallest, PAGE_SIZES[0]) else 0


def _watch_posts(lookout: Lookout, connection: Connection, catches: Sequence[Catch]) -> None:
    for number, post, _, _ in catches:
        if not post.repost_of:
            same = (watches.c.kind == POST, watches.c.post == number)
            lookout.watchlist.remove(connection, *same, watches.c.origin == POPULAR)
            due = lookout.due_after(post.created_at, rules.first_wait(lookout.watch))
            row = {"post": number, "began_at": lookout.clock(), "due_at": due}
            lookout.watchlist.add(connection, POST, post.id, origin=BY_NAMED_ACCOUNT, **row)
