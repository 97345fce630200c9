"""The commands, on files, a loopback site and a store."""

import gzip
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import orjson
import pytest
import typer.testing

from console.main import app
from knowledge.errors import InputError, TopictrackError

TOPICTRACK = Path(sys.executable).with_name("topictrack")
RECORDS = [
    {"text": "Open day on 2 June", "posted": "2018-05-16"},
    {"text": "It was held on 2 June", "posted": "2018-06-10"},
    {"text": "You may win 3-1", "posted": "2018-05-16"},
    {"text": "Завтра концерт", "posted": "2018-05-16T23:30:00-05:00"},
    {"text": "Até 1 de julho", "posted": "2018-05-16"},
    {"text": "Sale today", "posted": "2018-05-16"},
    {"text": "2 червня 2018", "posted": None},
    {"text": "", "posted": "2018-05-16"},
]
VERDICTS = [
    ("outdated", "2018-06-02"),
    ("actual", "2018-06-02"),
    ("nodate", None),
    ("outdated", "2018-05-17"),
    ("actual", "2018-07-01"),
    ("actual", "2018-05-16"),
    ("outdated", "2018-06-02"),
    ("nodate", None),
]
LINES = b"\n".join(map(orjson.dumps, RECORDS))


def outdated(*arguments):
    words = ["outdated", "--json", "--today", "2018-07-01", *map(str, arguments)]
    result = typer.testing.CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return [orjson.loads(line) for line in result.stdout.splitlines()], result.stderr


def verdicts(lines):
    return [(line["verdict"], line["last_day"]) for line in lines]


def saved(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def page(body, title="Page", posted="2018-05-16"):
    meta = f'<meta property="article:published_time" content="{posted}">'
    return f"<html><head><title>{title}</title>{meta}</head><body>{body}</body></html>"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", LINES),
        ("a.txt", LINES),
        ("a.jsonl.gz", gzip.compress(LINES, mtime=0)),
        ("a.jsonl", b"\xef\xbb\xbf" + LINES.replace(b"\n", b"\r\n\r\n").replace(b"post", b"Post")),
        ("a.json", orjson.dumps(RECORDS, option=orjson.OPT_INDENT_2)),
        ("a.json", orjson.dumps({"posts": RECORDS})),
        (
            "a.csv",
            "Text;Posted\n```\n" + "\n".join(f"{r['text']};{r['posted'] or ''}" for r in RECORDS),
        ),
    ],
    ids=range(7),
)
def test_one_line_for_each_record_in_order(tmp_path, name, content):
    assert verdicts(outdated(saved(tmp_path, name, content))[0]) == VERDICTS


def test_a_bad_record_is_reported_and_stops_nothing(tmp_path):
    bad = b'{"text": \n[1]\n{"posted": "2018-05-16"}\n{"text": "2 June", "posted": "soon"}\n'
    lines, told = outdated(saved(tmp_path, "a.jsonl", bad + LINES))
    assert verdicts(lines) == VERDICTS and lines[0]["line"] == 5
    assert [f"line {number}:" in told for number in range(1, 6)] == [True] * 4 + [False]


def test_an_ambiguous_posting_date_is_settled_by_the_file_or_refused(tmp_path):
    first = '{"text": "tomorrow", "posted": "01/02/2018"}\n'
    with pytest.raises(InputError, match=r"line 1.*--day-first"):
        outdated(saved(tmp_path, "a.jsonl", first))
    assert outdated(tmp_path / "a.jsonl", "--month-first")[0][0]["last_day"] == "2018-01-03"
    settled = saved(tmp_path, "b.jsonl", first + first.replace("01/", "13/"))
    assert outdated(settled)[0][0]["last_day"] == "2018-02-02"


def test_a_networks_own_json_is_read(tmp_path):
    post = {"id": "7", "text": "Vigil tomorrow", "created_at": "2018-05-16T10:00:00.000Z"}
    lines, _ = outdated(saved(tmp_path, "a.json", orjson.dumps({"data": [post], "meta": {}})))
    assert (lines[0]["id"], *verdicts(lines)) == ("7", ("outdated", "2018-05-17"))


@pytest.mark.parametrize(
    "byline",
    [
        "Published on May 16, 2018 by the desk",
        "Last updated: 16.05.2018",
        "Опубліковано 16 травня 2018",
        "Обновлено: 16 мая 2018 г.",
        "Publicado em 16/05/2018",
    ],
)
def test_a_byline_dates_a_text_and_is_no_announcement(tmp_path, byline):
    saved(tmp_path, "a.txt", f"{byline}\nAll is well.")
    saved(tmp_path, "b.txt", f"Vigil tomorrow.\n{byline}")
    assert verdicts(outdated(tmp_path)[0]) == [("actual", "2018-05-16"), ("outdated", "2018-05-17")]


def test_a_folder_of_pages_and_texts(tmp_path):
    saved(tmp_path, "a.html", page("<p>Open on <b>2</b> June</p><script>'9 May 2030'</script>"))
    saved(tmp_path, "b/c.HTM", page("Welcome", title="Fair, 3 June", posted="2018-01-05"))
    saved(tmp_path, "b/d.md", "---\ntitle: Notes\ndate: 2018-05-16\n---\nNothing is planned.")
    saved(tmp_path, "b/e.txt", "See you tomorrow")
    saved(tmp_path, "b/f.json", "no records")
    saved(tmp_path, ".git/g.txt", "2 June 2018")
    saved(tmp_path, "h.png", b"\x89PNG")
    lines, told = outdated(tmp_path)
    assert [line["verdict"] for line in lines] == ["outdated", "outdated", "nodate", "nodate"]
    assert [line["field"] for line in lines[:2]] == ["text", "title"]
    assert told.count("Skipped") == 1 and "f.json" in told
    assert outdated(tmp_path, "--posted", "2018-05-16")[0][3]["last_day"] == "2018-05-17"
    by_age, _ = outdated(tmp_path, "--fields", "created", "--before", "2018-02-01")
    assert [line["verdict"] for line in by_age] == ["actual", "outdated", "actual", "nodate"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--fields", "body"], "--fields takes"),
        (["--fields", "edited"], "need each other"),
        (["--before", "soon"], "not a date"),
        ([], "no file or folder"),
    ],
)
def test_a_mistake_is_told_in_words(tmp_path, arguments, cause):
    with pytest.raises(InputError, match=cause):
        outdated(tmp_path / "absent", *arguments)


@pytest.fixture
def site(tmp_path):
    links = "".join(f'<a href="{to}">x</a>' for to in ("fair.html", "gone", "/about.html", "no/"))
    saved(tmp_path, "news/index.html", page(links))
    saved(tmp_path, "news/fair.html", page('Fair on 2 June <a href="./">back</a>'))
    saved(tmp_path, "news/no/index.html", page("2 June"))
    saved(tmp_path, "about.html", page("2 June"))
    saved(tmp_path, "robots.txt", "User-agent: *\nDisallow: /news/no")
    handler = type("Quiet", (SimpleHTTPRequestHandler,), {"log_message": lambda *_: None})
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_page_and_those_nested_under_it(site):
    assert verdicts(outdated(f"{site}/news", "--delay", 0)[0]) == [("nodate", None)]
    lines, told = outdated(f"{site}/news", "--nested", "--delay", 0)
    assert {line["source"].removeprefix(site): line["verdict"] for line in lines} == {
        "/news/": "nodate",
        "/news/fair.html": "outdated",
    }
    assert "404" in told and "robots.txt" in told
    assert "raise --pages" in outdated(f"{site}/news", "--nested", "--pages", 2, "--delay", 0)[1]
    with pytest.raises(TopictrackError, match="404"):
        outdated(f"{site}/gone", "--delay", 0)


def test_a_policys_rules_from_dry_run_to_the_exported_archive(tmp_path):
    def topictrack(*words):
        command = [TOPICTRACK, *words, "--store", tmp_path / "store"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    posts = saved(tmp_path, "a.jsonl", LINES.replace(b"posted", b"date"))
    policy = saved(
        tmp_path,
        "flood.yaml",
        "seeds: flood\noutdated:\n"
        "  - name: tidy\n    action: Move\n    fields: text\n"
        "  - {action: delete, start: 2199-01-01}\n",
    )
    topictrack("import", posts, "--topic", "flood")
    assert "would be moved to flood-archive" in topictrack("expire", policy, "--dry-run")
    report = orjson.loads(topictrack("expire", policy, "--json"))
    assert (report["label"], report["found"], report["dry_run"]) == ("tidy", 3, False)
    assert "Open day on 2 June" in topictrack("expiry-report", str(report["number"]))
    assert "Open day on 2 June" in topictrack("export", "--topic", "flood-archive")
    assert "Open day on 2 June" not in topictrack("export", "--topic", "flood")
