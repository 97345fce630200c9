"""The summary tables and the search, against plain counts of the same posts."""

import random
from collections import Counter
from contextlib import closing

import pytest
from sqlalchemy import select

from console.desk import posts as held
from console.desk import volume
from console.exports import Selection, records
from console.review import charts
from knowledge.query import Clause
from knowledge.records import Post, Verdict
from knowledge.store import erasure, posts, schema
from knowledge.store.database import Database
from knowledge.times import DAY, HOUR

WORDS = ["flood", "#Flood", "floods", "São Paulo", "sao", "rain", "&amp;", "洪水"]


@pytest.fixture(params=range(3))
def churned(request, tmp_path):
    """Two topics that share posts, after many rounds of holding, judging and erasing."""
    dice = random.Random(request.param)
    with closing(Database(tmp_path, durable=False)) as database, database.write() as connection:
        for topic in "ab":
            row = {"topic": topic, "policy": {}, "paused": False, "created_at": 0}
            connection.execute(schema.topics.insert(), row)
        pool = [
            Post(
                "x", str(n), DAY + dice.randrange(9) * HOUR / 2, "", " ".join(dice.sample(WORDS, 3))
            )
            for n in range(300)
        ]
        for now in range(25):
            topic, batch = dice.choice("ab"), dice.sample(pool, 25)
            numbers = posts.save(connection, batch).numbers
            catches = [
                posts.Catch(numbers[p.id], p, dice.sample(WORDS, dice.randrange(2)), now % 3 == 0)
                for p in batch
                if p.id in numbers
            ]
            posts.hold(connection, topic, dice.choice(["x", "import"]), now * DAY, catches)
            verdicts = [
                Verdict(number, 0.5, dice.random() < 0.7, dice.choice([None, None, None, "bot"]))
                for number in dice.sample(range(1, 300), 120)
            ]
            posts.judge(connection, topic, verdicts)
            erasure.erase(connection, "x", [dice.choice(pool).id], now)
            erasure.expire(connection, topic, 20, now * DAY)
        yield connection


def test_the_counts_agree_with_an_export(churned):
    for topic in "ab":
        totals, series = volume.totals(churned, topic), volume.series(churned, topic)
        for verdict in ("delivered", "rejected", "quarantined"):
            assert totals[verdict] == len(list(records(churned, Selection(topic, verdict)))) > 0
        everything = churned.execute(select(schema.verdicts).filter_by(topic=topic)).all()
        assert sum(totals[kind] for kind in volume.KINDS) == len(everything)
        delivered = held.read(churned, held.rows(topic, "delivered"))
        hours = Counter(int(post.created_at // HOUR) for post in delivered)
        assert volume.delivered_by_hour(churned, topic) == hours
        assert totals["seed"] == sum(post.by_seed for post in delivered)
        yields = Counter()
        for row in churned.execute(select(schema.yields).filter_by(topic=topic)):
            yields[row.clause] += row.posts * (row.kind in volume.DELIVERED)
        assert +yields == Counter(post.clause for post in delivered if post.clause)
        boxes = charts.bars(series, volume.KINDS).boxes
        assert all(0 <= b.x < b.x + b.width <= 100 and -0.01 <= b.y <= 100 for b in boxes)


@pytest.mark.parametrize("seconds", [0, 60])
def test_a_search_in_any_steps_finds_each_match_once(churned, monkeypatch, seconds):
    monkeypatch.setattr(held, "_STRIDE", 7)
    monkeypatch.setattr(held, "SEARCH_SECONDS", seconds)
    clause = Clause.parse('"sao paulo" -rain')
    steps = [held.search(churned, "a", clause, "delivered", 4)]
    while steps[-1].after:
        steps.append(held.search(churned, "a", clause, "delivered", 4, steps[-1].after))
    oldest_first = records(churned, Selection("a"))
    wanted = [r["id"] for r in oldest_first if "São" in r["text"] and "rain" not in r["text"]]
    assert [post.id for step in steps for post in step.posts] == wanted[::-1] != []
