"""Both engines give the same answers."""

import random
from dataclasses import replace

from sqlalchemy import Integer, cast, func, select

from console.exports import Selection, records
from knowledge.records import Post, Verdict
from knowledge.store import posts, schema
from knowledge.store.database import Database
from knowledge.store.location import Location, Server
from tests.released_store import contents
from tests.tracking.rig import Run, small_simulation


def test_a_topic_is_tracked_alike_even_with_a_giant_hashtag(url, tmp_path):
    tag = " #" + random.Random(1).randbytes(4_000).hex()
    stream = [
        replace(post, text=post.text + tag) if "#" in post.text and number % 3 == 0 else post
        for number, post in enumerate(small_simulation().posts)
    ]
    found = []
    for store in (tmp_path, Location(tmp_path, Server(url))):
        with Run(store, stream).finish().database.read() as connection:
            versions = select(schema.query_versions).order_by("version")
            held = list(records(connection, Selection("flood", "all")))
            found.append((connection.execute(versions).all(), held))
    assert len(found[0][0]) > 2
    assert found[0] == found[1]


def test_text_and_numbers_keep_their_meaning(connect, tmp_path):
    dice, stored = random.Random(1), schema.posts.c
    texts = ["".join(dice.choices("aAÉé_ %\\\0\ufdd0\ufdd1🌊", k=6)) for _ in range(200)]
    batch = [Post("x", text, dice.uniform(-9, 9), "", text, links=(text,)) for text in texts]
    plain = stored.id.in_([text for text in texts if set(text).isdisjoint("\0\ufdd0\ufdd1")])
    questions = [
        select(stored.id, stored.text, stored.links).order_by(stored.number),
        select(stored.id).where(plain).order_by(stored.text),
        select(stored.id).where(plain, stored.text.icontains("aé", autoescape=True)).order_by("id"),
        select(cast(stored.created_at, Integer)).order_by(stored.number),
        select(func.sum(stored.paid_day)).where(stored.paid_day < 2**62),
    ]
    answers = []
    for database in (Database(tmp_path), connect()):
        with database.write() as connection:
            posts.save(connection, batch, 2**40)
            answers.append([repr(connection.execute(question).all()) for question in questions])
    assert answers[0] == answers[1]


def test_large_batches_are_held_judged_and_counted_alike(connect, tmp_path):
    dice, found = random.Random(2), []
    batch = [Post("x", str(n), dice.choice((n, n * 60.5)), "", "") for n in range(1, 700)]
    catches = [
        posts.Catch(n, post, ["a\0", "b"][: n % 3], n % 2 == 0) for n, post in enumerate(batch)
    ]
    judged = [Verdict(n, n % 2, n % 3 == 0, dice.choice((None, "\\N")), 0.5) for n in range(400)]
    for database in (Database(tmp_path), connect()):
        with database.write() as connection:
            for topic, some in (("a", catches[:300] * 2), ("a", catches), ("b", catches)):
                posts.hold(connection, topic, "x", 0, some)
            posts.judge(connection, "a", judged)
            connection.execute(schema.volumes.delete().filter_by(posts=0))
            found.append(contents(connection))
    assert found[0] == found[1]


def test_an_id_too_long_for_an_index_does_not_block_its_page(connect):
    long = random.Random(1).randbytes(4_000).hex()
    page = [Post("m", long, 0, "", ""), Post("m", "a", 0, "", "", repost_of=long)]
    with connect().write() as connection:
        saved = posts.save(connection, [*page, Post("m", long[:2_000], 0, "", "")])
    assert list(saved.numbers) == [long[:2_000]]
