"""Paid requests. Each commits a reservation, calls the source outside any transaction, then
commits posts, cursor and spend together: a crash can neither lose a post nor overspend.
"""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from weakref import WeakValueDictionary

import structlog
from sqlalchemy import Connection

from autonomic.actions import CENSUS, Read, Tally
from autonomic.track import Track
from knowledge import times
from knowledge.errors import TemporaryError
from knowledge.query import Clause, Query, Searchable
from knowledge.records import Cost, Entry, Post
from knowledge.secrets import redact
from knowledge.store import clauses, erasure, journal, posts, purchases, tracks
from knowledge.store.clauses import ClauseRecord, Count
from knowledge.store.posts import Catch
from knowledge.store.tracks import Census
from knowledge.times import DAY, Span, iso
from managed.sources.base import Page

KEPT_CENSUSES = 20
MOST_EMPTY_PAGES = 20  # some networks hand out tokens to nothing, without end
# A cursor cannot stop inside a second, so a read may pass its limit by this much to finish one.
MOST_OVER_PAID, MOST_OVER_FREE = 200, 20_000
log = structlog.get_logger()
_buying: "WeakValueDictionary[tuple[str, str], threading.Lock]" = WeakValueDictionary()
_finding_lock = threading.Lock()


def tally(track: Track, action: Tally) -> None:
    """Counts have a rate limit of their own, and to wait for it must not keep posts unread."""
    try:
        if not track.put_off:
            _count(track, action)
    except TemporaryError as fault:
        if fault.retry_after is None:
            raise
        track.put_off = fault


def _count(track: Track, action: Tally) -> None:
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
    """Read the window, or as much as the action allows. Returns whether any is now covered."""
    if not track.source.capabilities.read_price:
        return _page_through(track, action, should_stop)
    with _sole_buyer(track, action.query):
        return _borrow(track, action) or _page_through(track, action, should_stop)


@contextmanager
def _sole_buyer(track: Track, query: Query) -> Iterator[None]:
    """Topics that want one clause take turns, so that the second finds it in the store."""
    names = sorted({(track.source.credential, clause.key) for clause in query.clauses})
    with _finding_lock:
        locks = [_buying.setdefault(name, threading.Lock()) for name in names]
    with ExitStack() as held:
        for lock in locks:
            held.enter_context(lock)
        held.enter_context(track.database.turn(map(" ".join, names)))  # and other daemons' topics
        yield


def _borrow(track: Track, action: Read) -> bool:
    """Take what other topics have bought of the window. The next plan asks for the rest."""
    query, now, borrowed = action.query, track.clock(), False
    for clause in query.clauses:
        record = track.clauses[clause.key]
        with track.database.read() as connection:
            usable = [
                offer._replace(span=part)
                for offer in purchases.offers(connection, *track.name, clause, query, now)
                for part in times.without(_within(offer.span, action.window), record.covered)
            ]
            if not usable:
                continue
            offer = max(usable, key=lambda offer: offer.span.end)
            found, span = purchases.collect(connection, offer, track.source.platform, clause, query)
        with track.database.write() as connection:
            catches, records = _hold(connection, track, (clause,), found, span, now)
        _remember(track, catches, records)
        log.debug("borrowed", clause=clause.key, lender=offer.topic, posts=len(found))
        borrowed = True
    return borrowed


def _page_through(track: Track, action: Read, should_stop: Callable[[], bool]) -> bool:
    smallest, largest = track.source.capabilities.page_sizes
    price = track.source.capabilities.read_price
    token, wanted, empty_pages, covered = None, action.most, 0, Span(0, 0)
    met: set[str] = set()
    while not should_stop():
        size = min(max(wanted, smallest), largest)
        if largest < wanted < largest + smallest:
            size = max(wanted - smallest, smallest)  # so that the rest still fills a page
        elif wanted < 0 and not price and not track.account.budget:
            size = min(max(-wanted, smallest), largest)  # finishing a busy second, in few pages
        most = Cost(size, size * price)
        with _reserved(track, action.purpose, most) as at:
            page = track.source.search(action.query, action.window, size, token)
        _commit(track, action, page, most, at)
        token, covered = page.next_token, _within(page.covered, action.window)
        wanted -= len(page.posts) + len(page.unreadable)
        new = {post.id for post in page.posts} - met
        met |= new
        empty_pages = 0 if new else empty_pages + 1
        # A page that covers no whole second would only come again, so go on past it.
        is_enough = wanted < (smallest if covered.length > 0 else -_most_over(price))
        if token is None or is_enough or empty_pages >= MOST_EMPTY_PAGES:
            if covered.length <= 0 and (token or wanted < action.most):
                raise _stalled(track, paid=price > 0 and wanted < action.most)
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


def _most_over(price: float) -> int:
    return MOST_OVER_PAID if price else MOST_OVER_FREE


def _stalled(track: Track, *, paid: bool) -> TemporaryError:
    track.answers = 0  # pages that lead nowhere are no sign of health
    return TemporaryError(
        f"{track.source.name}: its pages get no further through the window.",
        retry_after=track.source.capabilities.poll_waits[1] if paid else None,
    )


def _within(span: Span, window: Span) -> Span:
    return Span(max(span.start, window.start), min(span.end, window.end))


@contextmanager
def _reserved(track: Track, purpose: str, most: Cost) -> Iterator[float]:
    now = track.clock()
    with track.account.reserving(track.database, now, purpose, most):
        yield now
    track.answers += 1


def _commit(track: Track, action: Read, page: Page, reserved: Cost, at: float) -> None:
    source, query = track.source, action.query
    covered = _within(page.covered, action.window)
    with track.database.write() as connection:
        saved = posts.save(connection, page.posts, int(at // DAY))
        kept = {saved.numbers[post.id]: post for post in page.posts if post.id in saved.numbers}
        catches, records = _hold(connection, track, query.clauses, kept, covered, at)
        if page.deleted:
            erasure.erase(connection, source.platform, page.deleted, at)
        if source.capabilities.read_price and _lacks_nothing_negated(track, query, covered):
            for clause in query.clauses:
                purchases.note(connection, *track.name, clause, query, covered)
        repeats = saved.repeats if source.capabilities.repeats_free else 0
        paid = len(page.posts) - repeats
        billed = Cost(paid + len(page.unreadable), paid * page.post_price + page.extra_dollars)
        free = Cost(repeats, repeats * page.post_price)
        track.account.settle(connection, at, action.purpose, reserved, billed, free)
        skipped = [Entry("skipped a post", redact(reason)) for reason in page.unreadable]
        journal.record(connection, *track.name, at, skipped)
    source.note_erased(page.deleted)
    _remember(track, catches, records)


def _lacks_nothing_negated(track: Track, query: Query, span: Span) -> bool:
    """Whether the topic already holds, for the span, all that the query left out."""
    held = (track.clauses.get(Clause((term,)).key) for term in query.without)
    return all(r and not r.clause.without and not times.without(span, r.covered) for r in held)


def _hold(
    connection: Connection,
    track: Track,
    asked: tuple[Clause, ...],
    found: Mapping[int, Post],
    covered: Span,
    at: float,
) -> tuple[list[Catch], list[ClauseRecord]]:
    """Give stored posts to the topic, and move the clauses' cursors."""
    catches = [_catch(track, number, post, asked) for number, post in found.items()]
    records = []
    for record in (track.clauses[clause.key] for clause in asked):
        spans = times.union([*record.covered, covered])
        # Nothing looks back past the horizon. The last span shows that the clause was once read.
        kept = tuple(span for span in spans if span.end >= track.horizon) or spans[-1:]
        records.append(replace(record, covered=kept))
    posts.hold(connection, *track.name, at, catches)
    clauses.advance(connection, *track.name, records)
    return catches, records


def _remember(track: Track, catches: list[Catch], records: list[ClauseRecord]) -> None:
    track.clauses.update((record.key, record) for record in records)
    track.arrivals += catches


def _catch(track: Track, number: int, post: Post, asked: tuple[Clause, ...]) -> Catch:
    searchable, seeds = Searchable(post), track.policy.seeds
    # A network may match more loosely than we do, by stemming or by the author's name.
    matched = [c for c in asked if c.matches(searchable)] or (asked if len(asked) == 1 else ())
    by_seed = any(
        searchable.has(seed) or any(c.terms == (seed,) for c in matched) for seed in seeds
    )
    return Catch(number, replace(post, raw=b""), [clause.key for clause in matched], by_seed)
