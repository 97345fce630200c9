"""The store's advisory locks. Each is a pair of numbers: its kind, and what it is about."""

import hashlib
from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import Connection, text

# The kinds. A daemon's session holds one ALIVE, a shared WANTS for each of its policies, and a
# HOLDS for each topic that it tracks.
WRITING, ALIVE, WANTS, HOLDS, TURN = range(0x746F7001, 0x746F7006)
SILENCE = 20  # seconds after which the server ends a daemon's session, and frees its topics
WRITER_SILENCE = 30  # and a transaction that holds WRITING
LONG = "/* long */"  # starts a statement that may rightly wait on its client for longer

ADVISORY = """pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 2
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""
_SURVEY = text(
    f"SELECT pid, classid, array_agg(objid) FROM {ADVISORY} "
    f"AND classid IN ({WANTS}, {HOLDS}) GROUP BY pid, classid"
)


class Survey(NamedTuple):
    """Daemons go by their sessions' process ids, and topics by their numbers."""

    wanters: dict[int, list[int]]
    holders: dict[int, int]


def number_of(name: str) -> int:
    """Two names with one number would be locked together, which is safe."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:4]) >> 1


def survey(connection: Connection) -> Survey:
    wanters, holders = defaultdict(list), {}
    for daemon, kind, topics in connection.execute(_SURVEY):
        for topic in topics:
            if kind == WANTS:
                wanters[topic].append(daemon)
            else:
                holders[topic] = daemon
    return Survey(dict(wanters), holders)


def spread(found: Survey) -> dict[int, int]:
    """Who should hold each topic. All daemons work out the same, and few topics move."""
    load = dict.fromkeys((one for some in found.wanters.values() for one in some), 0)
    due = {t: one for t, one in found.holders.items() if one in found.wanters.get(t, ())}
    for daemon in due.values():
        load[daemon] += 1
    # Those that nobody holds come first, and of them those that have the least choice.
    order = sorted(found.wanters, key=lambda t: (t in due, len(found.wanters[t]), t))
    for topic in order:
        idlest = min(found.wanters[topic], key=lambda daemon: (load[daemon], daemon))
        if topic in due:
            if load[due[topic]] - load[idlest] < 2:
                continue
            load[due[topic]] -= 1
        due[topic] = idlest
        load[idlest] += 1
    return due
