"""Running the loop over a recorded stream, and writing what it found."""

import hashlib
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import orjson
from sqlalchemy import Connection, func, select

import daemon
from console.bad_lines import BadLines
from console.exports import Selection, export, replacing
from knowledge.errors import InputError
from knowledge.plurals import counted
from knowledge.policies.policy import Policy
from knowledge.records import Post
from knowledge.store import ledger, schema
from knowledge.store.database import Database
from knowledge.times import iso
from managed.archives import read_posts
from managed.clock import VirtualClock
from managed.lock import only_one
from managed.sources.capabilities import LIKE
from managed.sources.replay import ReplaySource


def replay(stream: Path, policy: Policy, start: float | None, like: str | None, out: Path) -> str:
    """Track the topic through the stream into `out`, or go on with that. Returns a closing line."""
    posts, skipped = _read(stream)
    clock = VirtualClock(0)
    source = ReplaySource(posts, clock, LIKE[like] if like else None)
    end = source.capabilities.end or 0
    if start is not None and start >= end + source.capabilities.look_back:
        raise InputError(f"--start is too late: the stream ends at {iso(end)}")
    with closing(Database(out, durable=False)) as database, only_one(out):
        _claim(out, stream, policy, start, like)
        with database.read() as connection:
            resumed = connection.scalar(select(func.max(schema.tracks.c.cycled_at)))
        clock.now = resumed or (source.first if start is None else start)
        loop = daemon.wire(policy, source, database, clock)
        *_, outcome = daemon.run_to_end(loop, clock)
        if outcome.health == "parked":
            raise InputError(outcome.summary)
        export(database, Selection(policy.topic, "all"), "jsonl", out / "posts.jsonl")
        with database.read() as connection:
            summary = summarise(connection, policy) | {"malformed_lines": skipped}
    with replacing(out / "summary.json") as file:
        file.write(orjson.dumps(summary, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))
    return _closing_line(summary, policy, out)


def summarise(connection: Connection, policy: Policy) -> dict[str, Any]:
    verdicts, clauses, quality = schema.verdicts.c, schema.clauses.c, schema.quality.c
    held = select(func.count()).where(verdicts.topic == policy.topic)
    active = select(clauses.clause).where(clauses.topic == policy.topic, clauses.state == "active")
    summary = {
        "seeds": policy.seeds,
        "reads": ledger.spent_by_topic(connection, policy.topic).reads,
        "posts": connection.scalar(held),
        "relevant": connection.scalar(held.where(verdicts.relevant)),
        "quarantined": connection.scalar(held.where(verdicts.quarantine.is_not(None))),
        "query": list(connection.scalars(active.order_by(clauses.adopted_at, clauses.key))),
    }
    latest = select(schema.quality).where(quality.topic == policy.topic).order_by(quality.at.desc())
    if row := connection.execute(latest.limit(1)).first():
        for measure in ("precision", "recall"):
            figures = zip(("estimate", "low", "high"), getattr(row, measure), strict=True)
            summary[measure] = dict(figures)
        summary["note"] = row.note
    return summary


def _read(stream: Path) -> tuple[Sequence[Post], int]:
    bad_lines, deleted = BadLines(stream), set()
    posts = list(read_posts(stream, bad_lines, on_deleted=lambda _, id_: deleted.add(id_)))
    return [post for post in posts if post.id not in deleted], bad_lines.count


def _claim(out: Path, stream: Path, policy: Policy, start: float | None, like: str | None) -> None:
    """A folder holds one replay: to go on with another in it would mix the two."""
    with stream.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    wanted = {"stream": digest, "seeds": sorted(policy.seeds), "topic": policy.topic}
    wanted |= {"strategy": policy.strategy, "like": like or ""}
    if start is not None:
        wanted["start"] = iso(start)
    mark = out / "replay.json"
    if mark.exists():
        found = orjson.loads(mark.read_bytes())
        if differs := [name for name in wanted if found.get(name) != wanted[name]]:
            raise InputError(
                f"{out} holds a replay that differs in its {differs[0]}: choose another --out"
            )
    else:
        with closing(Database(out)) as database, database.read() as connection:
            if connection.scalar(select(func.count()).select_from(schema.topics)):
                raise InputError(f"{out} holds a store that is not a replay: choose another --out")
        with replacing(mark) as file:
            file.write(orjson.dumps(wanted))


def _closing_line(summary: dict[str, Any], policy: Policy, out: Path) -> str:
    skipped = summary["malformed_lines"]
    besides = f" Malformed lines skipped: {skipped:,}." if skipped else ""
    if not summary["posts"]:
        seeds = " or ".join(policy.seeds)
        return f"No post within reach matches {seeds}: check its spelling, and --start.{besides}"
    found = f"{counted(summary['relevant'], 'post')} on the topic, of {summary['posts']:,} read"
    spent = counted(summary["reads"], "read")
    return f"{found}, for {spent}. They are in {out / 'posts.jsonl'}.{besides}"
