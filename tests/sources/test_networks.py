"""What is particular to X, Bluesky's search, Mastodon and VK."""

import pytest

from knowledge.errors import PermanentError, QueryRefusedError, TemporaryError
from knowledge.query import Clause, Query
from knowledge.times import DAY, Span
from managed.sources.x import compile_query
from tests.doubles import vk
from tests.doubles.base import Answer, stamp
from tests.doubles.x import problem
from tests.sources.stage import FLOOD, NOW, START, WINDOW, ask, ids_in, pages, post, real


@pytest.mark.parametrize(
    ("query", "written"),
    [
        (
            ask("#a b -c", '"d e"', without=("f",), reposts=False),
            '(#a b -c OR "d e") -f -is:retweet',
        ),
        (ask("or and"), '"and" "or"'),
        (ask("#बाढ़"), "#बाढ़"),
        (Query((Clause(("東京 タワー",)),)), '"東京タワー"'),
        (ask("from:@bbc url:bbc.co.uk"), 'from:bbc url:"bbc.co.uk"'),
        (Query((Clause(('from:a" OR (b',)),)), 'from:"a  OR (b"'),
        (ask("a", languages=("he",)), "a (lang:iw OR lang:und OR lang:qht OR lang:qme)"),
    ],
)
def test_queries_in_the_grammar_of_x(query, written):
    assert compile_query(query) == written


def test_x_bills_what_its_replies_say(connect):
    source, double = connect("x")
    said = sum(len(page.posts) * page.post_price + page.extra_dollars for page in pages(source))
    source.count(FLOOD, WINDOW)
    source.verify()
    said += source.capabilities.count_price + source.lookup([double.id_at(0)]).dollars
    assert double.meter.dollars == pytest.approx(said)


def test_x_keeps_and_accounts_for_every_post_that_it_billed(connect):
    source, double = connect("x", post_price=0.01)
    (reply,) = real("twarc/brexit.jsonl")
    del reply["data"][0]["text"]
    double.script.append(Answer(200, reply))
    page = source.search(FLOOD, WINDOW, 100)
    assert (len(page.posts), page.post_price, page.extra_dollars) == (99, 0.01, 0.01)


def test_x_is_never_asked_for_more_than_was_reserved(connect):
    source, double = connect("x", archive=True)
    with pytest.raises(QueryRefusedError):
        source.search(FLOOD, WINDOW, 9)
    with pytest.raises(QueryRefusedError):
        source.count(FLOOD, Span(START - 40 * DAY, START))
    assert double.meter.requests == 0


def test_the_cap_on_x_outlives_its_token(connect, reopen):
    source, double = connect("x", cap={"reads": 5, "per": "day"})
    double.secret = "rotated-token"
    assert reopen(double).credential == source.credential
    assert str(source.cap) == "5 reads a day"


def test_both_vocabularies_of_x_read_alike(connect):
    long = post(1, START, "#flood " + "word " * 80, repost_of="7")
    source, double = connect("x", [long])
    for double.new_vocabulary in (False, True):
        (found,) = source.search(FLOOD, WINDOW, 10).posts
        assert (found.text, found.repost_of) == (long.text, "7")
        assert sum(source.count(FLOOD, WINDOW).values()) == 1
    assert source.search(ask("#flood", reposts=False), WINDOW, 10).posts == ()


def test_real_counts_are_read_by_the_hour(connect):
    source, double = connect("x")
    reply = real("twarc/counts.jsonl")[0]
    double.script.append(Answer(200, reply))
    assert sum(source.count(FLOOD, WINDOW).values()) == reply["meta"]["total_tweet_count"]


def test_a_version_that_an_edit_replaced_is_gone(connect):
    source, double = connect("x")
    old = {"id": "1", "text": "a", "created_at": stamp(START), "edit_history_tweet_ids": ["1", "2"]}
    double.script.append(Answer(200, {"data": [old]}))
    found = source.lookup(["1"])
    assert (found.posts, found.gone, found.dollars) == ((), ("1",), 0.005)


@pytest.mark.parametrize(
    ("kind", "answer", "error"),
    [
        ("x", problem(402, "credits-depleted"), PermanentError),
        ("x", problem(403, "spend-cap-reached"), PermanentError),
        ("x", problem(403, "client-forbidden"), PermanentError),
        ("x", problem(400, "invalid-request"), QueryRefusedError),
        ("x", problem(400, "invalid-request", "Invalid 'start_time'"), TemporaryError),
        ("x", problem(400, "invalid-request", "Invalid 'end_time'"), TemporaryError),
        ("x", Answer(503, b""), TemporaryError),
        ("bluesky", Answer(400, {"error": "BadQueryString"}), QueryRefusedError),
        ("bluesky", Answer(400, {"error": "AccountTakedown"}), PermanentError),
        ("bluesky", Answer(403, b"<html></html>"), TemporaryError),
        ("mastodon-tags", Answer(422, {"error": "?"}), PermanentError),
        ("vk", vk.error(10), TemporaryError),
        ("vk", vk.error(29), TemporaryError),
        ("vk", vk.error(14), PermanentError),
        ("vk", vk.error(100), QueryRefusedError),
    ],
)
def test_refusals_are_sorted_by_what_should_happen_next(connect, kind, answer, error):
    source, double = connect(kind)
    source.verify()
    double.script.append(answer)
    with pytest.raises(error) as refusal:
        source.search(FLOOD, WINDOW, 10)
    assert not refusal.value.maybe_billed


def test_vk_reaches_past_its_thousand_results(connect):
    posts = [post(number, START + number // 3) for number in range(2_300)]
    source, double = connect("vk", posts)
    assert ids_in(pages(source, size=200)) == sorted(map(double.id_of, posts))


def test_a_second_too_full_to_reach_is_reported_and_passed(connect):
    posts = [post(0, START), *(post(number, START + 9) for number in range(1, 1_100))]
    source, double = connect("vk", posts)
    run = list(pages(source, size=200))
    assert double.id_of(posts[0]) in ids_in(run)
    assert [reason for page in run for reason in page.unreadable if "more than" in reason]


def test_bluesky_reaches_past_the_end_of_its_cursor(connect):
    posts = [post(number, START + number // 3) for number in range(1_500)]
    source, double = connect("bluesky", posts)
    double.reach = 1_200
    assert ids_in(pages(source, size=100)) == sorted(map(double.id_of, posts))


def test_a_token_in_the_environment_is_not_sent_to_any_server_named(connect, monkeypatch):
    monkeypatch.setenv("MASTODON_TOKEN", "for-another-server")
    source, double = connect("mastodon-tags")
    source.verify()
    assert {request.token for request in double.requests} == {""}


@pytest.mark.parametrize("feeds", ["disabled", "authenticated"])
def test_closed_timelines_are_found_out(connect, feeds):
    source, double = connect("mastodon-tags")
    double.feeds = feeds
    with pytest.raises(PermanentError, match="closed its hashtag timelines"):
        source.verify()


def test_a_search_outage_does_not_pass_for_silence(connect):
    source, double = connect("mastodon")
    assert source.search(ask("river"), WINDOW, 10).posts
    double.search_is_down = True
    with pytest.raises(TemporaryError, match="search is down"):
        source.search(ask("river"), Span(WINDOW.end, NOW), 10)
    with pytest.raises(PermanentError, match="no full-text search"):
        source.verify()


def test_a_deletion_between_pages_hides_no_other_post(connect):
    posts = [post(number, START + number) for number in range(25)]
    source, double = connect("mastodon", posts)
    run = pages(source, ask("river"))
    first = next(run)
    double.delete(posts[-1])
    assert ids_in([first, *run]) == sorted(map(double.id_of, posts))


def test_private_posts_are_never_collected(connect):
    source, double = connect("mastodon", [post(1, START)])
    private = {**double.status_at(1), "visibility": "direct"}
    double.script.append(Answer(200, {"statuses": [private]}))
    assert source.search(ask("river"), WINDOW, 10).posts == ()


def test_a_post_that_reached_the_server_late_is_kept(connect):
    source, double = connect("mastodon-tags", [post(1, START)])
    double.script.append(Answer(200, [{**double.status_at(1), "created_at": stamp(START - DAY)}]))
    assert [one.created_at for one in source.search(FLOOD, WINDOW, 10).posts] == [START - DAY]


def test_a_server_with_other_ids_is_paged_by_date(connect):
    source, double = connect("mastodon-tags", [post(1, START - 5), post(2, START + 5)])
    statuses = [{**double.status_at(row), "id": f"01HZX{row}"} for row in (2, 1)]
    double.script.append(Answer(200, statuses))
    page = source.search(FLOOD, WINDOW, 10)
    assert (ids_in([page]), page.covered) == ([double.id_at(2)], WINDOW)


def test_mastodon_looks_posts_up_after_a_restart(connect, reopen):
    source, double = connect("mastodon-tags")
    ids = ids_in([source.search(FLOOD, WINDOW, 20)])
    assert ids
    assert ids_in([reopen(double).lookup(ids)]) == ids
