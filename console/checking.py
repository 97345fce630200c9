"""`topictrack check`: whether each source will answer, and what each topic is likely to cost."""

import math
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace

from sqlalchemy import false, select

from autonomic.track import account_of
from knowledge.budget import Limit
from knowledge.database import Database
from knowledge.errors import InputError, TopictrackError
from knowledge.kafka_settings import KafkaSink
from knowledge.location import Location
from knowledge.opening import open_for
from knowledge.policy import Policy
from knowledge.query import Clause, Query
from knowledge.records import Cost
from knowledge.schema import metadata, tracks
from knowledge.times import DAY, HOUR, MINUTE, Span, iso
from managed.alerts import addresses_in
from managed.sources.base import Source
from managed.sources.sharing import Key, agreed_settings, key_of, open_on

PURPOSE = "check"
SAMPLE = 40  # posts; where there are no counts, the time that they span gives the rate


def check_all(policies: Sequence[Policy], store: Location, *, preview: bool) -> bool:
    """Print the findings. Returns whether all is well."""
    wanted = agreed_settings(policies)
    for policy in policies:
        count = len(addresses_in(policy.alerts))
        alerts = f"addresses for alerts: {count}" if count else "alerts go only to the log"
        print(f"{policy.topic}: the policy is valid; {alerts}.")
    with ExitStack() as stack:
        database = stack.enter_context(closing(open_for(policies, store)))
        _check_store(database)
        sources: dict[Key, Source] = {}
        for key, settings in wanted.items():
            try:
                source = open_on(database, key[0], settings, time.time)
                stack.callback(source.close)
                source.verify()
                sources[key] = source
                print(f"{source.credential}: the source answers, and accepts the credentials.")
            except TopictrackError as fault:
                _complain(str(fault))
        sinks = [_check_sink(sink) for sink in dict.fromkeys(p.kafka for p in policies) if sink]
        is_well = _check_topics(policies, sources, database, preview)
        return is_well and len(sources) == len(wanted) and all(sinks)


def _check_sink(settings: KafkaSink) -> bool:
    try:
        from managed.kafka.sink import Sink

        Sink(settings).verify()
    except TopictrackError as fault:
        _complain(str(fault))
        return False
    print(f"kafka: the brokers answer, and have {settings.posts_topic}.")
    return True


def _check_store(database: Database) -> None:
    """A role may connect and still lack its rights, and a standby takes no write."""
    with database.write() as connection:
        for table in metadata.sorted_tables:
            connection.execute(table.delete().where(false()))
        version = ".".join(map(str, connection.dialect.server_version_info or ()))
    engine = "PostgreSQL" if database.is_shared else "SQLite"
    print(f"{database.location}: the store can be written, on {engine} {version}.")


def _check_topics(
    policies: Sequence[Policy], sources: Mapping[Key, Source], database: Database, preview: bool
) -> bool:
    pairs = [
        (policy, sources[key])
        for policy in policies
        for chosen in policy.sources.chosen.items()
        if (key := key_of(*chosen)) in sources
    ]
    asks = [(policy, source, _queries(policy, source)) for policy, source in pairs]
    is_well = all(queries for _, _, queries in asks)
    if not preview or not asks:
        return is_well
    costs = [_most(source) for _, source, queries in asks for _ in queries]
    reads, dollars = sum(cost.reads for cost in costs), sum(cost.dollars for cost in costs)
    price = f"${dollars:.3f}" if dollars else "no money"
    print(f"The preview will cost {price}, and at most {reads:,} reads.", flush=True)
    for policy, source, queries in asks:
        try:
            if queries:
                print(_preview(policy, source, queries, database), flush=True)
        except TopictrackError as fault:
            _complain(f"{policy.topic}: {fault}")
            is_well = False
    print(
        "These figures are for seeds and pins. Terms that are learned add to them, within limits."
    )
    return is_well


def _queries(policy: Policy, source: Source) -> list[Query]:
    """The seeds and pins that the source can search for, together if it has OR."""
    reposts = source.capabilities.read_price == 0 if policy.reposts is None else policy.reposts
    seeds = [Clause((seed,)) for seed in policy.seeds]
    usable = []
    for clause in (*seeds, *map(Clause.parse, policy.pinned)):
        if source.accepts(Query((clause,), (), policy.languages, reposts)):
            usable.append(clause)
        else:
            _complain(f"{policy.topic}: {source.name} cannot search for {clause}.")
    if set(seeds).isdisjoint(usable):
        return []
    whole = Query(tuple(usable), (), policy.languages, reposts)
    return [whole] if source.accepts(whole) else [replace(whole, clauses=(c,)) for c in usable]


def _most(source: Source) -> Cost:
    can = source.capabilities
    return Cost(1, can.count_price) if can.counts else Cost(SAMPLE, SAMPLE * can.read_price)


def _preview(policy: Policy, source: Source, queries: list[Query], database: Database) -> str:
    can, now, account = source.capabilities, time.time(), account_of(policy, source)
    end = math.floor(min(now - can.delay, policy.end.timestamp() if policy.end else now))
    window = Span(math.ceil(max(end - 7 * DAY, now - can.look_back)), end)
    if window.length <= 0:
        raise InputError(f"it ended before the oldest post that {source.name} can find.")
    daily, basis = 0.0, window.length
    for query in queries:
        most = _most(source)
        with account.reserving(database, now, PURPOSE, most):
            if can.counts:
                daily += sum(source.count(query, window).values()) * DAY / window.length
                continue
            page = source.search(query, window, SAMPLE)
        with database.write() as connection:
            billed = Cost(len(page.posts), len(page.posts) * page.post_price)
            account.settle(connection, now, PURPOSE, most, billed)
        daily += len(page.posts) * DAY / max(page.covered.length, 1)
        basis = min(basis, page.covered.length)
    cost = f"${daily * can.read_price:,.2f} a day" if can.read_price else "free"
    lines = [f"{policy.topic} on {source.name}: about {daily:,.0f} posts a day, {cost}."]
    lines.append(f"  That is the rate of the last {_duration(basis)}.")
    start = policy.start.timestamp() if policy.start else now - 7 * DAY
    with database.read() as connection:
        remains = account.left(connection, now)
        tracked = select(tracks).filter_by(topic=policy.topic, source=source.name)
        is_new = connection.execute(tracked).first() is None
    past = max(end - max(start, now - can.look_back), 0) if is_new else 0
    if past:
        lines.append(f"  The first run also reads the last {_duration(past)}.")
    for limit, left in remains:
        rate = daily * (can.read_price if limit.unit == "dollars" else 1)
        runs_out = max(now + left / rate * DAY - past, now) if rate else math.inf
        name = "The cap" if limit is account.cap else "The budget"
        lines.append(f"  {name} of {limit} {_outlook(policy, limit, now, runs_out)}.")
    return "\n".join(lines)


def _duration(seconds: float) -> str:
    if seconds < 2 * HOUR:
        return f"{seconds / MINUTE:.0f} minutes" if seconds > 90 else f"{seconds:.0f} seconds"
    return f"{seconds / HOUR:.0f} hours" if seconds < 2 * DAY else f"{seconds / DAY:.0f} days"


def _outlook(policy: Policy, limit: Limit, now: float, runs_out: float) -> str:
    end = policy.end.timestamp() if policy.end else now + 3_650 * DAY
    if runs_out >= min(limit.period(now).end, end):
        return "is enough at this rate"
    return f"would run out on {iso(runs_out)[:10]}, so the topic will be sampled to make it last"


def _complain(problem: str) -> None:
    sys.stdout.flush()
    print(problem, file=sys.stderr)
