"""Looking posts up: those that are due a poll, and new ones that may have become popular."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import orjson
from sqlalchemy import Connection, func, select

from knowledge.errors import QueryRefusedError
from knowledge.records import Cost
from knowledge.store import watches as store
from knowledge.store.erasure import erase
from knowledge.store.schema import posts, watches
from knowledge.store.watches import NAMED, PASSED, POPULAR, POST, WATCHING, Reading, Watched
from knowledge.times import DAY, HOUR, MINUTE
from managed.engagement import rules
from managed.engagement.lookout import PURPOSE, Lookout
from managed.formats.known import FORMATS

# Half of a typical post's reactions come in its first hour, and over nine tenths in its first day.
YOUNGEST_SCREENED, OLDEST_SCREENED = HOUR, DAY
SCREENING_EVERY = 15 * MINUTE
MOST_RANKED, MOST_SCREENED = 2_000, 100
SCREENING_PART = 0.5  # of the watch's share, so that what was found can still be followed


class Sighting(NamedTuple):
    number: int
    posted_at: float
    reading: Reading


def poll(lookout: Lookout) -> None:
    """Take a reading of each post that is due, as far as the budget goes."""
    with lookout.database.read() as connection:
        is_due = watches.c.due_at <= lookout.clock()
        due = lookout.watchlist.find(connection, watches.c.kind == POST, is_due)
    while due and not lookout.should_stop():
        size = lookout.source.capabilities.lookup_size
        asked = sum(watched.origin != POPULAR for watched in due[:size])
        most = max(min(asked, lookout.affordable(NAMED)), min(size, lookout.affordable(POPULAR)))
        if not most:
            lookout.put_off(due)
            return
        batch, due = due[: int(most)], due[int(most) :]
        named = [(w, id_) for w in batch if (id_ := w.post_id or _identify(lookout, w))]
        with _looking_up(lookout, [id_ for _, id_ in named]) as (connection, seen, gone):
            for watched, id_ in named:
                if id_ in seen:
                    _go_on(lookout, connection, watched, seen[id_])
                elif id_ in gone and watched.post:
                    lookout.end(connection, watched, "the post was deleted or hidden")
                else:
                    lookout.fail(connection, watched, "the network does not show the post")


def screen(lookout: Lookout) -> None:
    """Look once at the likeliest of the topic's recent posts, and watch those that are popular."""
    watchlist, now, can = lookout.watchlist, lookout.clock(), lookout.source.capabilities
    popular = (watches.c.kind == POST, watches.c.origin == POPULAR)
    with lookout.database.write() as connection:
        stale = watches.c.began_at < now - OLDEST_SCREENED
        watchlist.remove(connection, watches.c.state == PASSED, stale)
        last = watchlist.figure(connection, func.max(watches.c.began_at), *popular)
        live = watchlist.figure(connection, func.count(), *popular, watches.c.due_at.is_not(None))
    room = lookout.watch.most - live
    if room < 1 or (last and now - last < max(SCREENING_EVERY, can.poll_waits[0])):
        return
    with lookout.database.read() as connection:
        ages = (now - OLDEST_SCREENED, now - YOUNGEST_SCREENED)
        unseen = watchlist.unseen(connection, *ages, MOST_RANKED)
    most = int(min(MOST_SCREENED, lookout.affordable(POPULAR, SCREENING_PART)))
    chosen = sorted(unseen, key=lambda row: -_promise(lookout, row))[:most]
    while chosen and room and not lookout.should_stop():
        batch, chosen = chosen[: can.lookup_size], chosen[can.lookup_size :]
        with _looking_up(lookout, [row.id for row in batch]) as (connection, seen, _):
            counts = {i: rules.reactions(lookout.watch, s.reading.figures) for i, s in seen.items()}
            for row in sorted(batch, key=lambda row: -counts.get(row.id, 0)):
                new = {"post": row.number, "origin": POPULAR, "began_at": now}
                if (count := counts.get(row.id, 0)) < lookout.watch.popular:
                    watchlist.add(connection, POST, row.id, **new, state=PASSED)
                elif room and watchlist.add(connection, POST, row.id, **new):
                    room -= 1
                    lookout.tell(connection, "watching", f"it has {count:,.0f} reactions", row.id)
                    (watched,) = watchlist.find(connection, *popular, watches.c.post == row.number)
                    _go_on(lookout, connection, watched, seen[row.id])


def _promise(lookout: Lookout, row: store.AnyRow) -> float:
    """What is known for free: its figures when it was fetched, and the reposts in the store."""
    stored = FORMATS[lookout.source.platform].parse(orjson.loads(row.raw or b"{}"))
    comments, reposts, likes = stored.engagement.get(row.id, (0, 0, 0))
    return rules.reactions(lookout.watch, (comments, max(reposts, row.reposts), likes))


def _identify(lookout: Lookout, watched: Watched) -> str | None:
    """The id of a post that the policy names."""
    try:
        return lookout.source.find_post(watched.subject)
    except QueryRefusedError as fault:
        with lookout.database.write() as connection:
            stored = select(posts.c.id).filter_by(platform=watched.platform, url=watched.subject)
            id_: str | None = connection.scalar(stored.limit(1))
            if not id_:
                lookout.fail(connection, watched, str(fault))
            return id_


@contextmanager
def _looking_up(
    lookout: Lookout, ids: Sequence[str]
) -> Iterator[tuple[Connection, dict[str, Sighting], tuple[str, ...]]]:
    """Make a paid request, and open the transaction that settles it."""
    ids, at = list(dict.fromkeys(ids)), lookout.clock()
    reserved = lookout.cost_of(len(ids))
    with lookout.account.reserving(lookout.database, at, PURPOSE, reserved):
        found = lookout.source.lookup(ids)
    with lookout.database.write() as connection:
        bill = Cost(len(found.posts), found.dollars)
        catches = lookout.settle(connection, at, found.posts, reserved, bill)
        store.deliver_named(connection, lookout.policy.topic, at, catches)
        erase(connection, lookout.source.platform, found.gone, at)
        seen = {
            post.id: Sighting(number, post.created_at, Reading(at, figures))
            for number, post, _, _ in catches
            if (figures := found.engagement.get(post.id))
        }
        yield connection, seen, found.gone


def _go_on(lookout: Lookout, connection: Connection, watched: Watched, seen: Sighting) -> None:
    """Keep the reading, and do as the rule says."""
    watchlist, topic = lookout.watchlist, lookout.policy.topic
    if not watched.post:  # it may be watched already, under its id
        same = (watches.c.kind == POST, watches.c.post == seen.number)
        watchlist.remove(connection, *same, watches.c.origin != NAMED)
    store.record(connection, topic, seen.number, seen.reading)
    series = store.series(connection, topic, seen.number)
    wait = rules.next_wait(lookout.watch, seen.posted_at, series)
    due = None if wait is None else lookout.due_after(seen.reading.at, wait)
    watchlist.change(connection, watched, post=seen.number, state=WATCHING, note="", due_at=due)
    if wait is None:
        lookout.end(connection, watched, "its activity has died down")
