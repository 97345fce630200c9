"""Purging a topic, on schedule or by command: retention, and sweeps.

A sweep asks a source which stored posts their authors have since deleted or hidden. It stops when
its share of the budget is spent, and the next goes on from there, so every post gets its turn. The
place is kept in the journal.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, select

from knowledge.errors import SourceError
from knowledge.plurals import counted
from knowledge.policies.policy import Policy, Purge
from knowledge.records import Cost, Entry
from knowledge.store import journal, schema, web_pages
from knowledge.store.database import Database
from knowledge.store.erasure import erase, expire
from knowledge.store.expiry_store import archives_of
from knowledge.store.ledger import ROUNDING, Account
from knowledge.store.schema import posts, verdicts
from knowledge.times import DAY
from managed.sources.base import Source

PURPOSE = EVENT = "purge"


class Swept(NamedTuple):
    checked: int
    erased: int
    complete: bool  # whether every post was checked

    def __str__(self) -> str:
        rest = "" if self.complete else "; the next sweep goes on from there"
        return f"checked {counted(self.checked, 'post')} and erased {self.erased:,}{rest}"


def retain(database: Database, policy: Policy, now: float) -> list[str]:
    """Erase what the topic and its archives have kept too long. A sentence for each period."""
    topic, web, lost = policy.topic, policy.web, {}
    with database.write() as connection:
        holders = (topic, *archives_of(connection, topic))
        if days := policy.retention_days:
            lost["post"] = sum(expire(connection, holder, days, now) for holder in holders)
        if web and web.retention_days:
            oldest = now - web.retention_days * DAY
            lost["page"] = web_pages.expire(connection, holders, web.named, oldest)
        said = {
            what: f"{counted(n, what)} {'was' if n == 1 else 'were'} past the retention period"
            for what, n in lost.items()
        }
        entries = [Entry("expired", said[what]) for what in lost if lost[what]]
        journal.record(connection, topic, "", now, entries)
    return list(said.values())


def is_due(connection: Connection, account: Account, purge: Purge, now: float) -> bool:
    """Whether the schedule asks for a sweep. One that was interrupted is due again at once."""
    last = _last_sweep(connection, account)
    return last is None or last.details["interrupted"] or now >= last.at + purge.every_days * DAY


def sweep(
    database: Database,
    source: Source,
    account: Account,
    share: float,
    clock: Callable[[], float],
    should_stop: Callable[[], bool] = lambda: False,
) -> Swept:
    """Check the topic's posts on the source's platform, and erase those that are gone.

    The source must have look-ups. In each period, sweeps spend at most `share` of each limit.
    """
    price = source.capabilities.read_price
    with database.read() as connection:
        last = _last_sweep(connection, account)
    place = last.details["after"] if last else 0
    gone: list[str] = []
    checked, complete, interrupted = 0, False, True
    try:
        for batch in _batches(database, source, account.topic, place):
            while batch and not should_stop():
                now = clock()
                with database.write() as connection:
                    count = int(
                        min(len(batch), _affordable(connection, account, share, price, now))
                    )
                    if count < 1:
                        break
                    reserved = Cost(count, count * price)
                    account.reserve(connection, now, PURPOSE, reserved)
                asked, batch = batch[:count], batch[count:]
                gone += _look_up(database, source, account, asked, now, reserved)
                checked, place = checked + count, asked[-1].number
            if batch:
                break
        else:
            complete = True
        interrupted = not complete and should_stop()
    finally:  # what was paid for is acted on, even if the source then failed
        with database.write() as connection:
            swept = Swept(checked, erase(connection, source.platform, gone, clock()), complete)
            entry = Entry(EVENT, str(swept), details={"after": place, "interrupted": interrupted})
            journal.record(connection, account.topic, account.source, clock(), [entry])
    return swept


def _last_sweep(connection: Connection, account: Account) -> Row[Any, Any] | None:
    log = schema.journal
    mine = (log.c.topic == account.topic) & (log.c.source == account.source)
    sweeps = select(log.c.at, log.c.details).where(mine, log.c.event == EVENT)
    return connection.execute(sweeps.order_by(log.c.number.desc()).limit(1)).first()


def _batches(
    database: Database, source: Source, topic: str, place: int
) -> Iterator[Sequence[Row[Any, Any]]]:
    """Each post once, from after `place` round to it, as many at a time as a look-up takes."""
    with database.read() as connection:
        holders = (topic, *archives_of(connection, topic))
    held = (
        select(posts.c.number, posts.c.id)
        .group_by(verdicts.c.post, posts.c.number)
        .join_from(verdicts, posts, posts.c.number == verdicts.c.post)
        .where(verdicts.c.topic.in_(holders), posts.c.platform == source.platform)
        .where(posts.c.deleted_at.is_(None))
        .order_by(verdicts.c.post)
        .limit(source.capabilities.lookup_size)
    )
    for after, part in ((place, held), (0, held.where(verdicts.c.post <= place))):
        while True:
            with database.read() as connection:
                batch = connection.execute(part.where(verdicts.c.post > after)).all()
            if not batch:
                break
            yield batch
            after = batch[-1].number


def _affordable(
    connection: Connection, account: Account, share: float, price: float, now: float
) -> float:
    """How many more posts may be looked up."""
    most = math.inf
    for limit, left in account.left(connection, now):
        allowed = min(
            left, share * limit.amount - account.spent_on(connection, PURPOSE, limit, now)
        )
        if each := price if limit.unit == "dollars" else 1:
            most = min(most, (allowed + ROUNDING / 2) / each)
    return most


def _look_up(
    database: Database,
    source: Source,
    account: Account,
    asked: Sequence[Row[Any, Any]],
    reserved_at: float,
    reserved: Cost,
) -> tuple[str, ...]:
    billed = reserved
    try:
        found = source.lookup([row.id for row in asked])
        billed = Cost(len(found.posts), found.dollars)
    except SourceError as fault:
        billed = reserved if fault.maybe_billed else Cost()
        raise
    finally:
        with database.write() as connection:
            account.settle(connection, reserved_at, PURPOSE, reserved, billed)
    return found.gone
