"""The firehose as a search."""

from knowledge.times import HOUR, MINUTE, Span
from managed.sources import buffered
from tests.doubles.base import Answer
from tests.sources.stage import FLOOD, NOW, START, WINDOW, ask, ids_in, matching, pages, post, real


def test_topics_and_polls_share_one_connection(connect, clock):
    posts = [post(number, NOW + number, f"#topic{number % 10}") for number in range(300)]
    source, double = connect("jetstream", posts)
    found = []
    for minute in range(5):
        clock.now = NOW + (minute + 1) * MINUTE + 10
        poll = Span(NOW + minute * MINUTE, NOW + (minute + 1) * MINUTE)
        for topic in range(10):
            found += pages(source, ask(f"#topic{topic}"), poll)
    assert ids_in(found) == sorted(map(double.id_of, posts))
    assert double.connections == 1


def test_what_the_server_no_longer_keeps_is_not_called_covered(connect):
    source, double = connect("jetstream")
    double.retention = 2_100
    run = list(pages(source))
    kept = Span(NOW - 2_100, WINDOW.end)
    assert (run[-1].covered, source.capabilities.look_back) == (kept, 2_100)
    assert ids_in(run) == sorted(map(double.id_of, matching(double.posts, FLOOD, kept)))


def test_a_pause_in_the_stream_is_no_gap(connect):
    source, double = connect("jetstream")
    double.script.append(Answer(101, [{"did": "did:plc:a", "time_us": NOW * 10**6}]))
    assert list(pages(source))[-1].covered == WINDOW
    assert source.capabilities.look_back > 35 * HOUR


def test_a_date_from_the_future_does_not_end_the_reading(connect):
    source, double = connect("jetstream", timeout=0.3)
    window = Span(START, START + 60)
    times = (START, NOW + HOUR, START + 1)
    double.script.append(Answer(101, [{"did": "a", "time_us": at * 10**6} for at in times]))
    page = source.search(FLOOD, window, 10)
    assert page.covered.length == 0
    assert page.next_token


def test_a_message_that_never_parses_does_not_dam_the_stream(connect, clock):
    source, double = connect("jetstream")
    ticks = [{"did": "a", "time_us": at * 10**6} for at in (START, START + 60)]
    double.script.extend([Answer(101, [ticks[0], "[" * 5_000 + "]" * 5_000, ticks[1]])] * 4)
    (page,) = pages(source, window=Span(START, START + 60), clock=clock)
    assert (page.covered.length, len(page.unreadable)) == (60, 1)


def test_deletions_are_reported_and_their_posts_withheld(connect, clock):
    kept, dropped = post(1, START), post(2, START + 1)
    source, double = connect("jetstream", [kept, dropped])
    double.delete(dropped)
    clock.sleep(MINUTE)
    run = list(pages(source, window=Span(START, NOW + 30)))
    assert [id_ for page in run for id_ in page.deleted] == [double.id_of(dropped)]
    assert ids_in(run) == [double.id_of(kept)]


def test_a_small_buffer_forgets_but_loses_nothing(connect):
    source, double = connect("jetstream", buffer_megabytes=0.02)
    everything = sorted(map(double.id_of, matching(double.posts, FLOOD)))
    assert ids_in(pages(source)) == everything
    assert sum(stretch.size for stretch in source._stretches) <= 0.02 * 2**20
    assert ids_in(pages(source)) == everything


def test_only_likely_posts_are_tokenised(connect, monkeypatch):
    posts = [post(n, START + n, "#FLÖOD" if n == 50 else "something else") for n in range(100)]
    source, _ = connect("jetstream", posts)
    tokenised, searchable = [], buffered.Searchable
    monkeypatch.setattr(buffered, "Searchable", lambda it: tokenised.append(it) or searchable(it))
    assert len(ids_in(pages(source))) == len(tokenised) == 1


def test_real_events(connect, clock):
    events = real("jetstream/events.jsonl")
    second = events[0]["time_us"] // 10**6
    source, double = connect("jetstream", [])
    clock.now = second + 100
    double.script.append(Answer(101, [*events, {"did": "a", "time_us": (second + 50) * 10**6}]))
    page = source.search(ask("#balanwonderworldoc"), Span(second, second + 10), 10)
    assert (len(page.posts), len(page.deleted), page.unreadable) == (1, 1, ())


def test_authors_can_be_followed_only_by_did(connect):
    source, double = connect("jetstream")
    assert not source.accepts(ask("from:user3"))
    by_three = sorted(map(double.id_of, matching(double.posts, ask("from:user3"))))
    assert ids_in(pages(source, ask("from:did:plc:3"))) == by_three


def test_a_deletion_is_reported_until_the_store_has_taken_it_in(connect, clock):
    dropped, window = post(1, START), Span(START, NOW + 30)
    source, double = connect("jetstream", [dropped])
    double.delete(dropped)
    clock.sleep(MINUTE)
    for _ in range(2):
        deleted = [id_ for page in pages(source, window=window) for id_ in page.deleted]
        assert deleted == [double.id_of(dropped)]
    source.note_erased(deleted)
    assert not any(page.deleted or page.posts for page in pages(source, window=window))
