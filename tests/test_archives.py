import gzip
import json
import random
from pathlib import Path

import pytest

from knowledge.errors import InputError
from knowledge.times import iso
from managed.archives import files, read_posts

SAMPLES = Path(__file__).parents[2] / "shared/data/formats"
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="../shared is absent")
ROWS = [
    {
        "id": "405406137988336272",
        "created_at": "2013-11-06T18:42:00Z",
        "author_id": "7",
        "text": "a",
    },
    {
        "id": "405406138129176169",
        "created_at": "2013-11-26T08:00:00Z",
        "author_id": "8",
        "text": "é",
    },
]
LINES = [json.dumps(row) for row in ROWS]
A, B = (row["id"] for row in ROWS)


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "posts"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        bad = []
        return list(read_posts(path, lambda number, _: bad.append(number))), bad

    return read


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(LINES),
        "\ufeff" + "\r\n\r\n".join(reversed(LINES)),
        gzip.compress("\n".join(LINES).encode()),
        json.dumps(ROWS),
        json.dumps({"posts": ROWS}, indent=2),
        "[\n" + ",\n".join(LINES) + "\n]",
        "\n".join(json.dumps(row, indent=1) for row in ROWS),
        f'{{"ID": {A}, "Timestamp": 1383763320000, "user_id": 7.0, "Body": "a"}}\n{LINES[1]}',
        f"id,created_at,author_id,text\n{A},11/6/2013 18:42,7,a\n{B},11/26/2013 8:00,8,é",
        f"Floods\n\nText;Created At;User ID;ID;\r a ;06/11/2013 18:42;7;{A};\r;;;;\r"
        f'"e\u0301";26/11/2013 08:00;8;{B};\r',
        f"id\tdate\ttime\tauthor\ttweet\n{A}\t2013-11-06\t18:42\t7\ta\n{B}\t26.11.2013\t8:00\t8\té",
    ],
    ids=range(11),
)
def test_the_same_posts_however_they_were_saved(read, content):
    posts, bad = read(content)
    assert bad == []
    assert sorted((p.platform, p.id, iso(p.created_at), p.author_id, p.text) for p in posts) == [
        ("file", *row.values()) for row in ROWS
    ]


def test_malformed_lines_are_numbered_and_skipped(read):
    wrong = [json.dumps({**ROWS[0], **change}) for change in ({"text": None}, {"created_at": "?"})]
    lines = ['{"id": "1", "te', LINES[0], "words", "12", "{}", *wrong, "[" * 9999, LINES[1]]
    posts, bad = read("\n".join(lines).encode() + b'\n{"text": "\xff"}')
    assert ([post.id for post in posts], bad) == ([A, B], [1, 3, 4, 5, 6, 7, 8, 10])


def test_what_python_writes_and_strict_json_forbids_costs_no_post(read):
    rows = [{**ROWS[0], "lang": float("nan")}, {**ROWS[1], "text": "cut \ud83c"}]
    posts, bad = read("\n".join(map(json.dumps, rows)))
    assert ([(p.text, p.language) for p in posts], bad) == ([("a", None), ("cut ?", None)], [])


def test_malformed_rows_are_numbered_and_skipped(read):
    posts, bad = read(
        'title\ndate,text\n2024-01-01,"two\nlines"\n2024-01-02,a,b\nsoon,c\n'
        '2024-01-03\n2024-01-04,"d"e\n2024-01-05,f'
    )
    assert ([post.text for post in posts], bad) == (["two\nlines", "f"], [5, 6, 7, 8])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("date,text\n01/02/2024,a\n03/02/2024,b", "line 2: 01/02/2024 is ambiguous"),
        ("date,text\n13/02/2024,a\n02/13/2024,b", "line 3: .*the other way round"),
        ("id,date,text\n4.05406E+17,2024-01-01,a", "line 2: .*rounded"),
        ("id;date;text\n4,05406E+17;2024-01-01;a", "line 2: .*rounded"),
        (f"id,date,text\n{A[:15]}000,2024-01-01,a\n{B[:15]}000,2024-01-01,b", "line 2: .*rounded"),
        (json.dumps({**ROWS[0], "id": float(A)}), "line 1: .*rounded"),
        ("date,text\n2024-01-01,é".encode("cp1252"), "line 2 is not UTF-8"),
        ("date,text\n2024-01-01,é".encode("utf-16"), "UTF-8"),
        ("id,words\n1,a", "header names a text"),
        (gzip.compress(LINES[0].encode())[:-9], "cut short"),
        ("[\n" * 100_000, "nests too deeply"),
    ],
    ids=range(11),
)
def test_a_doubtful_file_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(InputError, match=f"posts.*{cause}"):
        read(content)


def test_a_real_id_may_end_in_zeros(read):
    posts, _ = read(f"id,date,text\n{A[:12]}000000,2024-01-01,a\n{B},2024-01-01,b")
    assert [post.id for post in posts] == [f"{A[:12]}000000", B]


@pytest.mark.parametrize("content", ["x" * 2000, "[\n" + "1,\n" * 2000], ids=["line", "document"])
def test_size_is_limited(read, monkeypatch, content):
    monkeypatch.setattr(files, "MAX_CHARACTERS", 1000)
    with pytest.raises(InputError, match="over 1,000 characters"):
        read(gzip.compress(content.encode()))


def test_derived_ids_depend_on_the_post_alone(read):
    table, _ = read("date,text\n2024-01-01,a\n2024-01-01,b")
    lines, _ = read('{"time": 1704067200, "text": "b"}\n{"time": "1 Jan 2024", "text": "a"}')
    assert {p.text: p.id for p in table} == {p.text: p.id for p in lines}
    assert table[0].id != table[1].id


def test_a_damaged_file_gives_posts_or_words(read):
    dice = random.Random(1)
    table = f'id,date,text,author.username\n{A},2024-01-01,"a, b",c\n{B},13/01/2024,d,e\n'
    outcomes = set()
    for _ in range(600):
        content = bytearray(
            dice.choice([table, "\n".join(LINES), json.dumps(ROWS, indent=1)]), "utf8"
        )
        for _ in range(2):
            content[dice.randrange(len(content))] = dice.choice(b'\0\n\r",{}[]\\9-\xff')
        try:
            outcomes.add(len(read(bytes(content))[0]))
        except InputError:
            outcomes.add("refused")
    assert outcomes == {0, 1, 2, "refused"}


@needs_samples
@pytest.mark.parametrize(
    ("name", "platform", "count", "notices"),
    [
        ("twarc/brexit.jsonl", "x", 100, 0),
        ("twarc/flat.jsonl", "x", 100, 0),
        ("twarc/tweets_compliance.jsonl", "x", 0, 2),
        ("twitter-v1/sample-stream.jsonl", "x", 53, 97),
        ("bluesky/search-posts.json", "bluesky", 25, 0),
        ("jetstream/events.jsonl", "bluesky", 17, 1),
        ("mastodon/public-timeline.json", "mastodon", 20, 0),
        ("vk/Search_NextFrom_NotNull.json", "vk", 3, 0),
    ],
)
def test_real_archives(name, platform, count, notices):
    deleted = []
    posts = read_posts(SAMPLES / name, pytest.fail, on_deleted=lambda at, _: deleted.append(at))
    assert [post.platform for post in posts] == [platform] * count
    assert deleted == [platform] * notices


@needs_samples
def test_twarc_csv_gives_the_posts_of_the_json_it_was_made_from():
    table, lines = (
        set(read_posts(SAMPLES / "twarc" / name, pytest.fail, keep_raw=False))
        for name in ("brexit.csv", "brexit.jsonl")
    )
    assert len(table) == 100
    assert table == lines
