"""Bluesky: replies of search, look-up and feeds, single post views, and Jetstream events."""

from typing import Any

from knowledge.language.text import looks_like_repost
from knowledge.records import Post
from managed.formats import (
    Json,
    Moment,
    Parsed,
    dated,
    id_from,
    label,
    labels,
    listed,
    moment_from,
    objects,
    part,
    payload,
    read_each,
    text_from,
    with_tags,
)

PLATFORM = "bluesky"
POSTS = "app.bsky.feed.post"
_DOT = ord(".")  # `in` finds a number in bytes several times as fast as it finds bytes


def recognises(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    if _is_event(record):
        return True
    views = _views(record)
    if not views:
        return record.keys() <= {"posts", "feed", "cursor", "hitsTotal"}
    return any(isinstance(view, dict) and _is_view(view) for view in views)


def parse(record: Any) -> Parsed:
    if isinstance(record, dict) and _is_event(record):
        return read_each([record], _read_event)
    return read_each(_views(record) if isinstance(record, dict) else [record], _read_view)


def _is_view(view: Json) -> bool:
    return str(view.get("uri")).startswith("at://") and "record" in view


def _is_event(record: Json) -> bool:
    event = part(record, "payload") or record
    if "time_us" in event:
        return "did" in event
    return str(event.get("$type")).startswith("network.bsky.jetstream.")


def _views(record: Json) -> list[Any]:
    for name in ("posts", "feed"):
        if isinstance(record.get(name), list):
            return [part(item, "post") or item for item in record[name]]
    return [part(record, "post") or record]


def _read_view(view: Json, parsed: Parsed) -> None:
    indexed = moment_from(view.get("indexedAt"))
    post = _post(id_from(view.get("uri")), part(view, "record"), indexed, view, is_view=True)
    parsed.add(post, indexed, map(view.get, ("replyCount", "repostCount", "likeCount")))


def _read_event(message: Json, parsed: Parsed) -> None:
    event = part(message, "payload") or message
    commit = part(event, "commit") or event  # the newer endpoint does not nest it
    if commit.get("collection") != POSTS:
        return
    uri = f"at://{id_from(event.get('did'))}/{POSTS}/{id_from(commit.get('rkey'))}"
    if commit.get("operation") == "delete":
        parsed.deleted.append(uri)
        return
    micros = event.get("time_us")
    seen = moment_from(micros / 1e6 if isinstance(micros, int) else event.get("time"))
    parsed.add(_post(uri, part(commit, "record"), seen, message, is_view=False), seen)


def _post(uri: str, record: Json, seen: Moment | None, raw: Json, *, is_view: bool) -> Post:
    author, _, key = uri.removeprefix("at://").split("/")
    # An author's device may claim any date, but no post is newer than the server's sight of it.
    claimed = moment_from(record.get("createdAt"))
    created = dated(min(filter(None, (claimed, seen)), default=None))
    text, links = _content(record)
    embed = part(record, "embed")
    card = part(part(embed, "media") or embed, "external")
    return Post(
        PLATFORM,
        uri,
        created.seconds,
        author,
        with_tags(text, listed(record, "tags")),
        label(part(raw, "author").get("handle")) if is_view else None,
        next(iter(labels(listed(record, "langs"))), None),
        None,
        label(part(record.get("reply"), "root").get("uri")) or uri,
        f"https://bsky.app/profile/{author}/post/{key}",
        labels([*links, card.get("uri")]),
        payload(raw),
        # An event only points at what it quotes or answers. A view carries that post's content.
        stands_alone=not is_view and not looks_like_repost(text),
    )


def _content(record: Json) -> tuple[str, list[str]]:
    """The text and its links. Apps cut those to `example.org/lo...`, which would read as words."""
    text = text_from(record.get("text"))
    links, cut = [], {}
    for facet in objects(record, "facets"):
        for link in labels(feature.get("uri") for feature in objects(facet, "features")):
            links.append(link)
            start, end = map(part(facet, "index").get, ("byteStart", "byteEnd"))
            if isinstance(start, int) and isinstance(end, int):
                cut[start] = (end, link)
    return with_whole_links(text, cut) if cut else text, links


def with_whole_links(text: str, cut: dict[int, tuple[int, str]]) -> str:
    """`cut` gives, by the byte at which a link is shown, where that ends and the link itself."""
    encoded, pieces, done = text.encode(), [], 0
    for start, (end, link) in sorted(cut.items()):
        shown, whole = encoded[start:end].removesuffix(b"..."), link.encode()
        if start >= done and _DOT in shown and whole.find(shown) >= 0:
            pieces += [encoded[done:start], whole]
            done = end
    return b"".join([*pieces, encoded[done:]]).decode(errors="replace")
