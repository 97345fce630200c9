"""The portable model, and the executors' work, on the simulated stream. None of it needs Spark."""

import json
import pickle
import random
from contextlib import closing
from dataclasses import replace

import pytest

from knowledge.policies.policy import Policy
from knowledge.query import Searchable
from knowledge.records import Post, Verdict
from knowledge.store import posts, schema
from knowledge.store.database import Database
from knowledge.store.erasure import erase
from knowledge.times import DAY, iso
from managed.discovery.lemmas import Lemmatiser
from managed.portable_model import PortableModel
from managed.sources import simulated
from managed.spark import partition
from managed.spark.partition import Digest, Scorer
from tests.tracking.rig import Run, small_simulation

CUT = simulated.START + DAY
POSTS = small_simulation().posts


@pytest.fixture(scope="module")
def tracked(tmp_path_factory):
    # The pin brings posts that are off the topic, without which there is nothing to learn.
    run = Run(tmp_path_factory.mktemp("store"), POSTS, pinned=["money"])
    with closing(run.until(CUT).database):
        yield run


def model_of(database, policy):
    with database.read() as connection:
        return PortableModel.from_store(connection, policy)


@pytest.fixture(scope="module")
def model(tracked):
    return model_of(tracked.database, tracked.policy)


@pytest.fixture
def untracked(tmp_path):
    """Makes the model of a policy of which the store knows nothing."""
    with closing(Database(tmp_path, durable=False)) as database:
        yield lambda **settings: model_of(database, Policy(topic="new", **settings))


def post(text, **more):
    return replace(Post("test", "1", CUT, "7", text), **more)


def test_it_finds_the_topic_in_a_raw_stream_that_it_has_not_seen(model):
    # Of a story that begins later and looks the same, only a newer model can know.
    later = [one for one in POSTS if CUT < one.created_at < simulated.LOOK_ALIKE.onset]
    wanted = {one.id for one in later} & small_simulation().on_topic
    found = {one.id for one, _, score in model.judge(later) if score >= 0.45}
    assert len(found & wanted) / len(found) > 0.9
    assert len(found & wanted) / len(wanted) > 0.7


def test_the_classifiers_move_a_score_from_its_clauses_precision(model):
    texts = ("marlowick ellerbeck flood sandbags levee sirens", "marlowick what a good time to be")
    (_, _, near), (_, _, far) = model.judge([*map(post, texts)])
    assert model.panel and near > far
    assert model.judge([post("what a good time to be")]) == model.judge([]) == []


def test_a_clause_is_trusted_as_far_as_its_latest_posts_were(tracked):
    def precision():
        model = PortableModel.from_store(connection, tracked.policy)
        [(_, clause, _)] = model.judge([post("marlowick")])
        return model.precisions[clause]

    texts = (f"{n} cheap watches in marlowick" for n in range(100))
    late = [post(text, id=text, author_id=text, created_at=CUT + DAY) for text in texts]
    with tracked.database.read() as connection:
        before, numbers = precision(), posts.save(connection, late).numbers
        catches = [posts.Catch(numbers[one.id], one, (), True) for one in late]
        posts.hold(connection, "flood", "replay", CUT, catches)
        posts.judge(connection, "flood", [Verdict(n, 0.1, False) for n in numbers.values()])
        after = precision()
        connection.rollback()
    assert before > 0.8 and after < 0.3


def test_a_score_depends_neither_on_the_batch_nor_on_the_process(model):
    whole = model.judge(POSTS[3_000:4_000])
    travelled = pickle.loads(pickle.dumps(model))
    alone = [travelled.judge([one])[0][2] for one, _, _ in whole]
    assert alone and alone == pytest.approx([score for _, _, score in whole], abs=1e-9)


@pytest.mark.parametrize("extra", [[], ["from:8"], ["url:example.org"]])
def test_the_shortcut_misses_no_match(untracked, extra):
    pinned = ['"são paulo" -rain', "@mayor flood", "#levee", "洪水", "from:7 dam", *extra]
    model, dice = untracked(seeds=["river"], pinned=pinned), random.Random(0)
    words = "São #sao #Paulo paulo rain @mayor mayor flood levee #levee 洪水です #river dam a b c"
    words = [*words.split(), "https://example.org/a"]
    batch = [
        post(" ".join(dice.sample(words, 3)), id=str(n), author_id=dice.choice("6789"))
        for n in range(2_000)
    ]
    matching = [one for one in batch if model.query.matches(Searchable(one))]
    assert [one for one, _, _ in model.judge(batch)] == matching != []


def test_the_policys_filters_hold(untracked):
    period = {"start": iso(CUT), "end": iso(CUT + DAY)}
    model = untracked(seeds=["#a"], languages=["en"], reposts=False, **period)
    good = post("#a", language="en")
    others = [{"language": "pt"}, {"repost_of": "2"}, {"created_at": 0}, {"created_at": CUT + DAY}]
    [(found, _, score)] = model.judge([good, *(replace(good, **other) for other in others)])
    assert (found, score) == (good, pytest.approx(0.9))


def test_orders_and_erasures_count_before_the_loop_has_met_them(tracked, model):
    def is_known(model, word):
        return model.panel and word in model.panel.words.vocabulary_

    with tracked.database.read() as connection:  # a transaction that is never committed
        for kind, subject in (("ban", "marlowick"), ("pin", "causeway")):
            order = {"topic": "flood", "at": 0, "kind": kind, "subject": subject}
            connection.execute(schema.orders.insert(), order)
        erase(connection, "simulated", [one.id for one in POSTS if "sirens" in one.text], 0)
        changed = PortableModel.from_store(connection, tracked.policy)
        connection.rollback()
    assert model.judge([post("marlowick")]) and not changed.judge([post("marlowick")])
    assert changed.judge([post("causeway")]) and not model.judge([post("causeway")])
    assert is_known(model, "sirens") and not is_known(changed, "sirens")


@pytest.mark.parametrize("parts", [2, 7])
def test_however_a_batch_is_split_discovery_gets_the_same_voices(model, monkeypatch, parts):
    def voices_of(lines):
        digest = Digest()
        chunks = [lines[:500], lines[500:]]
        list(partition.work(chunks, Scorer("flood", model, 0.45), Lemmatiser.of({}), digest))
        return digest.voices

    monkeypatch.setattr(partition, "MOST_VOICES", 50)
    rows = [{"id": p.id, "created_at": iso(p.created_at), "text": p.text} for p in POSTS[:4_000]]
    lines = [json.dumps(row).encode() for row in rows]
    whole = voices_of(lines)
    random.Random(parts).shuffle(lines)
    shares = [voice for share in range(parts) for voice in voices_of(lines[share::parts])]
    assert partition.sample(shares) == whole
    assert len(whole) == 50
