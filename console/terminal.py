"""The desk in a terminal. Everything is printed as plain text, whatever a post or a term holds."""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import orjson

from console.desk.decisions import Decision
from console.desk.posts import HeldPost
from console.desk.status import Status
from console.desk.wording import Moment, amount, harmless, interval
from knowledge.plurals import counted
from knowledge.times import HOUR, iso

if TYPE_CHECKING:
    from console.desk.explain import PostExplanation, TermExplanation

_CONTROLS_THAT_JSON_ALLOWS = re.compile("[\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_BREAKS = re.compile(r"[\t\n\r\u2028\u2029]+")


def say(*lines: str) -> None:
    """Each stays one line, so that no text can pass for a line of the program's."""
    print("\n".join(harmless(_BREAKS.sub(" ", line)) for line in lines), flush=True)


def say_json(value: Any, *, indented: bool = True) -> None:
    options = orjson.OPT_INDENT_2 if indented else 0
    written = orjson.dumps(value, _for_json, options).decode()
    print(_CONTROLS_THAT_JSON_ALLOWS.sub(lambda c: f"\\u{ord(c[0]):04x}", written), flush=True)


def _for_json(value: Any) -> Any:
    return iso(value) if isinstance(value, Moment) else value._asdict()


def status_lines(status: Status) -> Iterator[str]:
    pausing = ", paused" if status.paused and status.health != "paused" else ""
    yield f"{status.topic}: {status.health}{pausing}{'' if status.healthy else ' (UNHEALTHY)'}"
    posts, spend = status.posts, status.spend
    parts = {"by the seed": "seed", "by expansion": "expansion", "imported": "imported"}
    shares = ", ".join(f"{posts[kind]:,} {how}" for how, kind in parts.items() if posts[kind])
    lately = f"; {status.delivered_last_day:,} in the last day" if status.tracks else ""
    yield _field("delivered", f"{posts['delivered']:,}{f' ({shares})' if shares else ''}{lately}")
    others = [f"{posts[k]:,} {k}" for k in ("rejected", "quarantined", "erased") if posts[k]]
    if others:
        yield _field("besides", ", ".join(others))
    if status.measured:
        yield _field("precision", str(status.measured))
    if not status.tracks:
        return
    dollars = f", {amount(spend.dollars, 'dollars')}" if spend.dollars else ""
    yield _field("spent", amount(spend.reads, "reads") + dollars)
    yield from (_field(allowance.name, str(allowance)) for allowance in spend.allowances)
    yield _field("gaps", _gaps(status))
    if status.suggestions:
        yield _field(
            "suggested", f"{counted(status.suggestions, 'clause')}: see `topictrack suggest`"
        )
    for track in status.tracks:
        yield f"  on {track.source}: {track.health}, {track.summary}"
        yield _field("  last cycle", f"{track.cycled_at} UTC" if track.cycled_at else "none yet")
        yield _field("  query", " OR ".join(track.query) or "none yet")
        if not track.quality:
            yield _field("  quality", "not estimated yet")
            continue
        yield _field("  precision", interval(track.quality.precision))
        aside = f", not counting {track.left_out}" if track.left_out else ""
        yield _field("  recall", interval(track.quality.recall) + aside)
        if track.quality.note:
            yield _field("  note", track.quality.note)


def _field(name: str, value: str) -> str:
    return f"  {name:<13} {value}"


def _gaps(status: Status) -> str:
    if not status.gaps:
        return "none"
    hours, last = sum(gap.end - gap.start for gap in status.gaps) / HOUR, status.gaps[-1]
    whole = f"{len(status.gaps):,}, {hours:,.1f} hours in all"
    return f"{whole}; the last from {last.start} to {last.end}: {last.cause}"


def decision_line(entry: Decision) -> str:
    where = f"{entry.topic}/{entry.source}" if entry.source else entry.topic
    what = f"{entry.event} {entry.subject}".strip()
    details = ", ".join(f"{k} {v}" for k, v in entry.details.items() if k != "by")
    return f"{entry.at}  {where}  {what}: {entry.reason}{f' [{details}]' if details else ''}"


def post_lines(posts: Iterable[HeldPost]) -> Iterator[str]:
    for post in posts:
        score = "" if post.score is None else f" {post.score:.2f}"
        yield f"  {post.verdict}{score}  {post.created_at}  {post.author}  {post.id}"
        yield f"    {post.text}"


def explanation_lines(found: "TermExplanation | PostExplanation") -> Iterator[str]:
    from console.desk.explain import PostExplanation

    if isinstance(found, PostExplanation):
        yield from (*post_lines([found.post]), "", *found.reasons)
    else:
        yield f"{found.term} is {'in' if found.in_query else 'not in'} the query."
        yield from found.reasons
        if found.examples:
            yield from ("", "Examples", *post_lines(found.examples))
    if found.decisions:
        yield from ("", "Journal", *(f"  {decision_line(d)}" for d in reversed(found.decisions)))
