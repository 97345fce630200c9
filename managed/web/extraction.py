"""What an HTML page says: its title, main text, links, and the dates that it gives itself."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from knowledge.dates import parse_moment
from knowledge.errors import InputError
from knowledge.urls import resolved
from managed.formats import decoded
from managed.web.errors import PageError

MOST_LINKS = 1_000  # the first ones, those of the main text before the others
MOST_NESTING = 3_000
LONGEST_LABEL = 300  # characters of a title or an anchor

_UNSEEN = "script, style, noscript, template, svg, iframe, select, button, [hidden]"
_FURNITURE = (
    "nav, aside, footer, dialog, body > header, "
    "[role=navigation], [role=banner], [role=contentinfo], [role=complementary]"
)
_BLOCKS = (
    "p, div, br, hr, li, dt, dd, tr, td, th, h1, h2, h3, h4, h5, h6, pre, blockquote, section, "
    "article, header, figcaption, caption, address, summary"
)
_BREAK = "\u2029"
# A comment, a self-closed tag such as SVG has, or a tag that counts.
_TAG = re.compile(rb"<!--(?:[^-]++|-(?!->))*+|<(?!div)[a-z]++[^<>]*+(?<=/)>|<(/?)([a-z][a-z0-9-]*)")
# Elements that are empty, or that the next of their kind closes.
_FLAT = frozenset(
    b"a area base br col dd dt embed hr img input li link meta option p param source td th tr "
    b"track wbr".split()
)
# As Open Graph, schema.org and Dublin Core name them, most trusted first.
_CREATED = (
    "article:published_time datepublished datecreated dcterms.created dcterms.issued "
    "dc.date.created dc.date.issued pubdate dc.date date"
)
_EDITED = (
    "article:modified_time datemodified og:updated_time dcterms.modified dc.date.modified "
    "last-modified"
)


class Link(NamedTuple):
    url: str
    anchor: str


@dataclass(frozen=True, slots=True)
class Document:
    url: str
    title: str
    text: str  # a line for each paragraph
    links: tuple[Link, ...] = ()  # absolute, each once
    created_at: float | None = None
    edited_at: float | None = None


def extract(content: str | bytes, url: str, *, plain: bool = False) -> Document:
    """Bytes are decoded as the page declares. Raises `PageError`."""
    if plain:
        text = content if isinstance(content, str) else content.decode(errors="replace")
        return Document(url, "", text.strip())
    _check_markup(content.encode(errors="replace") if isinstance(content, str) else content, url)
    page = LexborHTMLParser(content, encoding=True)
    stated = _statements(page)
    _remove(page, _UNSEEN)
    heading = page.css_first("title") or page.css_first("h1")
    title = _label(heading.text() if heading else "") or _label(stated.get("og:title", ""))

    named_base = page.css_first("base[href]")
    base = (named_base and resolved(named_base.attributes["href"] or "", url)) or url
    anchors = _anchors(page.root)
    _remove(page, _FURNITURE)
    main = _main_part(page)
    is_closed = forbids_following(stated.get("robots", ""))
    links = () if is_closed else _links(_anchors(main) + anchors, base, url)
    return Document(
        url, title, _text(main), links, _moment(stated, _CREATED), _moment(stated, _EDITED)
    )


def forbids_following(directives: str) -> bool:
    """In a robots meta tag or an `X-Robots-Tag` header, where `none` includes `nofollow`."""
    return bool(re.search(r"nofollow|(?:^|,)\s*none", directives, re.IGNORECASE))


def _check_markup(markup: bytes, url: str) -> None:
    if b"\0\0\0" in markup[:1024] or markup.startswith(b"%PDF"):
        raise PageError(url, "it is not a web page")
    # Parsing takes time with the square of the depth, so this is estimated beforehand.
    unclosed: Counter[bytes] = Counter()
    depth = 0
    for closing, name in _TAG.findall(markup.lower()):
        if name and name not in _FLAT and (unclosed[name] or not closing):
            step = -1 if closing else 1
            unclosed[name] += step
            depth += step
            if depth > MOST_NESTING:
                raise PageError(url, f"its elements nest over {MOST_NESTING:,} deep")


def _remove(page: LexborHTMLParser, selector: str) -> None:
    for node in reversed(page.css(selector)):  # children before their parents
        if node.tag not in ("html", "body"):
            node.decompose()


def _main_part(page: LexborHTMLParser) -> LexborNode | None:
    articles = page.css("article")
    for node in (page.css_first("main, [role=main]"), articles[0] if len(articles) == 1 else None):
        if node and node.text(strip=True):
            return node
    return page.body


def _text(part: LexborNode | None) -> str:
    if part is None:
        return ""
    for block in part.css(_BLOCKS):
        block.insert_before(_BREAK)
        block.insert_after(_BREAK)
    for link in part.css("a + a"):
        if link.prev and link.prev.tag == "a":
            link.insert_before(" ")
    lines = (" ".join(line.split()) for line in part.text().split(_BREAK))
    return "\n".join(filter(None, lines))


def _anchors(part: LexborNode | None) -> list[tuple[str, str]]:
    found = part.css("a[href]")[: 5 * MOST_LINKS] if part else []
    return [(a.attributes["href"] or "", _label(_words_on(a))) for a in found]


def _words_on(anchor: LexborNode) -> str:
    # Only its first nodes: an anchor that is never closed can hold the rest of the page.
    nodes = islice(anchor.traverse(include_text=True), 40)
    if words := " ".join((node.text_content or "")[: 10 * LONGEST_LABEL] for node in nodes).strip():
        return words
    picture = anchor.css_first("img[alt]")
    return (picture.attributes["alt"] if picture else anchor.attributes.get("title")) or ""


def _links(anchors: list[tuple[str, str]], base: str, own: str) -> tuple[Link, ...]:
    found: dict[str, str] = {}
    for href, anchor in dict.fromkeys(anchors):
        if len(found) < MOST_LINKS and (url := resolved(href, base)) and url != own:
            found[url] = max(found.get(url, ""), anchor, key=len)
    return tuple(Link(*pair) for pair in found.items())


def _label(text: str) -> str:
    return " ".join(text.split())[:LONGEST_LABEL]


def _statements(page: LexborHTMLParser) -> dict[str, str]:
    """What the page says of itself, by lower-case name. The first statement of each counts."""
    stated: dict[str, str] = {}
    for node in page.css("meta, time, [itemprop^=date]"):
        has = node.attributes
        value = has.get("content") or has.get("datetime") or node.text(deep=False)
        names = [has.get(kind) for kind in ("property", "name", "itemprop", "http-equiv")]
        for name in filter(None, [*names, "pubdate" if "pubdate" in has else None]):
            stated.setdefault(name.lower(), value)
    for script in page.css('script[type="application/ld+json"]'):
        for name, value in _linked_data(decoded(script.text())):
            stated.setdefault(name.lower(), value)
    return stated


def _linked_data(data: object) -> Iterator[tuple[str, str]]:
    """The dates of the top-level items. Deeper ones belong to comments and related stories."""
    items = data.get("@graph", data) if isinstance(data, dict) else data
    for item in items if isinstance(items, list) else [items]:
        if isinstance(item, dict):
            yield from ((k, v) for k, v in item.items() if k[:4] == "date" and isinstance(v, str))


def _moment(stated: dict[str, str], names: str) -> float | None:
    for name in names.split():
        if name in stated:
            with suppress(InputError):
                return parse_moment(stated[name])
    return None
