"""Reading HTML and addresses."""

import random
from contextlib import suppress

import pytest

from knowledge.errors import InputError
from knowledge.times import iso
from knowledge.urls import resolved, typed_url
from managed.web.errors import PageError
from managed.web.extraction import extract
from managed.web.urls import origin_of

URL = "https://news.test/2024/flood"
ARTICLE = """<!doctype html><title> The  river &amp; the town </title><style>p {}</style>
<header><a href="/">Home</a></header><nav><a href="/sport">Sport</a></nav>
<main><h1>The river</h1><p>It ro<b>se</b>
overnight.<script>track()</script><p>See <a href="map?utm_source=x#top">the map</a>,
<a href="mailto:desk@news.test">write</a> or <a href="#top">go up</a>.
<a href="//cdn.test/photo"><img alt="The bridge"></a></main><footer>Cookies</footer>"""


def test_a_page_gives_its_title_main_text_and_links():
    page = extract(ARTICLE, URL)
    assert page.title == "The river & the town"
    assert page.text == "The river\nIt rose overnight.\nSee the map, write or go up."
    assert page.links == (
        ("https://news.test/2024/map", "the map"),
        ("https://cdn.test/photo", "The bridge"),
        ("https://news.test/", "Home"),
        ("https://news.test/sport", "Sport"),
    )
    assert (page.created_at, page.edited_at) == (None, None)


def test_base_and_nofollow_are_obeyed():
    assert extract("<base href=/x/><a href=y>y</a>", URL).links[0].url == "https://news.test/x/y"
    assert extract('<meta name=ROBOTS content="NOFOLLOW"><a href=y>y</a>', URL).links == ()
    preview = '<meta name=robots content="max-image-preview:none"><a href=y>y</a>'
    assert extract(preview, URL).links


def test_links_with_nothing_between_them_stay_separate_words():
    assert extract("<a href=a>Red kite</a><a href=b>Osprey</a>", URL).text == "Red kite Osprey"


@pytest.mark.parametrize(
    "markup",
    [
        '<meta property="article:published_time" content="2024-05-01T03:00:00+03:00">'
        '<meta property="article:modified_time" content="2024-05-02">',
        '<meta name="DCTERMS.created" content="1 May 2024">'
        '<meta name="dcterms.modified" content="2024-05-02">',
        '<time itemprop=datePublished datetime="2024-05-01">then</time>'
        "<span itemprop=dateModified>2024-05-02</span>",
        '<meta name=date content=soon><script type="application/ld+json">{"@graph": [1, '
        '{"datePublished": "2024-05-01", "dateModified": "2024-05-02"}]}</script>',
    ],
)
def test_stated_dates_are_read(markup):
    page = extract(markup, URL)
    assert (iso(page.created_at), iso(page.edited_at)) == (
        "2024-05-01T00:00:00Z",
        "2024-05-02T00:00:00Z",
    )


def test_mangled_markup_is_read_or_refused_and_gives_only_normal_links():
    dice = random.Random(0)
    pieces = ARTICLE.replace("<", "\0<").split("\0")
    pieces += ["<frameset>", "<html hidden>", "<a href>", "<base href>", "<img alt>", "<meta name>"]
    pieces += ['<a href="http://[x">', "<a href=http://xn--a.test/>", "<a href=//h:99999>", "\0"]
    pieces += ['<script type="application/ld+json">[', "<table>", "<a href=//é..test/é>", "<svg>"]
    for _ in range(1_000):
        with suppress(PageError):
            for link in extract("".join(dice.choices(pieces, k=12)).encode(), URL).links:
                assert resolved(link.url) == link.url
                assert link.url.startswith(origin_of(link.url) + "/")


@pytest.mark.parametrize(
    ("typed", "normal"),
    [
        (" Example.ORG ", "https://example.org/"),
        ("example.org:8080/a", "https://example.org:8080/a"),
        ("HTTP://example.org:80/a/../%7Eb%2f?fbclid=1&q=é#c", "http://example.org/~b%2F?q=%C3%A9"),
        ("http://пример.test/a b", "http://xn--e1afmkfd.test/a%20b"),
        ("http://a", "http://a/"),
    ],
)
def test_an_address_has_one_spelling(typed, normal):
    assert typed_url(typed) == normal


@pytest.mark.parametrize(
    "typed", ["", "ftp://a.test/", "http://", "two words", "http://me:hunter2@a.test/"]
)
def test_other_addresses_are_refused_without_their_password(typed):
    with pytest.raises(InputError, match="not a web address") as raised:
        typed_url(typed)
    assert "hunter2" not in str(raised.value)
