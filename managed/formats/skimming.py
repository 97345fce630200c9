"""A post as one line that holds all that a query can find it by, at a fraction of a parse's cost.

A Jetstream event of the usual shape is skimmed: only the fields of its line are decoded. Whatever
else comes is left to `parse`, which alone decides what is a post, a deletion or unreadable.
"""

import html
import re
from collections.abc import Iterable, Sequence
from typing import Annotated, NamedTuple

from msgspec import DecodeError, Meta, Struct
from msgspec.json import Decoder

from knowledge.language.text import LINK
from managed.formats import LAST_MOMENT
from managed.formats.bluesky import POSTS, with_whole_links

_IGNORED_IN_LINKS = re.compile(r"[\t\r\n]")  # by `urlsplit`, as by browsers
# Enough to tell authors apart. With the rest, every post on Bluesky would hold the word `did`.
AUTHOR_PART = slice(-8, None)
_Name = Annotated[str, Meta(min_length=1)]


class Skimmed(NamedTuple):
    times: list[int | None]  # in microseconds; None where the message has to be parsed to tell
    lines: list[str | None]  # empty where it is of no interest; None where it has to be parsed


def line_of(text: str, author: str, links: Sequence[str]) -> str:
    if "&" in text and (plain := html.unescape(bare := LINK.sub(" ", text))) != bare:
        text = f"{text} {plain}"  # as `tokens` reads it
    if links:
        linked = " ".join(links)
        text = f"{text} {linked if linked.isprintable() else _IGNORED_IN_LINKS.sub('', linked)}"
    return f"{text} {author.lower()[AUTHOR_PART]}"


class _Link(Struct, gc=False):
    uri: str = ""


class _Place(Struct, gc=False, rename={"start": "byteStart", "end": "byteEnd"}):
    start: int
    end: int


class _Facet(Struct, gc=False):
    features: tuple[_Link, ...]
    index: _Place


class _Embed(Struct, gc=False):
    external: _Link | None = None
    media: "_Embed | None" = None


class _Record(Struct, gc=False):
    text: str | None = None
    tags: tuple[str, ...] = ()
    facets: tuple[_Facet, ...] = ()
    embed: _Embed | None = None


class _Commit(Struct, gc=False):
    collection: str
    operation: str
    rkey: _Name
    record: _Record | None = None


class _Event(Struct, gc=False):
    did: _Name
    time_us: Annotated[int, Meta(ge=0, lt=int(LAST_MOMENT - 1) * 10**6)]
    commit: _Commit | None = None
    # A message with any of these is of another shape, and fails to decode.
    payload: None = None
    error: None = None
    errors: None = None


_decode = Decoder(_Event).decode


def skim_events(messages: Iterable[bytes]) -> Skimmed:
    times: list[int | None] = []
    lines: list[str | None] = []
    for message in messages:
        try:
            event = _decode(message)
        except (DecodeError, UnicodeError, RecursionError):
            times.append(None)
            lines.append(None)
        else:
            times.append(event.time_us)
            lines.append(_line(event.did, event.commit) if event.commit else None)
    return Skimmed(times, lines)


def _line(author: str, commit: _Commit) -> str | None:
    if commit.collection != POSTS:
        return ""
    record, key = commit.record, author + commit.rkey
    if record is None or record.tags or commit.operation == "delete" or "/" in key or "\0" in key:
        return None
    if (text := record.text) is None:
        return None
    links = []
    if record.facets:
        cut = {}
        for facet in record.facets:
            for feature in facet.features:
                if feature.uri:
                    links.append(feature.uri)
                    cut[facet.index.start] = (facet.index.end, feature.uri)
        if cut:
            text = with_whole_links(text, cut)
    if embed := record.embed:
        if embed.external and embed.external.uri not in links:
            links.append(embed.external.uri)
        if embed.media and embed.media.external:
            links.append(embed.media.external.uri)
    line = line_of(text, author, links)
    return None if "\0" in line else line
