"""Skimming and sieving lose no post that parsing and matching every message would find."""

import json
import random
import sys
import unicodedata
from collections import Counter
from contextlib import suppress

import pytest

from knowledge.errors import InputError
from knowledge.language.text import HAS_UNSPACED, fold, tokens
from knowledge.query import Clause, Query, Searchable, domains_of, term_from
from knowledge.times import Span
from managed.formats import bluesky, decoded, mastodon, vk, x
from managed.sources.outline import END, outline
from managed.sources.stretch import MICRO
from tests.sources.stage import START, ListSource, ask, pages, real

PIECES = (
    *("flood", "FLOOD", "Flöod", "flo\u0308od", "\ufb02ood", "ｆｌｏｏｄ", "𝐅𝐥𝐨𝐨𝐝", "flo\u00adod"),
    *("river", "ab", "h", "et", "7", "_", "#", "@", "＃", "…", "™", "½", "İ", "ß", "ẞ", "ﷺ", "Ⓜ"),
    *("ΟΔΟΣ", "οδος", "Σ", "Паводок", "й", "и\u0306", "سيل", "می\u200cشود", "बाढ़", "שָׁלוֹם"),
    *(
        "東京",
        "タワー",
        "ﾀﾜｰ",
        "ｶﾞ",
        "が",
        "か\u3099",
        "洪水",
        "น้ำท่วม",
        "\u0e38",
        "홍수",
        "\u1112\u1169",
    ),
    *(
        "🌊",
        "❤\ufe0f",
        "👩\u200d🚒",
        "👍🏽",
        "🇧🇷",
        "\u0301",
        "\u0323",
        "\u0338",
        "\u200d",
        "\ud83c",
    ),
    *("&amp;", "&amp", "&#102;", "&#x46", "&eacute;", "&", "&lt;", "&et", "&#0;", "<", "="),
    *('"', "\\", "/", "\0", "\1", "\2", "\n", "\u00a0", "\u3000", ".", ":", *" " * 25),
    *("https://example.org/a?b&copy=1", "HTTP://WWW.Bücher.example", "example.org/lo..."),
)
LINKS = (
    *("https://example.org/long", "https://www.news.example:8/", "https://ne\nws.example/a"),
    *("example.org/lo flood", "http://[broken", "https://ΟΔΟΣ.example", "", "https://a.example/\0"),
)
ODD = (None, 7, -1, 10**30, 1.5, True, "", "a/b", "a\0", "delete", [], {}, ["flood"], {"uri": 1})


def written(chance, most=12):
    return "".join(chance.choices(PIECES, k=chance.randrange(most)))


def event(chance, number):
    record = {"text": written(chance), "createdAt": "2026-01-01T00:00:00Z"}
    if chance.random() < 0.3:
        before, shown = record["text"], "example.org/lo..."
        record["text"] += shown + written(chance, 4)
        start = len(before.encode(errors="replace")) + chance.choice((0, 0, 0, 1, -1))
        features = [{"uri": link} for link in chance.sample(LINKS, chance.choice((1, 1, 2)))]
        index = {"byteStart": start, "byteEnd": start + len(shown)}
        record["facets"] = [{"features": features, "index": index}] * chance.choice((1, 2))
    if chance.random() < 0.2:
        card = {"external": {"uri": chance.choice(LINKS)}}
        record["embed"] = chance.choice((card, {"media": card}, {"media": {}, **card}))
    if chance.random() < 0.1:
        record["tags"] = [written(chance, 3)]
    commit = {"operation": "create", "collection": bluesky.POSTS, "rkey": f"k{number}"}
    commit["record"] = record
    whole = {"did": f"did:plc:A{number % 9}", "time_us": START * MICRO, "commit": commit}
    if chance.random() < 0.25:
        holder = chance.choice((whole, commit, record, *record.get("facets", ())))
        holder[chance.choice([*holder, "payload", "tags", "embed"])] = chance.choice(ODD)
    return whole


def encoded(chance, value):
    text = json.dumps(value, ensure_ascii=chance.random() < 0.5, indent=chance.choice((None, 1)))
    if chance.random() < 0.2:
        text = text.replace("flood", "fl\\u006Fod").replace('"text"', '"t\\u0065xt"')
        text = text.replace("/", "\\/")
    return text.encode(errors="replace")[: -1 if chance.random() < 0.01 else None]


def queries(chance, posts, count):
    """Made of what the posts hold, so that most find something."""
    for post in chance.choices(posts, k=count):
        found = tokens(post.text) or ["flood"]
        at = chance.randrange(len(found))
        typed = [found[at], found[at].lstrip("#"), " ".join(found[at : at + 2]), written(chance, 3)]
        typed += [f"from:{post.author_id}", f"from:{post.author_name}"]
        typed += [f"url:{domain}" for domain in sorted(domains_of(post))]
        with suppress(InputError):
            terms = [term_from(chance.choice(typed)) for _ in range(3)]
            clauses = Clause(tuple(terms[: chance.choice((1, 1, 2))])), Clause((terms[2],))
            yield Query(clauses[: chance.choice((1, 1, 2))])


def compare(chance, parse, messages, count):
    parsed = [parse(decoded(message)) for message in messages]
    deleted = {id_ for one in parsed for id_ in one.deleted}
    posts = [Searchable(post) for one in parsed for post in one.posts if post.id not in deleted]
    faults = Counter(reason for one in parsed for reason in one.unreadable)
    source = ListSource(parse, [(START * MICRO, message) for message in messages])
    matches = 0
    for query in queries(chance, [one.post for one in posts], count):
        run = list(pages(source, query, Span(START, START + 1), size=10_000))
        wanted = {one.post.id for one in posts if query.matches(one)}
        assert {post.id for page in run for post in page.posts} == wanted, query
        assert {id_ for page in run for id_ in page.deleted} == deleted
        assert Counter(reason for page in run for reason in page.unreadable) == faults
        matches += len(wanted)
    assert matches > count / 2


@pytest.mark.parametrize("seed", range(4))
def test_events_match_as_if_all_were_parsed(seed):
    chance = random.Random(seed)
    messages = [encoded(chance, event(chance, number)) for number in range(600)]
    compare(chance, bluesky.parse, messages, 400)


@pytest.mark.parametrize(
    ("name", "format_"),
    [
        ("jetstream/events.jsonl", bluesky),
        ("twarc/brexit.jsonl", x),
        ("mastodon/tag-timeline.json", mastodon),
        ("vk/Search_NextFrom_NotNull.json", vk),
    ],
)
def test_real_messages_match_as_if_all_were_parsed(name, format_):
    messages = [json.dumps(record).encode() for record in real(name)]
    compare(random.Random(0), format_.parse, messages, 100)


def test_no_character_changes_its_outline_by_folding_or_lowering():
    known = [c for c in map(chr, range(1, sys.maxunicode)) if unicodedata.category(c)[0] != "C"]
    lines = [f"a{character}\u0323 " for character in known]
    plain = outline(lines).split(END)
    assert outline(map(fold, lines)).split(END) == plain
    assert outline(map(str.lower, lines)).split(END) == plain


def test_no_dropped_mark_ends_a_word_in_an_unspaced_text():
    marks = [c for c in map(chr, range(sys.maxunicode)) if unicodedata.combining(c)]
    for mark in (mark for mark in marks if not HAS_UNSPACED.match(mark)):
        assert outline(tokens(f"東a{mark}b")[1:]) == b"ab" + END


@pytest.mark.parametrize(
    ("text", "term"),
    [
        ("floodhttps://example.org", "flood"),
        ("&ethttp://example.org", "et"),
        ("東京flood東京", "flood"),
        ("&#102;lood", "flood"),
        ("flo\0od", "flood"),
    ],
)
def test_words_with_odd_edges(text, term):
    one = event(random.Random(0), 0)
    one["commit"]["record"] = {"text": text}
    source = ListSource(bluesky.parse, [(START * MICRO, json.dumps(one).encode())])
    assert len(source.search(ask(term), Span(START, START + 1), 10).posts) == 1
