"""What the loop may expect of every source."""

import logging
import random
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from knowledge.errors import PermanentError, SourceError, TemporaryError
from knowledge.times import HOUR, Span
from managed.sources.replay import ReplaySource
from tests.doubles import DOUBLES
from tests.doubles.base import FAULTS, Answer
from tests.sources.stage import FLOOD, START, WINDOW, ask, ids_in, matching, pages, post, world

every_source = pytest.mark.parametrize("kind", [*DOUBLES, "replay"])
live = pytest.mark.parametrize("kind", DOUBLES)
over_http = pytest.mark.parametrize("kind", [kind for kind in DOUBLES if kind != "jetstream"])
with_secret = pytest.mark.parametrize("kind", ["x", "bluesky", "mastodon", "vk"])
QUERIES = [
    *map(ask, ("#flood", "#flood #river", "#flood -#river", "#überschwemmung", "#паводок")),
    *map(ask, ("flood", "floods", "and or", '"city centre"', "river -flood", "#flood cafe")),
    *map(ask, ("東京タワー", "🌊", "from:user3", "url:example.org", "#unheard", "#flood #unheard")),
    ask("#river", "flood -football", '"city centre" cafe', without=("#паводок",)),
]


@pytest.fixture
def network(kind, connect, clock):
    if kind != "replay":
        return connect(kind)
    return ReplaySource(world(), clock), SimpleNamespace(posts=world(), id_of=lambda one: one.id)


def expected(double, query=FLOOD, window=WINDOW):
    return sorted(map(double.id_of, matching(double.posts, query, window)))


@every_source
def test_each_match_comes_once_and_nothing_else(network, clock):
    source, double = network
    accepted = list(filter(source.accepts, QUERIES))
    assert len(accepted) >= 7
    for query in accepted:
        run = list(pages(source, query, size=40, clock=clock))
        assert ids_in(run) == expected(double, query), source.compile(query)
        assert run[-1].covered == WINDOW


def test_a_replay_finds_a_word_that_a_link_is_stuck_to(clock):
    posts = [post(1, START, "floodhttps://example.org/a"), post(2, START, "floodhouse")]
    assert ids_in(pages(ReplaySource(posts, clock), ask("flood"))) == ["1"]


@pytest.mark.parametrize("kind", [kind for kind in DOUBLES if kind != "vk"])  # which names none
def test_languages_and_reposts_are_filtered(network):
    source, double = network
    query = ask("#flood", languages=("de",), reposts=False)
    assert ids_in(pages(source, query, size=40)) == expected(double, query) != expected(double)


@every_source
def test_a_page_covers_only_what_has_been_returned(network, clock):
    source, double = network
    chance = random.Random(1)
    for _ in range(4):
        window = Span(*sorted(START + second for second in chance.sample(range(HOUR), 2)))
        size = chance.choice((source.capabilities.page_sizes[0] + 2, 10))
        returned, start = set(), window.end
        for page in pages(source, window=window, size=size, clock=clock):
            returned |= set(ids_in([page]))
            assert len(page.posts) <= size
            assert window.start <= page.covered.start <= start
            assert returned >= set(expected(double, window=page.covered))
            start = page.covered.start
        assert page.covered == window


@every_source
def test_a_run_resumes_from_its_coverage_without_its_token(network, clock):
    source, double = network
    run = pages(source, clock=clock)
    done = [next(run) for _ in range(4)]
    assert WINDOW.start < done[-1].covered.start < WINDOW.end
    done += pages(source, window=Span(WINDOW.start, done[-1].covered.start), clock=clock)
    assert sorted(set(ids_in(done))) == expected(double)


@every_source
def test_posts_arrive_whole(network):
    source, double = network
    fed = {double.id_of(one): one for one in double.posts}
    found = [one for page in pages(source, size=40) for one in page.posts]
    assert found
    for one in found:
        assert (one.text, one.created_at) == (fed[one.id].text, fed[one.id].created_at)
        assert (one.platform, one.links) == (source.platform, fed[one.id].links)
        assert one.author_id


@pytest.mark.parametrize("kind", ["x", "replay"])
def test_counts_agree_with_search(network):
    source, double = network
    window = Span(START - 100, START + HOUR + 100)
    hours = [one.created_at // HOUR for one in matching(double.posts, FLOOD, window)]
    assert source.count(FLOOD, window) == {hour: hours.count(hour) for hour in hours}


@live
def test_lookup_tells_what_is_gone_and_how_the_rest_is_doing(network):
    source, double = network
    source.verify()
    list(pages(source, size=40))
    gone, *kept = matching(double.posts, FLOOD)[: source.capabilities.lookup_size]
    double.delete(gone)
    ids = [double.id_of(one) for one in kept]
    found = source.lookup([double.id_of(gone), *ids])
    assert found.gone == (double.id_of(gone),)
    assert [one.id for one in found.posts] == ids
    assert found.engagement == dict.fromkeys(ids, (1, 2, 3))
    assert source.lookup(["from an imported file"]).gone == ()


@live
def test_nothing_is_lost_when_many_requests_fail(kind, connect, clock):
    source, double = connect(kind, timeout=0.3)
    double.fail = 0.3
    double.script.extend(FAULTS)
    assert ids_in(pages(source, clock=clock)) == expected(double)
    assert double.meter.faults >= len(FAULTS)


@over_http
def test_a_search_is_one_request(network):
    source, double = network
    source.verify()
    double.script.append("5xx")
    before = double.meter.requests
    with pytest.raises(TemporaryError):
        source.search(FLOOD, WINDOW, 10)
    source.search(FLOOD, WINDOW, 10)
    assert double.meter.requests == before + 2


@over_http
@pytest.mark.parametrize("body", [b"<html>Log in to the wifi</html>", {}, b"", b"null"])
def test_a_strange_success_is_not_an_empty_window(network, body):
    source, double = network
    source.verify()
    double.script.append(Answer(200, body))
    with pytest.raises(TemporaryError):
        source.search(FLOOD, WINDOW, 10)


@live
def test_topics_can_share_a_source(network, clock):
    source, double = network
    queries = QUERIES[:5]
    with ThreadPoolExecutor(5) as pool:
        runs = pool.map(lambda query: ids_in(pages(source, query, size=40, clock=clock)), queries)
        assert list(runs) == [expected(double, query) for query in queries]


@pytest.mark.parametrize("kind", ["x", "mastodon-tags", "vk"])
def test_a_source_stops_before_the_server_has_to_refuse(kind, connect):
    source, double = connect(kind, [post(1, START)])
    with pytest.raises(TemporaryError) as limited:
        for _ in range(500):
            source.search(FLOOD, WINDOW, 10)
    assert limited.value.retry_after > 60
    assert double.meter.limited == 0


@with_secret
def test_a_revoked_secret_is_permanent(network):
    source, double = network
    double.revoked = True
    for call in (source.verify, lambda: source.search(FLOOD, WINDOW, 10)):
        with pytest.raises(PermanentError, match=f"^{source.name}: ") as refusal:
            call()
        assert not refusal.value.maybe_billed


@with_secret
def test_secrets_reach_no_log_error_or_address(network, caplog):
    source, double = network
    caplog.set_level(logging.DEBUG)
    source.verify()
    echo = f"bad token {double.secret}"
    body = {"detail": echo, "message": echo, "error": echo}
    if source.name == "vk":
        body = {"error": {"error_code": 5, "error_msg": echo}}
    double.script.append(Answer(403, body, {"X-Echo": echo}))
    with pytest.raises(SourceError, match=r"bad token \[secret\]") as refusal:
        source.search(FLOOD, WINDOW, 10)
    addresses = [(request.path, request.params) for request in double.requests]
    written = f"{caplog.text} {refusal.value!r} {addresses} {source!r} {source.credential}"
    for secret in (double.secret, *getattr(double, "tokens", ())):
        assert secret not in written
