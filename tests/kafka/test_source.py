"""The source on the mock cluster, in simulated time."""

import ctypes
import json
import random

import pytest
from confluent_kafka import KafkaError

from knowledge.errors import PermanentError, TemporaryError
from knowledge.times import DAY, HOUR, Span
from managed.kafka.log import Log
from managed.kafka.marks import Mark, Marks
from tests.doubles.kafka import FETCH, KafkaDouble, as_message
from tests.service.scene import steady
from tests.sources.stage import FLOOD, NOW, START, WINDOW, ask, ids_in, pages, post

STATUS = {"uri": "https://a.test/1", "content": "<p>#flood</p>", "account": {"acct": "a"}}
COMMIT = {"operation": "create", "collection": "app.bsky.feed.post", "rkey": "k"}
EVENT = {"did": "did:plc:a", "time_us": START * 10**6, "kind": "commit"}
SAMPLES = {
    "x": {"data": {"id": "7", "text": "#flood", "created_at": "2026-05-28T20:00:00Z"}},
    "bluesky": {**EVENT, "commit": {**COMMIT, "record": {"text": "#flood"}}},
    "mastodon": {**STATUS, "created_at": "2026-05-28T20:00:00Z"},
    "vk": {"id": 7, "owner_id": 3, "date": START, "text": "#flood"},
    "plain": {"Body": "#flood", "Timestamp": "28 May 2026 20:00"},
}


@pytest.fixture
def double(stack):
    return stack.enter_context(KafkaDouble(size=2))


def ids(posts):
    return sorted(one.id for one in posts)


def read(source, start, end, query=FLOOD):
    return ids_in(pages(source, query, Span(start, end), size=1_000))


def expire(double, partition, offset):
    topic = double.topic.encode()
    assert double.steer("partition_delete_records", topic, partition, ctypes.c_int64(offset)) == 0


@pytest.mark.parametrize("format_", SAMPLES)
def test_each_format_is_read_and_a_wrong_one_is_named(format_, double, reopen):
    double.publish(double.topic, [(0, START, json.dumps(SAMPLES[format_]))])
    source = reopen(double, format=format_)
    source.verify()
    [found] = [one for page in pages(source) for one in page.posts]
    assert found.text == "#flood"
    assert found.platform == source.platform == format_.replace("plain", "kafka-firehose")
    with pytest.raises(PermanentError, match=f"set `format: {format_}`"):
        reopen(double, format="mastodon" if format_ == "vk" else "vk").verify()


def test_a_delete_notice_is_passed_on(double, reopen):
    notice = {**EVENT, "commit": {**COMMIT, "operation": "delete"}}
    sent = [(0, START, json.dumps(SAMPLES["bluesky"])), (1, START + 5, json.dumps(notice))]
    double.publish(double.topic, sent)
    run = list(pages(reopen(double, format="bluesky")))
    assert ids_in(run) == []
    assert [id_ for page in run for id_ in page.deleted] == ["at://did:plc:a/app.bsky.feed.post/k"]


def test_garbage_is_skipped_and_never_quoted(double, reopen):
    garbage = [b"\xff\x00 #flood", b'{"text": "#flood secret"', b"[" * 5_000, b"7", b"", None]
    garbage += [json.dumps({"text": "#flood", "created_at": "secret"})]
    double.publish(double.topic, [(0, START, one) for one in garbage])
    double.add([post(4, START + 1)])
    source = reopen(double)
    source.verify()
    run = list(pages(source))
    reasons = [reason for page in run for reason in page.unreadable]
    assert ids_in(run) == ["4"]
    assert reasons
    assert "secret" not in str(reasons)


@pytest.mark.parametrize("seed", range(4))
def test_every_message_comes_once_whatever_its_timestamp(seed, double, reopen, clock):
    """Through restarts, and pauses after which the past has to be searched."""
    chance, source = random.Random(seed), reopen(double)
    cursor = NOW - 10
    found = read(source, cursor - HOUR, cursor)
    for _ in range(10):
        clock.sleep(chance.choice((10, 30, 2_000)))
        errors = (0, 0, 0, 0, -3, -60, -30 * DAY, 40, 365 * DAY)
        numbers = range(len(double.posts), len(double.posts) + chance.randrange(40))
        double.add([post(n, clock() + chance.choice(errors)) for n in numbers])
        if chance.random() < 0.4:
            source = reopen(double, buffer_megabytes=chance.choice((0.02, 128)))
        found += read(source, cursor, clock() - 10)
        cursor = clock() - 10
        assert sorted(found) == ids(double.posts)


def test_a_window_deep_in_the_log_is_found_despite_stray_timestamps(double, reopen):
    posts = steady(START - 2 * HOUR, START + HOUR + 300, 1)
    stray = {100: NOW + DAY, 5_000: NOW + DAY, 11_000: 1}
    sent = [(0, stray.get(n, one.created_at), as_message(one)) for n, one in enumerate(posts)]
    double.publish(double.topic, sent)
    assert read(reopen(double), START, START + 100) == ids(posts[7_200:7_300])


def test_without_its_marks_late_messages_do_not_push_out_a_punctual_one(double, reopen):
    """As when the past is searched for the first time."""
    moments = (START - 50, START + 1, START - 40, START - 30, START + 2)
    double.add([post(4 * n, at) for n, at in enumerate(moments)])
    assert read(reopen(double), *WINDOW) == ids(double.posts[1:])


def test_a_mark_that_another_daemon_makes_meanwhile_is_kept(double, reopen, clock, monkeypatch):
    """It lies beyond the offsets that this one has seen, as do those of a topic made anew."""
    one, other, extent = reopen(double), reopen(double), Log.extent
    read(one, NOW - 100, NOW - 10)
    clock.sleep(30)

    def overtaken(log, deadline):
        seen = extent(log, deadline)
        monkeypatch.setattr(Log, "extent", extent)
        double.add([post(1, NOW - 500)])
        assert read(other, NOW - 10, NOW + 20) == ["1"]
        return seen

    monkeypatch.setattr(Log, "extent", overtaken)
    assert read(one, NOW - 10, NOW + 20) == ["1"]


def test_marks_only_rise_whoever_adds_them(database):
    dice, marks = random.Random(1), Marks(database, "feed", 2)
    for _ in range(60):
        mark = marks.add(Mark(dice.randrange(40), [dice.randrange(99), dice.randrange(99)]))
        assert marks.at_or_after(mark.at) == mark
    for offsets in zip(*(mark.offsets for mark in marks.between(0, 40)), strict=True):
        assert list(offsets) == sorted(offsets)


@pytest.mark.parametrize("every", [0, 1])
def test_a_flood_is_read_in_stretches_that_fit(every, double, reopen):
    """Even when all its messages share one timestamp, and are larger than was expected."""
    double.add([post(n, START + n * every, "#flood " + "w" * 8_000) for n in range(200)])
    source, sizes = reopen(double, buffer_megabytes=4), []
    read_whole = source.read

    def watched(stretch, end, deadline):
        add = stretch.add
        stretch.add = lambda times, some: (sizes.append(sum(map(len, some))), add(times, some))
        return read_whole(stretch, end, deadline)

    source.read = watched
    assert read(source, *WINDOW) == ids(double.posts)
    assert max(sizes) <= 2**20 // 2
    assert sum(sizes) == sum(len(as_message(one)) for one in double.posts)  # each only once


def test_expired_time_leaves_the_look_back(double, reopen, clock):
    double.add(steady(START - HOUR, START + HOUR, 60))
    for partition in range(4):
        expire(double, partition, 20)
    source = reopen(double)
    run = list(pages(source, size=1_000))
    assert ids_in(run) == ids(double.posts[80:])
    assert run[-1].covered == Span(START + 1_200, WINDOW.end)
    assert source.capabilities.look_back == clock() - START - 1_200


def test_a_loss_in_one_partition_is_told_and_the_rest_is_read(double, reopen, clock):
    read(reopen(double), NOW - 100, NOW - 10)
    double.add(steady(NOW, NOW + 40, 1))
    expire(double, 0, 3)
    clock.sleep(60)
    run = list(pages(reopen(double), window=Span(NOW - 10, NOW + 50), size=1_000))
    assert set(ids(double.posts)) - set(ids_in(run)) == {"0", "4", "8"}
    assert [why for page in run for why in page.unreadable] == ["Kafka no longer keeps 3 messages"]


def test_an_empty_topic_still_looks_back_over_a_poll(double, reopen, clock):
    source = reopen(double)
    assert read(source, NOW - DAY, NOW - 10) == []
    assert DAY > source.capabilities.look_back > 5 * source.capabilities.poll_waits[1]


def test_a_topic_that_is_made_anew_is_read_from_its_start(double, reopen, clock):
    source = reopen(double)
    double.add(steady(NOW - 60, NOW - 20, 1))
    read(source, NOW - 100, NOW - 10)
    double.steer("topic_delete", double.topic.encode())
    double.create(double.topic, 6)
    double.publish(double.topic, [(n, NOW, as_message(post(100 + n, NOW))) for n in (0, 5)])
    clock.sleep(30)
    assert read(reopen(double), NOW - 10, NOW + 20) == ["100", "105"]


def test_an_outage_is_temporary_and_loses_nothing(double, reopen, clock):
    double.add(steady(*WINDOW, 60))
    impatient = reopen(double, timeout=1)
    double.stop()
    with pytest.raises(TemporaryError, match=r"^kafka: firehose at 127.0.0.1:\d+"):
        impatient.search(FLOOD, WINDOW, 10)
    double.start()
    double.refuse(FETCH, KafkaError.NOT_LEADER_FOR_PARTITION, KafkaError.OFFSET_OUT_OF_RANGE)
    assert ids_in(pages(impatient, clock=clock)) == ids(double.posts)


def test_a_missing_topic_is_named(double, reopen):
    with pytest.raises(TemporaryError, match=r"firehouse .* Check the topic's name"):
        reopen(double, topic="firehouse").verify()


def test_missing_rights_are_permanent(double, reopen):
    double.steer("topic_set_error", b"firehose", KafkaError.TOPIC_AUTHORIZATION_FAILED)
    with pytest.raises(PermanentError, match="rights"):
        reopen(double).search(ask("#flood"), WINDOW, 10)
