"""Mastodon: statuses, alone, in a timeline or in a search reply.

A post's id is its `uri`, since each server numbers the same post differently.
"""

from typing import Any

from selectolax.lexbor import LexborHTMLParser

from knowledge.records import Post
from managed.formats import (
    Json,
    Parsed,
    dated,
    id_from,
    label,
    labels,
    moment_from,
    objects,
    part,
    payload,
    read_each,
    text_from,
    with_tags,
)

PLATFORM = "mastodon"
_MOST_HTML = 200_000  # characters; parsing deeply nested tags takes quadratic time


def recognises(record: Any) -> bool:
    return any(
        isinstance(status, dict) and {"uri", "content", "account"} <= status.keys()
        for status in statuses_in(record)
    )


def parse(record: Any) -> Parsed:
    return read_each(statuses_in(record), _read)


def statuses_in(record: Any) -> list[Any]:
    found = record.get("statuses") if isinstance(record, dict) else record
    return found if isinstance(found, list) else [record]


def _read(status: Json, parsed: Parsed) -> None:
    boosted = part(status, "reblog")
    shown = boosted or status
    account = part(status, "account")
    text, links = _from_html(text_from(shown.get("content")))
    if warning := label(shown.get("spoiler_text")):
        text = f"{warning}\n\n{text}"
    moment = dated(moment_from(status.get("created_at")))
    post = Post(
        PLATFORM,
        id_from(status.get("uri")),
        moment.seconds,
        label(account.get("url")) or label(account.get("acct")) or "",
        with_tags(text, (tag.get("name") for tag in objects(shown, "tags"))),
        label(account.get("acct")),
        label(shown.get("language")),
        label(boosted.get("uri")),
        None,  # a status names its parent only by the server's own number
        label(shown.get("url")),
        labels([*links, part(shown, "card").get("url")]),
        payload(status),
    )
    figures = map(status.get, ("replies_count", "reblogs_count", "favourites_count"))
    parsed.add(post, moment, figures)


def _from_html(content: str) -> tuple[str, list[str | None]]:
    """The text, and the links other than those of mentions and hashtags."""
    page = LexborHTMLParser(content[:_MOST_HTML])
    page.strip_tags(["script", "style"])
    for node in page.css("br, li"):
        node.insert_after("\n")
    for node in page.css("p, pre, div, ul, ol, blockquote, h1, h2, h3, h4, h5, h6"):
        node.insert_after("\n\n")
    anchors = [anchor for anchor in page.css("a") if not anchor.text().startswith(("#", "@"))]
    return page.text().strip(), [anchor.attributes.get("href") for anchor in anchors]
