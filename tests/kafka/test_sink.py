"""The sink's chore, with a real store and the mock cluster."""

import random
from contextlib import suppress
from dataclasses import replace

import pytest
from confluent_kafka import KafkaError

from autonomic.chores import publishing
from autonomic.chores.base import Workplace
from autonomic.chores.publishing import Publishing
from console.desk.labelling import label
from console.exports import Selection, records
from daemon import run_to_end, wire
from knowledge.errors import InputError, PermanentError, SourceError, TemporaryError
from knowledge.pseudonyms import Pseudonyms
from knowledge.records import Verdict
from knowledge.store import clauses, erasure, posts, tracks
from knowledge.store.outbox import Outbox
from knowledge.store.posts import Catch
from knowledge.times import DAY, HOUR
from managed.clock import VirtualClock
from managed.sources.replay import ReplaySource
from tests.doubles.kafka import PRODUCE, Cluster
from tests.service.scene import policy, rows, steady
from tests.sources.stage import NOW, START, post

POSTS, QUERIES = "topictrack.posts", "topictrack.queries"


class Rig:
    """A topic whose verdicts are stored as Execute stores them."""

    def __init__(self, database, cluster, clock, topic="flood", **settings):
        self.database, self.cluster, self.clock, self.topic = database, cluster, clock, topic
        self.policy = policy(topic, kafka={"brokers": cluster.brokers, **settings})
        self.outbox = Outbox(topic, self.policy.kafka.verdict)
        self.chore = Publishing(Workplace(self.policy, database, {}, clock))
        with database.write() as connection:
            tracks.begin(connection, self.policy, "x", "test", "x", clock())

    def hold(self, *held):
        with self.database.write() as connection:
            numbers = posts.save(connection, held).numbers
            catches = [Catch(numbers[one.id], one, ["#flood"], True) for one in held]
            posts.hold(connection, self.topic, "x", self.clock(), catches)
        return [catch.number for catch in catches]

    def judge(self, numbers, score=0.9, quarantine=None):
        with self.database.write() as connection:
            verdicts = [Verdict(number, score, score > 0.5, quarantine) for number in numbers]
            posts.judge(connection, self.topic, verdicts)
            self.outbox.add(connection, numbers)

    def erase(self, *ids):
        with self.database.write() as connection:
            erasure.erase(connection, "test", ids, self.clock())

    def publish(self):
        self.chore.run(None)

    def sweep(self):
        self.clock.sleep(HOUR)
        self.publish()

    def said(self, id_, field="relevant"):
        heard = [one for one in self.cluster.heard(POSTS) if one.key == f"{self.topic}/test/{id_}"]
        assert len({one.partition for one in heard}) <= 1
        return [one.value and one.value[field] for one in heard]

    @property
    def waiting(self):
        return len(rows(self.database, "SELECT post FROM outbox"))


@pytest.fixture
def rig(database, cluster, clock):
    rig = Rig(database, cluster, clock)
    rig.publish()  # its first sweep, so that later ones come only when a test asks
    return rig


def compacted(cluster):
    latest = {one.key: one.value for one in cluster.heard(POSTS)}
    return {key: value for key, value in latest.items() if value}


def exported(database, verdict="delivered", pseudonyms=None):
    with database.read() as connection:
        found = records(connection, Selection("flood", verdict), pseudonyms)
        return {f"flood/{one['platform']}/{one['id']}": one for one in found}


def replay(database, rules):
    clock = VirtualClock(START + HOUR)
    source = ReplaySource(steady(START, START + HOUR, 60), clock)
    list(run_to_end(wire(rules, source, database, clock), clock))


def test_the_loop_queues_its_verdicts_and_they_arrive_as_an_export_has_them(
    database, cluster, clock
):
    rules = policy(kafka={"brokers": cluster.brokers})
    replay(database, rules)
    assert len(rows(database, "SELECT post FROM outbox")) == 60
    Publishing(Workplace(rules, database, {}, clock)).run(None)
    assert compacted(cluster) == exported(database)
    assert len(cluster.heard(POSTS)) == 60
    [(key, version, _)] = cluster.heard(QUERIES)
    assert (key, version["version"], version["clauses"]) == ("flood/replay", 1, ["#flood"])
    assert version.keys() == {"topic", "source", "version", "at", "clauses", "reason"}
    assert rows(database, "SELECT post FROM outbox") == []


def test_without_a_sink_nothing_is_queued_and_a_later_one_gets_everything(
    database, cluster, clock, monkeypatch
):
    monkeypatch.setattr(publishing, "BATCH", 7)
    monkeypatch.setattr("knowledge.store.outbox.SWEPT_AT_A_TIME", 11)
    monkeypatch.setattr("knowledge.store.database.MOST_VALUES", 5)
    replay(database, policy())
    assert not Publishing.is_wanted(policy())
    assert rows(database, "SELECT post FROM outbox UNION SELECT post FROM published") == []
    Rig(database, cluster, clock).publish()
    assert compacted(cluster) == exported(database) != {}


def test_a_flip_is_sent_again_and_a_wobble_is_not(rig):
    numbers = rig.hold(post(1, NOW))
    for score in (0.6, 0.7, 0.55, 0.8, 0.4, 0.3, 0.6, 0.95):
        rig.judge(numbers, score)
        rig.publish()
    rig.judge(numbers, 0.95, "a flood of copies")
    rig.sweep()
    assert rig.said(1, "score") == [0.6, 0.4, 0.6, 0.95, 0.95]
    assert rig.said(1) == [True, False, True, True, False]


@pytest.mark.parametrize(("verdict", "sent"), [("delivered", "1"), ("all", "123")])
def test_rejected_and_quarantined_posts_go_only_on_request(verdict, sent, database, cluster, clock):
    rig = Rig(database, cluster, clock, verdict=verdict)
    good, rejected, attack, _unjudged = rig.hold(*(post(n, NOW) for n in range(1, 5)))
    rig.judge([good, rejected, attack])
    rig.judge([rejected], 0.1)
    rig.judge([attack], 0.9, "a flood of copies")
    rig.publish()
    assert sorted(one.key[-1] for one in cluster.heard(POSTS)) == list(sent)


def test_an_erased_post_and_its_repost_get_one_tombstone_each(rig):
    rig.judge(rig.hold(post(1, NOW), post(2, NOW, repost_of="1")))
    rig.publish()
    rig.judge(rig.hold(post(3, NOW)))
    rig.erase("1", "3")
    rig.sweep()
    rig.sweep()
    assert [rig.said(n) for n in (1, 2, 3)] == [[True, None], [True, None], []]
    assert rows(rig.database, "SELECT post FROM outbox UNION SELECT post FROM published") == []


def test_retention_withdraws_a_post_from_its_own_topic_alone(rig, database, cluster, clock):
    other = Rig(database, cluster, clock, "storm")
    for one in (rig, other):
        one.judge(one.hold(post(1, NOW)))
        one.publish()
    with database.write() as connection:
        erasure.expire(connection, "flood", 1, NOW + 2 * DAY)
    rig.sweep()
    other.sweep()
    assert (rig.said(1), other.said(1)) == ([True, None], [True])


def test_a_label_is_published(rig):
    [number] = rig.hold(post(1, NOW))
    rig.judge([number])
    rig.publish()
    with rig.database.write() as connection:
        label(connection, "flood", number, False, "chosen", NOW)
    rig.sweep()
    assert rig.said(1) == [True, False]


@pytest.mark.parametrize("acknowledged", [True, False])
def test_a_post_erased_on_its_way_gets_a_tombstone(acknowledged, rig):
    numbers = rig.hold(post(1, NOW))
    rig.judge(numbers)
    with rig.database.write() as connection:
        news = rig.outbox.take(connection, numbers)
    rig.erase("1")
    if acknowledged:
        with rig.database.write() as connection:
            rig.outbox.settle(connection, news)
    rig.publish()
    assert rig.said(1) == [None]


def test_an_outage_keeps_one_row_a_post_and_loses_nothing(database, cluster, clock):
    rig = Rig(database, cluster, clock, timeout=0.3)
    numbers = rig.hold(*steady(START, START + 20, 1))
    cluster.stop()
    for score in (0.9, 0.1, 0.7):
        rig.judge(numbers, score)
        with pytest.raises(TemporaryError, match=r"^kafka: topictrack.posts at 127"):
            rig.publish()
    assert rig.waiting == 20
    cluster.start()
    Rig(database, cluster, clock).publish()
    assert compacted(cluster) == exported(database)
    assert rig.waiting == 0


def test_a_refused_message_stays_in_the_outbox(rig):
    rig.judge(rig.hold(post(1, NOW)))
    rig.cluster.refuse(PRODUCE, KafkaError.TOPIC_AUTHORIZATION_FAILED)
    with pytest.raises(PermanentError, match="rights"):
        rig.publish()
    assert rig.waiting == 1
    rig.publish()
    assert (rig.said(1), rig.waiting) == ([True], 0)


def test_an_oversized_post_goes_without_its_text_and_dams_nothing(rig):
    rig.judge(rig.hold(post(1, NOW, "я" * 600_000), post(2, NOW)))
    rig.publish()
    assert (rig.said(1, "text"), rig.said(1, "too_large")) == ([None], [True])
    assert (rig.said(2, "text"), rig.waiting) == (["#flood river"], 0)
    assert rows(rig.database, "SELECT subject FROM journal WHERE event = 'shortened'") == [("1",)]


def test_posts_refused_with_a_large_batch_go_whole(rig):
    rig.judge(rig.hold(*steady(START, START + 20, 1)))
    rig.cluster.refuse(PRODUCE, KafkaError.MSG_SIZE_TOO_LARGE)
    rig.publish()
    assert compacted(rig.cluster) == exported(rig.database)


def test_query_versions_go_once_and_in_order(rig):
    for number in range(5):
        with rig.database.write() as connection:
            clauses.add_version(connection, "flood", "x", NOW, [f"w{number}"], "it changed")
        if number % 2 == 0:
            rig.publish()
    assert [one.value["version"] for one in rig.cluster.heard(QUERIES)] == [1, 2, 3, 4, 5]


def test_a_new_cluster_is_told_everything(rig, stack):
    rig.judge(rig.hold(post(1, NOW)))
    rig.publish()
    moved = Rig(rig.database, stack.enter_context(Cluster()), rig.clock)
    moved.publish()
    assert moved.said(1) == [True]


def test_pseudonyms_cover_keys_tombstones_and_queries(database, cluster, clock):
    rig = Rig(database, cluster, clock, pseudonyms=True)
    said = [replace(post(n, NOW, "#flood @alice"), id=f"at://alice/{n}") for n in (1, 2)]
    rig.judge(rig.hold(*said))
    with database.write() as connection:
        clauses.add_version(connection, "flood", "x", NOW, ["from:alice"], "added from:alice")
    rig.publish()
    rig.erase(said[0].id)
    rig.sweep()
    assert len(compacted(cluster)) == len(cluster.heard(QUERIES)) == 1
    assert compacted(cluster) == exported(database, pseudonyms=Pseudonyms.of(database))
    assert "alice" not in str([cluster.heard(POSTS), cluster.heard(QUERIES)])

    with pytest.raises(InputError, match="another `posts_topic`"):
        Rig(database, cluster, clock).publish()
    Rig(database, cluster, clock, posts_topic="named").publish()
    assert [one.value["id"] for one in cluster.heard("named")] == [said[1].id]


@pytest.mark.parametrize("seed", range(3))
def test_after_any_history_the_last_message_of_each_post_is_true(seed, rig):
    chance = random.Random(seed)
    held = steady(START, START + 30, 1)
    numbers = rig.hold(*held)
    for _ in range(25):
        quarantine = chance.choice((None, None, None, "a flood of copies"))
        rig.judge(chance.sample(numbers, 6), chance.random(), quarantine)
        if chance.random() < 0.3:
            rig.erase(chance.choice(held).id)
        if chance.random() < 0.4:
            if chance.random() < 0.3:
                rig.cluster.refuse(PRODUCE, KafkaError.INVALID_RECORD)
            with suppress(SourceError):
                rig.publish()
    rig.cluster.steer("clear_request_errors", PRODUCE)
    rig.sweep()
    latest, truth = compacted(rig.cluster), exported(rig.database, "all")
    assert {key for key in latest if latest[key]["relevant"]} == exported(rig.database).keys()
    for key, record in latest.items():
        assert record["quarantine"] == truth[key]["quarantine"]
        assert abs(record["score"] - truth[key]["score"]) <= 0.25
