"""Keyword discovery on invented posts, through a real store."""

import json
import random
from collections import Counter
from contextlib import closing

import pytest
from sqlalchemy import select
from typer.testing import CliRunner

import daemon
from console.main import app
from console.review.server import Page
from knowledge.language import text
from knowledge.policies.policy import Budget, Policy
from knowledge.query import Searchable, term_from
from knowledge.records import Post, Verdict
from knowledge.store import orders, posts, schema, stories, tracks
from knowledge.store.database import Database
from knowledge.store.erasure import erase
from managed.clock import VirtualClock
from managed.discovery import stream, view
from managed.discovery.lemmas import Lemmatiser
from managed.discovery.stream import Stream
from managed.sources import simulated
from managed.sources.replay import ReplaySource

CHATTER = text.tokens("the people of a day today and we are so very good it now with all my time")
STORIES = {
    "bridge": ["ellerbeck railway bridge", "collapsed|collapses", "girders", "#bridgedown"],
    "shelter": ["shelter|shelters", "blankets", "volunteers|volunteer", "#helpmarlowick"],
    "inquiry": ["board of inquiry", "negligence", "insurers", "floodgates|floodgate"],
}
POLICY = Policy(topic="flood", seeds=["#flood"])


def telling(story, count, dice):
    for _ in range(count):
        said = [dice.choice(one.split("|")) for one in dice.sample(STORIES[story], 3)]
        said += dice.sample(CHATTER, 6)
        dice.shuffle(said)
        yield " ".join(said) + " #flood"


class Topic:
    def __init__(self, folder):
        self.database = Database(folder, durable=False)
        self.posts, self.dice = [], random.Random(0)
        self.stream = Stream(self.database, "flood")
        with self.database.write() as connection:
            tracks.begin(connection, POLICY, "test", "test", "", 0)

    def deliver(self, texts, author=None, relevant=True, quarantine=None):
        numbered = enumerate(texts, len(self.posts))
        batch = [Post("test", f"{n:05}", n, author or f"user{n}", said) for n, said in numbered]
        self.posts += batch
        with self.database.write() as connection:
            numbers = posts.save(connection, batch).numbers
            catches = [posts.Catch(numbers[post.id], post, (), True) for post in batch]
            posts.hold(connection, "flood", "test", 0, catches)
            judged = [Verdict(catch.number, 1, relevant, quarantine) for catch in catches]
            posts.judge(connection, "flood", judged)
        self.stream.catch_up(len(self.posts))
        return batch

    def tell(self, story, count, **options):
        return self.deliver(telling(story, count, self.dice), **options)

    def rows(self, table):
        with self.database.read() as connection:
            return connection.execute(select(table)).all()

    @property
    def keywords(self):
        with self.database.read() as connection:
            return dict(stories.keywords(connection, "flood"))

    def command(self, *arguments):
        given = [*arguments, "--store", str(self.database.folder)]
        return CliRunner().invoke(app, given, catch_exceptions=False).stdout

    @property
    def shown(self):
        return json.loads(self.command("stories", "--json"))["stories"][::-1]


@pytest.fixture
def topic(tmp_path):
    topic = Topic(tmp_path / "store")
    with closing(topic.database):
        yield topic


def two_stories(topic):
    dice = topic.dice
    pairs = zip(telling("bridge", 40, dice), telling("shelter", 40, dice), strict=True)
    return topic.deliver([said for pair in pairs for said in pair])


def test_a_new_story_is_flagged_once_with_its_first_post_even_as_a_trickle(topic):
    two_stories(topic)
    trickle = [topic.tell("inquiry", 1)[0] for _ in range(20)]
    assert [story["posts"] for story in topic.shown] == [40, 40, 20]
    flags = topic.rows(schema.journal)
    assert [row.event for row in flags] == ["new sub-story"] * 3
    assert flags[-1].details == {"story": 3, "first_post": trickle[0].id}
    assert '"board of inquiry"' in topic.shown[-1]["keywords"]


def test_keywords_are_searchable_as_posts_spell_them(topic):
    said = [Searchable(post) for post in two_stories(topic)]
    assert {"#bridgedown", "ellerbeck railway bridge", "blankets"} <= topic.keywords.keys()
    assert not topic.keywords.keys() & {*CHATTER, "blanket", "girder"}
    for term, share in topic.keywords.items():
        assert term_from(term) == term
        assert share == pytest.approx(sum(post.has(term) for post in said) / len(said), abs=0.03)
    assert list(topic.keywords.values()) == sorted(topic.keywords.values(), reverse=True)


@pytest.mark.parametrize(
    ("sentence", "forms"),
    [
        ("the water is in the town and we are not at home", "child children"),
        ("это было в городе и мы не знали что он уже там", "паводок паводка паводком"),
        ("це було в місті і ми не знали що він вже там але як", "повінь повені"),
        ("isso não foi na cidade e nós já estamos com ele em uma casa", "inundação inundações"),
        ("el agua está en la ciudad y los niños no están con una del", "víctima victimas"),
    ],
)
def test_the_forms_of_a_word_share_a_lemma_and_stop_words_have_none(sentence, forms):
    lemmatiser = Lemmatiser.of(Counter(text.tokens(sentence) * 5))
    assert len(lemmatiser.read(text.tokens(forms)).content) == 1
    assert len(lemmatiser.read(text.tokens(sentence)).content) <= 4


def test_copies_one_author_and_undelivered_posts_make_no_story(topic):
    two_stories(topic)
    topic.deliver([f"RT @user{n}: a shark swims down the motorway #flood" for n in range(50)])
    topic.tell("inquiry", 30, relevant=False)
    topic.tell("inquiry", 30, quarantine="bots")
    assert not topic.keywords.keys() & {"shark", "negligence"}
    topic.tell("inquiry", 30, author="pundit")
    assert len(topic.shown) == 2


def test_a_stray_is_not_a_storys_first_post(topic):
    stray, first = topic.deliver(["we collapsed #flood", "ellerbeck railway bridge girders #flood"])
    two_stories(topic)
    placed = {row.post: row.story for row in topic.rows(schema.story_posts)}
    assert placed[1] == placed[2] is not None
    assert topic.shown[placed[1] - 1]["first"]["id"] == first.id != stray.id


def test_copies_count_in_their_storys_size(topic):
    first = two_stories(topic)[0]
    topic.deliver([f"RT @someone: {first.text}"] * 5)
    assert sorted(story["posts"] for story in topic.shown) == [40, 45]


def test_an_erased_story_leaves_no_word_in_the_state(topic):
    two_stories(topic)
    first, *others = topic.tell("inquiry", 20)
    with topic.database.write() as connection:
        erase(connection, "test", [first.id], 0)
    assert topic.shown[-1]["first"]["id"] == others[0].id
    with topic.database.write() as connection:
        erase(connection, "test", [post.id for post in others], 0)
    assert len(topic.shown) == 2
    topic.stream.catch_up(0)
    assert "negligence" not in str([topic.rows(schema.stories), topic.keywords])


@pytest.mark.parametrize("seed", range(2))
def test_restarts_change_nothing_and_memory_stays_bounded(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(stream, "BATCH", 25)
    monkeypatch.setattr(stream, "LATEST", 60)
    outcomes = []
    for restarts in (False, True):
        topic, dice = Topic(tmp_path / str(restarts)), random.Random(seed)
        with closing(topic.database):
            two_stories(topic)
            for story in ("inquiry", "shelter", "inquiry", "shelter", "inquiry", "bridge"):
                topic.tell(story, dice.randrange(20, 70))
                assert len(topic.stream._viewer.said) <= 25 + 60 + 3 * view.ANCHORS
                if restarts:
                    topic.stream = Stream(topic.database, "flood")
            outcomes.append((topic.shown, topic.keywords))
            assert len(topic.rows(schema.story_posts)) == len(topic.posts)
    assert outcomes[0] == outcomes[1]
    assert len(outcomes[0][0]) == 3  # the bridge came back, long after it had left the view


def test_odd_posts_stop_nothing(topic):
    topic.stream.catch_up(0)
    topic.deliver([""])
    odd = [
        "https://example.org/a",
        "🌊🌊",
        "@a @b",
        "the the",
        "_ __",
        "東京タワーが倒れた",
        "x" * 50_000,
    ]
    topic.deliver([*odd, "flood " * 20_000, *(f"{n} 🌊" for n in range(20))])
    assert "no sub-story" in topic.command("stories")
    two_stories(topic)
    assert len(topic.shown) == 2


def test_the_operator_sees_stories_and_pins_a_keyword(topic):
    topic.deliver(["<b>first</b> ellerbeck railway bridge girders #bridgedown #flood"])
    two_stories(topic)
    assert '"ellerbeck railway bridge"  (not tried)' in topic.command("stories")
    page = Page(topic.database)
    html = page.show("stories", {}).body.decode()
    assert "&lt;b&gt;first" in html and 'value="&#34;ellerbeck railway bridge&#34;"' in html
    page.act("stories", {}, {"action": "pin", "subject": '"ellerbeck railway bridge"'})
    with topic.database.read() as connection:
        assert orders.standing(connection, POLICY, "", 0).pinned == ('"ellerbeck railway bridge"',)
    assert "(not tried)" in (listed := topic.command("stories"))
    assert '"ellerbeck railway bridge"  (' not in listed


@pytest.mark.parametrize("discovery", [True, False])
def test_a_replay_finds_the_phases_of_the_simulated_story(tmp_path, discovery):
    clock = VirtualClock(simulated.START)
    source = ReplaySource(simulated.simulate(700, 5_000).posts, clock)
    rules = {"seeds": [simulated.SEED], "budget": Budget(reads=2_000), "discovery": discovery}
    with closing(Database(tmp_path, durable=False)) as database:
        loop = daemon.wire(Policy(topic="flood", **rules), source, database, clock)
        list(daemon.run_to_end(loop, clock))
        with database.read() as connection:
            found = {
                term for story in stories.every(connection, "flood") for term, _ in story.keywords
            }
    phases = [set(phase.split()) for phase in simulated.TOPIC.phases]
    assert [bool(found & phase) for phase in phases] == [discovery] * 3


def test_the_loop_prices_a_keyword_that_its_graph_cannot_hold(tmp_path):
    dice, clock = random.Random(0), VirtualClock(simulated.START)
    texts = [*telling("inquiry", 60, dice), *telling("shelter", 60, dice)]
    dice.shuffle(texts)
    world = [
        Post("test", str(n), clock.now + 7_200 * n, str(n), said) for n, said in enumerate(texts)
    ]
    with closing(Database(tmp_path, durable=False)) as database:
        policy = Policy(topic="flood", seeds=["#flood"], new_terms="suggest")
        loop = daemon.wire(policy, ReplaySource(world, clock), database, clock)
        list(daemon.run_to_end(loop, clock))
    record = loop.track.clauses['"board of inquiry"']
    assert record.origin == "discovery" and record.counted
