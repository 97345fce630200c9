"""`topictrack check`: whether each source will answer, and what each topic is likely to cost."""

import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace

from sqlalchemy import false

from console.desk import caps
from console.preview import most_for_one, preview_of
from knowledge.errors import TopictrackError
from knowledge.plurals import counted
from knowledge.policies.kafka import KafkaSink
from knowledge.policies.policy import Policy
from knowledge.query import Clause, Query
from knowledge.store.database import Database
from knowledge.store.location import Location
from knowledge.store.opening import open_for
from knowledge.store.schema import metadata
from managed.alerts import addresses_in
from managed.sources.base import Source
from managed.sources.sharing import Key, agreed_settings, key_of, open_on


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
                print(f"{source.credential}: the source answers, and lets you read.")
                _hold_to_cap(source, policies, database)
            except TopictrackError as fault:
                _complain(str(fault))
        sinks = [_check_sink(sink) for sink in dict.fromkeys(p.kafka for p in policies) if sink]
        is_well = _check_topics(policies, sources, database, preview)
        return is_well and len(sources) == len(wanted) and all(sinks)


def _hold_to_cap(source: Source, policies: Sequence[Policy], database: Database) -> None:
    with database.read() as connection:
        cap = caps.in_force(connection, policies, source, time.time())
    if cap and cap.limit != source.cap:
        source.cap = cap.limit
        print(f"{source.credential}: the cap is {cap.limit}, as the topic {cap.topic} has it.")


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
    costs = [most_for_one(source) for _, source, queries in asks for _ in queries]
    reads, dollars = sum(cost.reads for cost in costs), sum(cost.dollars for cost in costs)
    price = f"${dollars:.3f}" if dollars else "no money"
    print(f"The preview will cost {price}, and at most {counted(reads, 'read')}.", flush=True)
    for policy, source, queries in asks:
        try:
            if queries:
                print(preview_of(policy, source, queries, database), flush=True)
        except TopictrackError as fault:
            _complain(f"{policy.topic}: {fault}")
            is_well = False
    print(
        "These figures are for seeds and pins. A hashtag marks about a fifth of its topic, so "
        "expect learned terms to multiply them, within the budget and the cap."
    )
    return is_well


def _queries(policy: Policy, source: Source) -> list[Query]:
    """The seeds and pins that the source can search for, together if it has OR."""
    reposts = source.capabilities.reads_reposts(policy.reposts)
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


def _complain(problem: str) -> None:
    sys.stdout.flush()
    print(problem, file=sys.stderr)
