import itertools
import json
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from sqlalchemy import select

from console.data_commands import purge_posts
from knowledge.budget import Limit
from knowledge.errors import TemporaryError
from knowledge.policies.policy import Policy, Purge
from knowledge.records import Cost, Post
from knowledge.store import ledger, posts, schema, web_pages
from knowledge.store.database import Database
from knowledge.store.erasure import erase, expire
from knowledge.store.expiry_store import open_archive
from knowledge.times import DAY
from managed.archives.importing import import_file
from managed.formats.bluesky import POSTS
from managed.purge import is_due, retain, sweep
from managed.sources.base import Capabilities, Lookup, Source
from tests.service.scene import rows

NOW = 20_000 * DAY
SECRET = "words that their author took back, at some length"
ORIGINAL = {
    "id_str": "101",
    "created_at": "2024-01-01T00:00:00Z",
    "text": SECRET,
    "user": {"id_str": "9", "screen_name": "regretful"},
}
OTHER = {"created_at": "2024-01-02T00:00:00Z", "user": {"id_str": "8", "screen_name": "other"}}
REPOST = {**OTHER, "id_str": "102", "text": "RT @regretful: words", "retweeted_status": ORIGINAL}
QUOTE = {**OTHER, "id_str": "103", "text": "my comment", "quoted_status": ORIGINAL}
TYPED = {**OTHER, "id_str": "104", "text": f"RT @regretful: {SECRET[:40]}…"}
NOTICE = {"delete": {"status": {"id_str": "101"}}}


@pytest.fixture
def database(tmp_path):
    database = Database(tmp_path / "store", durable=False)
    yield database
    database.close()


def bring(database, *records):
    path = database.folder.parent / "in.jsonl"
    path.write_text("\n".join(map(json.dumps, records)))
    import_file(database, "t", path, NOW, pytest.fail)


def hold(database, topic, ids, at=NOW):
    batch = [Post("x", str(id_), 1, "author", f"text {id_}") for id_ in ids]
    with database.write() as connection:
        numbers = posts.save(connection, batch).numbers
        catches = [posts.Catch(numbers[post.id], post, ["a"], True) for post in batch]
        posts.hold(connection, topic, "x", at, catches)


def texts(database):
    with database.read() as connection:
        return sorted(filter(None, connection.scalars(select(schema.posts.c.text))))


def on_disk(database):
    return b"".join(file.read_bytes() for file in database.folder.iterdir())


@pytest.mark.sqlite
def test_no_byte_of_a_deleted_post_stays_in_an_open_store(database):
    bring(database, ORIGINAL, REPOST, QUOTE, TYPED)
    assert b"took back" in on_disk(database)
    with database.write() as connection:
        assert erase(connection, "x", ["101", "never stored"], NOW) == 3
    assert texts(database) == ["my comment"]
    assert b"took back" not in on_disk(database)
    assert b"regretful" not in on_disk(database)
    assert b"never stored" not in on_disk(database)
    bring(database, ORIGINAL, REPOST)
    assert texts(database) == ["my comment"]


def event(key, text, day):
    record = {"text": text, "createdAt": f"2024-01-{day:02}T00:00:00Z"}
    commit = {"operation": "create", "collection": POSTS, "rkey": key, "record": record}
    return {"did": "did:plc:a", "time_us": 1_800_000_000_000_000, "commit": commit}


@pytest.mark.parametrize("prefix", [" rt @regretful", "\x1fRT @regretful", "RT @²regretful"])
def test_a_deleted_event_goes_from_typed_copies_and_from_views_that_quote_it(database, prefix):
    uri = f"at://did:plc:a/{POSTS}/1"
    quote = {
        "uri": f"at://did:plc:b/{POSTS}/3",
        "record": {"text": "my comment", "createdAt": "2024-01-02T00:00:00Z"},
        "embed": {"record": {"uri": uri, "value": {"text": SECRET}}},
    }
    bring(database, event("1", SECRET, 1), event("2", f"{prefix}: {SECRET}", 2), quote)
    with database.write() as connection:
        assert erase(connection, "bluesky", [uri], NOW) == 2
        payloads = connection.scalars(select(schema.posts.c.raw))
        assert not any(b"took back" in raw for raw in payloads)
    assert texts(database) == ["my comment"]


@pytest.mark.sqlite
@pytest.mark.parametrize("others", ["later events", "earlier posts"])
def test_a_deletion_is_no_more_work_in_a_larger_store(tmp_path, others):
    def steps_among(count):
        database, steps = Database(tmp_path / str(count), durable=False), itertools.count()
        if others == "later events":
            bring(database, *(event(str(key), "news", 2 if key else 1) for key in range(count)))
            platform, gone = "bluesky", f"at://did:plc:a/{POSTS}/0"
        else:
            hold(database, "t", range(1_000, 1_000 + count))
            bring(database, ORIGINAL)
            platform, gone = "x", "101"
        with closing(database), database.write() as connection:
            connection.connection.set_progress_handler(lambda: next(steps) < 0, 1)
            assert erase(connection, platform, [gone], NOW) == 1
        return next(steps)

    assert steps_among(2_000) < 1.5 * steps_among(20)


def test_the_log_is_emptied_once_a_long_reader_has_gone(database):
    bring(database, ORIGINAL)
    with database.read() as reader:
        reader.execute(select(schema.posts)).all()
        with database.write() as connection:
            erase(connection, "x", ["101"], NOW)
    assert texts(database) == []
    assert b"took back" not in on_disk(database)


@pytest.mark.parametrize("apart", [True, False], ids=["two files", "one file"])
@pytest.mark.parametrize(
    "order", list(itertools.permutations([[NOTICE], [ORIGINAL, REPOST, QUOTE]]))
)
def test_an_imported_notice_holds_in_any_order(database, order, apart):
    for records in order if apart else [order[0] + order[1]]:
        bring(database, *records)
    assert texts(database) == ["my comment"]
    assert b"took back" not in on_disk(database)


def test_retention_spares_what_another_topic_still_holds(database):
    hold(database, "brief", [1, 2], NOW - 31 * DAY)
    hold(database, "brief", [3], NOW - 29 * DAY)
    hold(database, "long", [2], NOW - 31 * DAY)
    with database.write() as connection:
        assert [expire(connection, "brief", 30, NOW) for _ in range(2)] == [2, 0]
    assert texts(database) == ["text 2", "text 3"]
    with database.write() as connection:
        assert expire(connection, "long", 30, NOW) == 1
    assert texts(database) == ["text 3"]


def test_the_purge_command_keeps_to_the_retention_period_in_archives_too(database, tmp_path):
    bring(database, ORIGINAL)
    with database.write() as connection:
        open_archive(connection, "t", "t-archive", NOW)
    hold(database, "t-archive", [1])
    (policy := tmp_path / "t.yaml").write_text("seeds: a\nretention_days: 30")
    purge_posts([policy], database.folder)
    assert texts(database) == []
    assert rows(database, "SELECT reason FROM journal WHERE event = 'expired'") == [
        ("2 posts were past the retention period",)
    ]


def test_pages_have_a_period_of_their_own_after_which_only_named_ones_are_read_again(database):
    named, old, new = (f"https://site.test/{name}" for name in ("named", "old", "new"))
    with database.write() as connection:
        for url, age in ((named, 31), (old, 31), (new, 29)):
            words = SECRET if age > 30 else "recent"
            visit = web_pages.Visit(url, NOW - age * DAY, True, url, [(new, words)])
            web_pages.add_visit(connection, "t", visit, {"title": "", "text": words, "score": 1})
    web = {"examples": [named]}
    retain(database, Policy(topic="t", seeds=["a"], web=web, retention_days=1), NOW)
    assert len(rows(database, "SELECT url FROM pages")) == 3
    policy = Policy(topic="t", seeds=["a"], web=web | {"retention_days": 30})
    assert retain(database, policy, NOW) == ["2 pages were past the retention period"]
    assert rows(database, "SELECT url FROM pages") == [(new,)]
    assert rows(database, "SELECT url FROM visits ORDER BY number") == [(old,), (new,)]
    assert "took back" not in str(rows(database, "SELECT * FROM visits"))
    assert b"took back" not in on_disk(database)


class Network(Source):
    """Has lost every post whose id ends in 0."""

    name = platform = "x"
    capabilities = Capabilities(lookup_size=7, read_price=0.005)

    def __init__(self, fails_after=None):
        self.asked, self.fails_after = [], fails_after

    def search(self, *_):
        raise AssertionError("a sweep never searches")

    def lookup(self, ids):
        if len(self.asked) == self.fails_after:
            raise TemporaryError("x: rate limit")
        assert 0 < len(ids) <= 7
        self.asked += map(int, ids)
        there = tuple(Post("x", id_, 1, "", "") for id_ in ids if id_[-1] != "0")
        return Lookup(there, tuple(id_ for id_ in ids if id_[-1] == "0"), 0.005 * len(there))


@pytest.mark.parametrize(
    "limits", [{"budget": Limit(180, "reads", "day")}, {"cap": Limit(0.9, "dollars", "day")}]
)
def test_sweeps_keep_to_their_share_and_go_round(database, limits):
    hold(database, "t", range(10, 40))
    network, account = Network(), ledger.Account("t", "x", "key", **limits)
    assert sweep(database, network, account, 0.1, lambda: NOW) == (20, 2, False)
    assert sweep(database, network, account, 0.1, lambda: NOW) == (0, 0, False)
    with database.read() as connection:
        assert ledger.spent_by_topic(connection, "t") == Cost(18, pytest.approx(0.09))
        assert not is_due(connection, account, Purge(), NOW + 6 * DAY)
        assert is_due(connection, account, Purge(), NOW + 7 * DAY)
    sweep(database, network, account, 0.1, lambda: NOW + DAY)
    assert network.asked == [*range(10, 40), *range(11, 20)]
    assert len(texts(database)) == 27


def test_a_sweep_spends_nothing_that_the_tracker_has_used(database):
    hold(database, "t", range(11, 19))
    account = ledger.Account("t", "x", "key", Limit(100, "reads", "day"))
    with database.write() as connection:
        account.reserve(connection, NOW, "poll", Cost(97))
    assert sweep(database, Network(), account, 0.5, lambda: NOW).checked == 3


def test_a_failed_sweep_keeps_its_work_and_is_due_again(database):
    hold(database, "t", range(10, 40))
    account = ledger.Account("t", "x", "key")
    with pytest.raises(TemporaryError):
        sweep(database, Network(fails_after=14), account, 0.1, lambda: NOW)
    with database.read() as connection:
        assert ledger.spent_by_topic(connection, "t").reads == 12
        assert is_due(connection, account, Purge(), NOW)
    network = Network()
    assert sweep(database, network, account, 0.1, lambda: NOW, lambda: True) == (0, 0, False)
    assert sweep(database, network, account, 0.1, lambda: NOW) == (28, 1, True)
    assert network.asked[0] == 24


def test_the_purge_command_asks_the_policys_source(database, tmp_path, capsys):
    def view(key):
        record = {"text": f"post {key}", "createdAt": "2024-01-01T00:00:00Z"}
        return {"uri": f"at://did:plc:a/app.bsky.feed.post/{key}", "record": record}

    class OnlyOneIsLeft(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"posts": [view("kept")]}).encode())

    bring(database, view("kept"), view("deleted"))
    with HTTPServer(("127.0.0.1", 0), OnlyOneIsLeft) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        policy = tmp_path / "t.yaml"
        policy.write_text(
            "seeds: a\nsources:\n  jetstream:\n"
            f"    url: ws://127.0.0.1:{server.server_port}\n"
            f"    lookup_url: http://127.0.0.1:{server.server_port}\n"
        )
        purge_posts([policy], database.folder)
    assert "t on jetstream: checked 2 posts and erased 1" in capsys.readouterr().out
    assert texts(database) == ["post kept"]

    policy.write_text("seeds: a\nretention_days: 30")
    with database.write() as connection:
        connection.execute(schema.verdicts.update().values(fetched_at=0))
    purge_posts([policy], database.folder)
    assert texts(database) == []
