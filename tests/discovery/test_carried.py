"""Discovery with no store, and two finders of keywords on one topic."""

import random
from contextlib import closing

import orjson
import pytest

from knowledge.times import DAY
from managed.discovery import carried, stream, view
from managed.discovery.carried import Carried
from managed.discovery.findings import LAPSE, OWN, offer_keywords
from managed.discovery.lemmas import Said, Voice
from tests.discovery.test_discovery import Topic, two_stories


@pytest.fixture
def topic(tmp_path):
    topic = Topic(tmp_path)
    with closing(topic.database):
        yield topic


def give(discovery, batch):
    voices = [Voice(p.created_at, "test", p.id, None, Said.of(p.text, p.author_id)) for p in batch]
    mapped = [(voice, discovery.lemmatiser.read(voice.said.tokens)) for voice in voices]
    return discovery.take(mapped, batch[-1].created_at + 1)


def restarted(discovery):
    return Carried(orjson.loads(orjson.dumps(discovery.state(), default=list)))


@pytest.mark.parametrize("seed", range(2))
def test_it_finds_what_the_store_does_across_restarts_in_bounded_room(topic, monkeypatch, seed):
    for module in (stream, carried):
        monkeypatch.setattr(module, "BATCH", 25)
        monkeypatch.setattr(module, "LATEST", 60)
    discovery, dice = Carried(), random.Random(seed)
    news = give(discovery, two_stories(topic))
    for story in ("inquiry", "shelter", "inquiry", "shelter", "inquiry", "bridge"):
        discovery = restarted(discovery) if dice.random() < 0.5 else discovery
        news += give(discovery, topic.tell(story, dice.randrange(20, 70)))
        assert dict(discovery.keywords) == topic.keywords
        assert len(discovery.voices) <= 60 + 3 * view.ANCHORS
    assert len(news) == len(topic.shown) == 3


def test_a_forgotten_story_leaves_no_word_in_the_state(topic):
    discovery = Carried()
    give(discovery, two_stories(topic))
    inquiry = topic.tell("inquiry", 20)
    give(discovery, inquiry)
    assert "negligence" in dict(discovery.keywords)
    discovery.forget(lambda kept: kept.voice.id >= inquiry[0].id)
    assert discovery.take([], 0) == []
    assert "negligence" not in str(discovery.state())
    discovery.forget(lambda kept: True)
    discovery.take([], 0)
    assert discovery.keywords == discovery.voices == []


def test_each_finder_replaces_only_its_own_keywords_and_a_silent_ones_lapse(topic):
    def offer(finder, ranked, now):
        with topic.database.write() as connection:
            offer_keywords(connection, "flood", finder, ranked, now)
        return topic.keywords

    offer(OWN, [("a", 0.5), ("b", 0.1)], 0)
    assert offer("job", [("b", 0.3), ("c", 0.2)], 0) == {"a": 0.5, "b": 0.3, "c": 0.2}
    assert offer(OWN, [("d", 0.4)], DAY) == {"b": 0.3, "c": 0.2, "d": 0.4}
    assert offer(OWN, [("d", 0.4)], LAPSE) == {"d": 0.4}
