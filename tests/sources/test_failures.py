"""Twelve ways in which other collectors have stopped or lost posts, and their relatives."""

import socket
import stat

import pytest

from knowledge.errors import PermanentError, TemporaryError
from knowledge.times import DAY, HOUR, Span
from managed.sources import transport
from tests.doubles.base import Answer, stamp
from tests.doubles.x import problem
from tests.sources.stage import FLOOD, NOW, START, WINDOW, ids_in, matching, pages, post, real


def all_of(double):
    return sorted(map(double.id_of, matching(double.posts, FLOOD)))


def test_the_monthly_cap_is_told_from_the_rate_limit(connect):
    source, double = connect("x")
    spent = {"x-rate-limit-remaining": 0, "x-rate-limit-reset": NOW + 600}
    double.script.append(Answer(429, problem(429, "usage-capped").body, spent))
    with pytest.raises(PermanentError, match="monthly cap"):
        source.search(FLOOD, WINDOW, 10)
    double.script.append(Answer(429, {"errors": [{"code": 88}]}, spent))
    with pytest.raises(TemporaryError) as limited:
        source.search(FLOOD, WINDOW, 10)
    assert limited.value.retry_after == 600


def test_archive_paging_keeps_to_a_request_a_second(connect, clock):
    source, double = connect("x", archive=True)
    assert ids_in(pages(source)) == all_of(double)
    assert double.meter.limited == 0
    plenty = {"x-rate-limit-remaining": 280, "x-rate-limit-reset": int(clock()) + 900}
    double.script.append(Answer(429, {"title": "Too Many Requests"}, plenty))
    with pytest.raises(TemporaryError) as limited:
        source.search(FLOOD, WINDOW, 10)
    assert limited.value.retry_after == 1


@pytest.mark.parametrize("fault", ["reset", "hang", "trickle", "truncated"])
def test_a_lost_reply_is_temporary_and_may_have_been_billed(connect, fault):
    source, double = connect("x", timeout=0.4)
    double.script.append(fault)
    with pytest.raises(TemporaryError) as lost:
        source.search(FLOOD, WINDOW, 10)
    assert lost.value.maybe_billed
    assert double.meter.reads == 10


def test_an_endless_reply_is_cut_off(connect, monkeypatch):
    source, _ = connect("x")
    monkeypatch.setattr(transport, "MOST_BYTES", 100)
    with pytest.raises(TemporaryError, match="reply is over"):
        source.search(FLOOD, WINDOW, 10)


def test_an_empty_page_neither_ends_a_search_nor_loses_its_place(connect):
    source, double = connect("x")
    run = pages(source)
    page = [next(run) for _ in range(4)][-1]
    same_place = page.next_token.split()[-1]
    double.script.append(Answer(200, {"meta": {"result_count": 0, "next_token": same_place}}))
    empty = next(run)
    assert (empty.posts, empty.covered) == ((), page.covered)
    assert list(run)[-1].covered == WINDOW


def test_x_is_sent_one_kind_of_bound_and_only_what_it_allows(connect):
    source, double = connect("x")
    last = list(pages(source, window=Span(NOW - 8 * DAY, NOW), size=10))[-1]
    assert last.covered == Span(NOW - 7 * DAY + 60, NOW - 15)
    assert not any({"since_id", "until_id"} & one.params.keys() for one in double.requests)


def test_an_error_inside_the_stream_leads_to_a_new_connection(connect):
    source, double = connect("jetstream")
    double.script.append(Answer(101, [{"errors": [{"title": "operational-disconnect"}]}]))
    with pytest.raises(TemporaryError, match="operational-disconnect"):
        source.search(FLOOD, WINDOW, 10)
    assert ids_in(pages(source)) == all_of(double)


def test_a_failure_to_connect_is_raised_at_once_and_costs_nothing(connect, reopen):
    _, double = connect("x")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        closed = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        for url in (closed, double.url.replace("http", "https")):
            with pytest.raises(TemporaryError, match=r"127\.0\.0\.1 failed") as failure:
                reopen(double, url=url, timeout=1).search(FLOOD, WINDOW, 10)
            assert not failure.value.maybe_billed


def test_a_token_does_not_follow_a_redirect(connect):
    source, double = connect("mastodon")
    double.script.append(Answer(302, b"", {"Location": f"{double.url}/elsewhere"}))
    with pytest.raises(PermanentError, match="redirects"):
        source.search(FLOOD, WINDOW, 10)
    assert double.meter.requests == 1


def test_one_odd_post_does_not_lose_its_page(connect):
    source, double = connect("bluesky", [post(0, START, "#flood half an emoji \ud83d")])
    source.verify()
    assert [one.text for one in source.search(FLOOD, WINDOW, 10).posts] == [
        "#flood half an emoji ?"
    ]
    (reply,) = real("bluesky/search-posts.json")
    for view in reply["posts"]:
        view["record"]["text"] += " #flood"
    reply["posts"][0]["record"]["embed"] = {"$type": "app.bsky.embed.unheardOf", "items": [1]}
    reply["posts"][1]["record"] = None
    double.script.append(Answer(200, reply))
    page = source.search(FLOOD, WINDOW, 25)
    assert (len(page.posts), page.unreadable) == (24, ("a post has no text",))


def test_every_renewed_login_survives_a_restart(connect, reopen, clock, tmp_path):
    source, double = connect("bluesky")
    for _ in range(4):
        assert source.search(FLOOD, WINDOW, 10).posts
        clock.sleep(3 * HOUR)  # by when the last pair but one is dead
        source = reopen(double)
    assert double.logins == 1
    (file,) = (tmp_path / "state").iterdir()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert double.secret not in file.read_text()


@pytest.mark.parametrize("damage", ["file", "server"])
def test_a_lost_login_is_made_again(connect, reopen, clock, tmp_path, damage):
    source, double = connect("bluesky")
    source.verify()
    if damage == "file":
        next((tmp_path / "state").iterdir()).write_text('{"server": ')
    else:
        double.tokens = dict.fromkeys(double.tokens, 0)
    assert ids_in(pages(reopen(double), clock=clock)) == all_of(double)
    assert double.logins == 2


def test_bluesky_serves_its_second_page(connect):
    source, double = connect("bluesky")
    assert ids_in(pages(source)) == all_of(double)
    later = [request for request in double.requests if request.get("cursor")]
    assert later
    assert all(request.token for request in later)


@pytest.mark.parametrize(
    ("headers", "wait"),
    [
        ({"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": stamp(NOW + 90)}, 90),
        ({"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": NOW + 90}, 90),
        ({"X-RateLimit-Reset": "90"}, 90),
        ({"Retry-After": "Thu, 28 May 2026 21:11:30 GMT"}, 90),
        ({"X-RateLimit-Remaining": "", "X-RateLimit-Reset": "bald, ja"}, 60),
        ({"X-RateLimit-Reset": "nan"}, 60),
        ({"X-RateLimit-Reset": NOW + 900 * DAY}, HOUR),
        ({}, 60),
    ],
)
def test_throttling_is_read_in_any_language_and_format(connect, headers, wait):
    source, double = connect("mastodon-tags")
    double.script.append(Answer(429, {"error": "Zu viele Anfragen"}, headers))
    for _ in range(2):
        with pytest.raises(TemporaryError) as limited:
            source.search(FLOOD, WINDOW, 10)
        assert limited.value.retry_after == wait
    assert double.meter.requests == 1


@pytest.mark.parametrize("date", [stamp(START + 5)[:-1], stamp(NOW + DAY), "1999-01-01T00:00:00Z"])
def test_a_zoneless_or_impossible_date_moves_no_cursor(connect, date):
    source, double = connect("x")
    good = {"id": "2", "text": "#flood", "created_at": stamp(START + 3_000)}
    odd = {"id": "1", "text": "#flood", "created_at": date}
    double.script.append(Answer(200, {"data": [good, odd], "meta": {"next_token": "b1"}}))
    page = source.search(FLOOD, WINDOW, 10)
    assert len(page.posts) == 2
    assert page.covered == Span(START + 3_001, WINDOW.end)
