"""The parsers, on real replies and on damaged ones."""

import copy
import random

import pytest

from managed.formats import bluesky, known, mastodon, vk, x
from tests.sources.stage import real

FORMATS = tuple(known.FORMATS.values())
FILES = [
    ("bluesky/search-posts.json", bluesky, 25, 0),
    ("jetstream/events.jsonl", bluesky, 17, 1),
    ("mastodon/public-timeline.json", mastodon, 20, 0),
    ("mastodon/tag-timeline.json", mastodon, 5, 0),
    ("twarc/brexit.jsonl", x, 100, 0),
    ("twarc/counts.jsonl", x, 0, 0),
    ("twarc/edited_after.jsonl", x, 1, 1),
    ("twarc/edited_before.jsonl", x, 1, 0),
    ("twarc/flat.jsonl", x, 100, 0),
    ("twarc/quoted_edit.jsonl", x, 1, 0),
    ("twarc/streaming_output_with_error.jsonl", x, 7, 0),
    ("twarc/tweets_compliance.jsonl", x, 0, 2),
    ("tweepy/search-recent.json", x, 10, 0),
    ("twitter-v1/sample-stream.jsonl", x, 53, 97),
    ("vk/Search_Coordinates_Exception.json", vk, 1, 0),
    ("vk/Search_NextFrom_NotNull.json", vk, 3, 0),
    ("vk/Search_PostSourceData_Parsing.json", vk, 2, 0),
]


@pytest.mark.parametrize(("name", "format_", "posts", "deleted"), FILES)
def test_real_replies_are_recognised_and_read_in_full(name, format_, posts, deleted):
    records = real(name)
    for record in records:
        assert [one for one in FORMATS if one.recognises(record)] == [format_]
    parsed = list(map(format_.parse, records))
    assert sum(len(one.posts) for one in parsed) == posts
    assert sum(len(one.deleted) for one in parsed) == deleted
    assert not any(one.unreadable for one in parsed)


def damage(value, chance):
    while isinstance(value, dict | list) and value:
        key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if chance.random() < 0.35 or not isinstance(value[key], dict | list):
            value[key] = chance.choice([None, [], {}, [None], "", "\0", -1, 1e300, True, [[]]])
        value = value[key] if chance.random() < 0.9 else None


@pytest.mark.parametrize("name", [name for name, *_ in FILES if "brexit" not in name])
def test_no_damage_makes_a_parser_raise_or_pass_a_wrong_type(name):
    chance, records = random.Random(0), real(name)
    for _ in range(60):
        record = copy.deepcopy(chance.choice(records))
        for _ in range(6):
            damage(record, chance)
        for format_ in FORMATS:
            assert format_.recognises(record) in (True, False)
            for post in format_.parse(record).posts:
                assert all(isinstance(one, str) for one in (post.id, post.author_id, *post.links))
                assert "\0" not in post.text
                assert 0 <= post.created_at < 1e12


@pytest.mark.parametrize("record", [None, 3, "a", [], {"id": 1, "text": "a", "created_at": "b"}])
def test_other_json_is_not_claimed(record):
    assert not any(format_.recognises(record) for format_ in FORMATS)


@pytest.mark.parametrize("name", ["twarc/brexit.jsonl", "twarc/flat.jsonl"])
def test_reposts_have_their_whole_text_and_posts_their_authors(name):
    posts = [post for record in real(name) for post in x.parse(record).posts]
    reposts = [post for post in posts if post.repost_of]
    assert all(post.text.startswith("RT @") for post in reposts)
    assert max(len(post.text) for post in reposts) > 250
    assert all(post.author_name and "&amp;" not in post.text for post in posts)


def test_an_edit_retires_the_earlier_version():
    (before,) = x.parse(real("twarc/edited_before.jsonl")[0]).posts
    assert x.parse(real("twarc/edited_after.jsonl")[0]).deleted == [before.id]


def test_a_post_of_x_without_a_date_is_dated_by_its_id():
    parsed = x.parse({"data": {"id": "1440716895355764743", "text": "a"}})
    assert parsed.posts[0].created_at == 1_632_328_649


def test_a_zoneless_date_is_utc_but_no_position():
    parsed = x.parse({"data": {"id": "1", "text": "a", "created_at": "2021-09-22T16:37:29"}})
    assert (parsed.posts[0].created_at, parsed.positions) == (1_632_328_649, {})


def test_bluesky_restores_links_adds_tags_and_distrusts_future_dates():
    link = {"features": [{"uri": "https://a.org/long"}], "index": {"byteStart": 3, "byteEnd": 14}}
    record = {"text": "é a.org/lo... #b", "createdAt": "2999-01-01T00:00:00Z", "facets": [link]}
    event = {
        "$type": "network.bsky.jetstream.subscribeEvents#commit",
        **{"did": "did:plc:a", "collection": bluesky.POSTS, "rkey": "k", "operation": "create"},
        "time": "1970-01-01T00:01:00Z",
        "record": {**record, "tags": ["B", "c"]},
    }
    (post,) = bluesky.parse({"$type": "message", "payload": event}).posts
    assert (post.text, post.created_at) == ("é https://a.org/long #b\n#c", 60)


def test_mastodon_html_becomes_text():
    content = '<p>a &amp; <a href="https://s/tags/b">#<span>b</span></a><br>c</p><p>&lt;d&gt;</p>'
    status = {"uri": "u", "created_at": "2025-01-01T00:00:00Z", "content": content}
    (post,) = mastodon.parse({**status, "spoiler_text": "cw", "tags": [{"name": "e"}]}).posts
    assert (post.text, post.links) == ("cw\n\na & #b\nc\n\n<d>\n#e", ())


def test_vk_markup_becomes_text():
    item = {"id": 1, "owner_id": -2, "date": 5, "text": "&#10071;[id1|Аня] https://a.ru/?a&copy=1"}
    (post,) = vk.parse({**item, "copy_history": [{"id": 3, "owner_id": 4, "text": "b"}]}).posts
    assert (post.id, post.repost_of) == ("-2_1", "4_3")
    assert post.text == "❗Аня https://a.ru/?a&copy=1\n\nb"
