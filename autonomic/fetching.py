"""Paid requests. Each commits a reservation, calls the source outside any transaction, then
commits posts, cursor and spend together: a crash can neither lose a post nor overspend.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import structlog

from autonomic.actions import CENSUS, Read, Tally
from autonomic.track import Track
from knowledge import clauses, erasure, journal, posts, times, tracks
from knowledge.clauses import Count
from knowledge.errors import SourceError
from knowledge.posts import Catch
from knowledge.query import Clause, Searchable
from knowledge.records import Cost, Entry, Post
from knowledge.times import DAY, Span, iso
from knowledge.tracks import Census
from managed.sources.base import Page

KEPT_CENSUSES = 20
MOST_EMPTY_PAGES = 20  # some networks hand out tokens to nothing, without end
log = structlog.get_logger()


def tally(track: Track, action: Tally) -> None:
    cost = Cost(1, track.source.capabilities.count_price)
    with _reserved(track, action.purpose, cost):
        count = Count.of(action.window, track.source.count(action.query, action.window))
    memory, records = track.memory, []
    if action.purpose == CENSUS:
        census = Census(tuple(map(str, action.query.clauses)), count)
        memory = replace(memory, censuses=(*memory.censuses, census)[-KEPT_CENSUSES:])
    else:
        record = track.clauses[action.query.clauses[0].key]
        records = [replace(record, counted=count.after(record.counted), precision=None)]
    subject = records[0].key if records else ""
    entry = Entry("counted", action.reason, subject, {"posts": sum(count.volumes)})
    with track.database.write() as connection:
        clauses.save(connection, *track.name, records)
        tracks.update(connection, *track.name, memory=memory.to_json())
        journal.record(connection, *track.name, track.clock(), [entry])
    track.memory = memory
    track.clauses.update((record.key, record) for record in records)


def read(track: Track, action: Read, should_stop: Callable[[], bool]) -> bool:
    """Page through the window. Returns whether any of it is now covered."""
    smallest, largest = track.source.capabilities.page_sizes
    price = track.source.capabilities.read_price
    token, wanted, empty_pages, covered = None, action.most, 0, Span(0, 0)
    while not should_stop():
        size = min(max(wanted, smallest), largest)
        if largest < wanted < largest + smallest:
            size = max(wanted - smallest, smallest)  # so that the rest still fills a page
        most = Cost(size, size * price)
        with _reserved(track, action.purpose, most) as at:
            page = track.source.search(action.query, action.window, size, token)
        _commit(track, action, page, most, at)
        token, wanted, covered = page.next_token, wanted - len(page.posts), page.covered
        empty_pages = 0 if page.posts else empty_pages + 1
        # A page that covers no whole second would only come again, so go on past it.
        is_enough = wanted < smallest and covered.length > 0
        if token is None or is_enough or empty_pages >= MOST_EMPTY_PAGES:
            break
    if action.purpose == "probe":
        entry = Entry(
            "probed", action.reason, action.query.clauses[0].key, {"posts": action.most - wanted}
        )
        with track.database.write() as connection:
            journal.record(connection, *track.name, track.clock(), [entry])
    window = f"{iso(action.window.start)}/{iso(action.window.end)}"
    log.debug(
        "read",
        purpose=action.purpose,
        query=str(action.query),
        window=window,
        posts=action.most - wanted,
        reason=action.reason,
    )
    return covered.length > 0


@contextmanager
def _reserved(track: Track, purpose: str, most: Cost) -> Iterator[float]:
    now = track.clock()
    with track.database.write() as connection:
        track.account.reserve(connection, now, purpose, most)
    try:
        yield now
    except SourceError as fault:
        if not fault.maybe_billed:
            with track.database.write() as connection:
                track.account.settle(connection, now, purpose, most, Cost())
        raise


def _commit(track: Track, action: Read, page: Page, reserved: Cost, at: float) -> None:
    source, asked = track.source, action.query.clauses
    records = [track.clauses[clause.key] for clause in asked]
    records = [replace(r, covered=times.union([*r.covered, page.covered])) for r in records]
    with track.database.write() as connection:
        saved = posts.save(connection, page.posts, int(at // DAY))
        kept = [post for post in page.posts if post.id in saved.numbers]
        catches = [_catch(track, saved.numbers[post.id], post, asked) for post in kept]
        posts.hold(connection, *track.name, at, catches)
        if page.deleted:
            erasure.erase(connection, source.platform, page.deleted, at)
        clauses.advance(connection, *track.name, records)
        repeats = saved.repeats if source.capabilities.repeats_free else 0
        paid = len(page.posts) - repeats
        billed = Cost(paid + len(page.unreadable), paid * page.post_price + page.extra_dollars)
        free = Cost(repeats, repeats * page.post_price)
        track.account.settle(connection, at, action.purpose, reserved, billed, free)
        skipped = [Entry("skipped a post", reason) for reason in page.unreadable]
        journal.record(connection, *track.name, at, skipped)
    track.clauses.update((record.key, record) for record in records)
    track.arrivals += catches


def _catch(track: Track, number: int, post: Post, asked: tuple[Clause, ...]) -> Catch:
    searchable = Searchable(post)
    # A network may match more loosely than we do, by stemming for one.
    matched = [c for c in asked if c.matches(searchable)] or (asked if len(asked) == 1 else ())
    by_seed = any(map(searchable.has, track.policy.seeds))
    return Catch(number, replace(post, raw=b""), [clause.key for clause in matched], by_seed)
