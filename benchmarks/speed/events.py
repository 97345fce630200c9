"""A firehose of real texts in Jetstream's envelope, and a server that replays it on loopback."""

import base64
import multiprocessing
import random
import re
import socket
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlsplit

import orjson
from websockets.exceptions import ConnectionClosed
from websockets.frames import Frame, Opcode
from websockets.sync.server import ServerConnection, serve

from benchmarks.scenarios import YARDSTICK, yardstick
from knowledge.language.text import tokens
from knowledge.times import MINUTE, iso
from managed.formats.bluesky import POSTS
from managed.sources.stretch import MICRO

START = 1_780_000_000
# Shares of the posts, near those of the real events in the shared data.
REPLIES, PICTURES, DELETIONS = 0.45, 0.15, 0.05
SITES = 10_000
_FACET = re.compile(rb"https?://\S+|#\w+")
_SENT_AT_ONCE = 100


class Topic(NamedTuple):
    seed: str
    texts: list[str]


class Stream(NamedTuple):
    times: list[int]
    messages: list[bytes]
    posts: int  # the other messages are deletions

    @property
    def end(self) -> int:
        return self.times[-1] // MICRO + 1


@cache
def corpus(name: str) -> list[dict[str, Any]]:
    """Its links all lead to one stand-in for a shortener. On Bluesky they lead to many sites."""
    dice = random.Random(name)
    return [
        row | {"text": row["text"].replace("//t.", f"//site{int(SITES ** dice.random())}.")}
        for row in yardstick("streams").rows(YARDSTICK / "corpora" / f"{name}.jsonl.gz")
    ]


@cache
def topics() -> list[Topic]:
    """The labelled topics, largest first, each with the commonest hashtag that is its own."""
    texts = defaultdict(list)
    for row in corpus("topics"):
        if row["on_topic"]:
            texts[row["topic"]].append(row["text"])
    everywhere = _tags([row["text"] for name in ("topics", "background") for row in corpus(name)])
    found = []
    for own in sorted(texts.values(), key=len, reverse=True):
        tags = (tag for tag, uses in _tags(own).most_common() if uses > everywhere[tag] / 2)
        if seed := next(tags, None):
            found.append(Topic(seed, own))
    return found


def _tags(texts: list[str]) -> Counter[str]:
    return Counter(tag for text in texts for tag in dict.fromkeys(tokens(text)) if tag[0] == "#")


def compose(count: int, pace: float, followed: list[Topic], share: float) -> Stream:
    """`pace` events a second. The topics have equal parts of `share` of the posts."""
    dice, background = random.Random(0), [row["text"] for row in corpus("background")]
    times = [int((START + number / pace) * MICRO) for number in range(count)]
    messages = []
    keys: list[tuple[bytes, bytes]] = []
    for number, at in enumerate(times):
        if keys and dice.random() < DELETIONS:
            (author, key), operation, content = dice.choice(keys), b"delete", b""
        else:
            texts = dice.choice(followed).texts if dice.random() < share else background
            author, key, operation = (
                _name(dice.randrange(200_000))[:24],
                b"3m%011x" % number,
                b"create",
            )
            keys.append((author, key))
            content = b',"record":{"$type":"%s","createdAt":"%s",%s' % (
                POSTS.encode(),
                _date(at // MICRO),
                _content(dice.choice(texts)),
            )
        messages.append(
            b'{"did":"did:plc:%s","time_us":%d,"kind":"commit","commit":{"rev":"%s",'
            b'"operation":"%s","collection":"%s","rkey":"%s"%s}}'
            % (author, at, key, operation, POSTS.encode(), key, content)
        )
    return Stream(times, messages, len(keys))


@cache
def _date(second: int) -> bytes:
    return iso(second).encode()


@cache
def _name(seed: int | str) -> bytes:
    return base64.b32encode(random.Random(seed).randbytes(35)).lower()


@cache
def _content(text: str) -> bytes:
    """The rest of a record, and the hash that follows it."""
    dice, name = random.Random(text), _name(text).decode()
    cid = f"bafyrei{name[:52]}"
    blob = {"$type": "blob", "ref": {"$link": cid}, "mimeType": "image/jpeg", "size": 119_635}
    record: dict[str, Any] = {}
    if links := re.findall(r"https?://\S+", text):
        card = {"description": text[:80], "thumb": blob, "title": text[:40], "uri": links[0]}
        record["embed"] = {"$type": "app.bsky.embed.external", "external": card}
    elif dice.random() < PICTURES:
        picture = {"alt": "", "aspectRatio": {"height": 900, "width": 1_200}, "image": blob}
        record["embed"] = {"$type": "app.bsky.embed.images", "images": [picture]}
    if facets := [_facet(found) for found in _FACET.finditer(text.encode())]:
        record["facets"] = facets
    record["langs"] = ["en"]
    if dice.random() < REPLIES:
        parent = {"cid": cid, "uri": f"at://did:plc:{name[:24]}/{POSTS}/{name[24:37]}"}
        record["reply"] = {"parent": parent, "root": parent}
    return b'%s,"cid":"%s"' % (orjson.dumps(record | {"text": text})[1:], cid.encode())


def _facet(found: re.Match[bytes]) -> dict[str, Any]:
    shown = found[0].decode()
    kind, value = ("tag", {"tag": shown[1:]}) if shown[0] == "#" else ("link", {"uri": shown})
    return {
        "features": [{"$type": f"app.bsky.richtext.facet#{kind}", **value}],
        "index": {"byteEnd": found.end(), "byteStart": found.start()},
    }


@contextmanager
def served(stream: Stream) -> Iterator[str]:
    """The address of a Jetstream in a process of its own, whose CPU time is thus not counted."""
    with socket.create_server(("127.0.0.1", 0)) as listening:
        server = multiprocessing.get_context("fork").Process(
            target=lambda: serve(partial(_replay, stream), sock=listening).serve_forever()
        )
        server.start()
        try:
            yield f"ws://127.0.0.1:{listening.getsockname()[1]}"
        finally:
            server.kill()
            server.join()


def _replay(stream: Stream, connection: ServerConnection) -> None:
    assert connection.request
    [cursor] = parse_qs(urlsplit(connection.request.path).query)["cursor"]
    with suppress(OSError, ConnectionClosed):
        for first in range(
            bisect_left(stream.times, int(cursor)), len(stream.times), _SENT_AT_ONCE
        ):
            frames = (
                Frame(Opcode.TEXT, one) for one in stream.messages[first : first + _SENT_AT_ONCE]
            )
            connection.socket.sendall(b"".join(frame.serialize(mask=False) for frame in frames))
        last = {
            "did": "did:plc:other",
            "time_us": (stream.end + MINUTE) * MICRO,
            "kind": "identity",
        }
        connection.send(orjson.dumps(last), text=True)  # tells the reader that it has had all
        connection.recv()
