import csv
import gzip
import json
import random
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import networkx as nx
import pyarrow.parquet as pq
import pytest

from console.data_commands import Format, Verdict, export_posts, import_posts
from console.exports import replacing
from knowledge import records
from knowledge.errors import InputError
from knowledge.pseudonyms import Pseudonyms
from knowledge.store import posts, schema
from knowledge.store.database import Database
from knowledge.store.erasure import erase
from knowledge.times import DAY

START = datetime(2024, 3, 1, tzinfo=UTC).timestamp()
URI = "at://did:plc:alice/app.bsky.feed.post/3k"
TEXTS = ['=cmd|"x"', '@bob.bsky.social <b>&\n"ä", \x1b[31m\x9b', "no", "spam", "withdrawn"]
IDS = ["1440716895355764743", URI, "3", "4", "5"]


@pytest.fixture
def store(tmp_path):
    """Five posts, a day apart: two delivered, and one each rejected, quarantined and erased."""
    database = Database(tmp_path / "store")
    batch = [
        records.Post(
            "x", id_, START + n * DAY, "did:plc:alice", text, "Alice", url=f"https://s/{id_}"
        )
        for n, (id_, text) in enumerate(zip(IDS, TEXTS, strict=True))
    ]
    with database.write() as connection:
        topic = {"topic": "flood", "policy": {}, "paused": False, "created_at": 0}
        connection.execute(schema.topics.insert(), topic)
        number = posts.save(connection, batch).numbers
        catches = [posts.Catch(number[p.id], p, ["from:alice"], p.id == URI) for p in batch]
        posts.hold(connection, "flood", "x", START, catches)
        verdicts = [
            records.Verdict(number[id_], 0.75, id_ != "3", "bot" if id_ == "4" else None, 2.5)
            for id_ in IDS
        ]
        posts.judge(connection, "flood", verdicts)
        erase(connection, "x", ["5"], START)
    yield database
    database.close()


@pytest.fixture
def export(store, tmp_path):
    def export(name, **options):
        export_posts(tmp_path / name, store=store.folder, **options)
        return tmp_path / name

    return export


def lines_of(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, IDS[:2]),
        ({"verdict": Verdict.REJECTED}, ["3"]),
        ({"verdict": Verdict.QUARANTINED}, ["4"]),
        ({"verdict": Verdict.ALL}, IDS[:4]),
        ({"verdict": Verdict.ALL, "since": "2024-03-02", "until": "3 March 2024"}, IDS[1:3]),
        ({"until": "2024-03-02T00:00Z"}, IDS[:1]),
        ({"since": "2025-01-01"}, []),
    ],
)
def test_selection(export, options, expected):
    assert export("out.txt", **options).read_text().split() == expected


def test_jsonl_is_exact_and_holds_no_escape_codes(export):
    path = export("out.jsonl", verdict=Verdict.ALL)
    found = lines_of(path)
    assert [post["text"] for post in found] == TEXTS[:4]
    assert [post["relevant"] for post in found] == [True, True, False, False]
    wanted = {"score": 0.75, "clause": "from:alice", "by_seed": True, "weight": 2.5}
    assert wanted.items() <= found[1].items()
    assert not {"\x1b", "\x9b"} & set(path.read_text(encoding="utf-8"))
    packed = export("out.jsonl.gz", verdict=Verdict.ALL)
    assert gzip.decompress(packed.read_bytes()) == path.read_bytes()


def test_csv_suits_4cat_and_holds_no_formula(export, tmp_path):
    with export("out.CSV").open(newline="", encoding="utf-8") as file:
        header, first, second = csv.reader(file)
    assert header[:5] == ["id", "thread_id", "author", "body", "timestamp"]
    assert first[:5] == [IDS[0], IDS[0], "Alice", '\'=cmd|"x"', "2024-03-01 00:00:00"]
    assert second[3] == '\'@bob.bsky.social <b>&\n"ä", \ufffd[31m\ufffd'

    import_posts([tmp_path / "out.CSV"], "again", tmp_path / "other")
    export_posts(tmp_path / "again.jsonl", store=tmp_path / "other")
    again = lines_of(tmp_path / "again.jsonl")[0]
    assert (again["id"], again["text"], again["author_name"]) == (IDS[0], TEXTS[0], "Alice")


def test_parquet_is_typed_even_when_empty(export):
    table = pq.read_table(export("out.parquet"))
    first = table.to_pylist()[0]
    assert (first["id"], first["created_at"].timestamp(), first["weight"]) == (IDS[0], START, 2.5)
    assert (first["relevant"], first["links"]) == (True, [])
    assert pq.read_table(export("none.parquet", since="2030-01-01")).schema == table.schema


def test_gexf_holds_the_trackers_graph(store, export):
    graph = nx.Graph([("#flood", "from:Alice Doe", {"weight": 2}), ("#flood", "<a>&\x01")])
    track = dict.fromkeys(("source", "platform", "credential", "health", "summary"), "x")
    track |= {"topic": "flood", "began_at": 0, "memory": {}}
    with store.write() as connection:
        stored = nx.node_link_data(graph, edges="edges")
        connection.execute(schema.tracks.insert(), {**track, "graph": stored})
    found = nx.read_gexf(export("out.gexf"))
    assert set(found) == {"#flood", "from:Alice Doe", "<a>&\ufffd"}
    assert found.edges["#flood", "from:Alice Doe"]["weight"] == 2
    disguised = export("out.gexf", pseudonyms=True).read_text(encoding="utf-8")
    assert "from:user_" in disguised
    assert "Doe" not in disguised


def test_gexf_of_an_import_is_built_from_its_posts(tmp_path):
    rows = [f"2024-01-01,p{n},the levee broke #flood w{n}" for n in range(6)]
    (tmp_path / "in.csv").write_text("\n".join(["date,author,text", *rows]))
    import_posts([tmp_path / "in.csv"], "t", tmp_path)
    export_posts(tmp_path / "out", format_=Format.GEXF, store=tmp_path)
    graph = nx.read_gexf(tmp_path / "out")
    assert graph.has_edge("#flood", "levee")
    assert "the" not in graph


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("out.xlsx", {}, "no format is called .xlsx"),
        ("out.csv", {"topic": "fire"}, "store holds flood"),
        ("out.csv", {"since": "2024-02-01", "until": "2024-01-01"}, "later than"),
        ("store/topictrack.db", {"format_": Format.CSV}, "store's own file"),
    ],
)
def test_refusals(export, name, options, cause):
    with pytest.raises(InputError, match=cause):
        export(name, **options)


def test_a_failed_write_keeps_the_good_file(tmp_path):
    (tmp_path / "out").write_text("good")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "out") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["good"]


def test_pseudonyms_hide_everyone_and_follow_the_key(store, export, tmp_path):
    first = export("out.jsonl", pseudonyms=True).read_text(encoding="utf-8")
    assert "alice" not in first.lower()
    assert "bob" not in first
    post = lines_of(tmp_path / "out.jsonl")[0]
    assert post["clause"] == f"from:{post['author_name']}"
    if not store.is_shared:
        assert (store.folder / "pseudonyms.key").stat().st_mode & 0o777 == 0o600
    assert export("out.jsonl", pseudonyms=True).read_text(encoding="utf-8") == first

    (tmp_path / "key").write_text("short")
    with pytest.raises(InputError, match="could be guessed"):
        export("out.jsonl", key_file=tmp_path / "key")
    (tmp_path / "key").write_text("a key of the user's own")
    own = lines_of(export("out.jsonl", key_file=tmp_path / "key"))[0]
    assert own["author_name"] not in (post["author_name"], "Alice")


PERSONAL = [
    *(
        "@Jdoe",
        "RT@jdoe:",
        ".@jdoe",
        "＠jdoe",
        "@jdoe@jdoe.example",
        "@me.jdoe.com",
        "jdoe@mail.org",
    ),
    *("from:jdoe", "-from:@jdoe", '"from:Jo jdoe"', "from:https://social.example/@jdoe"),
    *("did:plc:jdoe", "at://did:plc:jdoe/app.bsky.feed.post/3k", "[id777|jdoe]", "-777_12"),
    *("https://x.com/jdoe/status/1", "HTTP://Mobile.Twitter.com/jdoe", "twitter.com/jdoe"),
    *("https://bsky.app/profile/jdoe/post/1", "https://vk.ru/wall-777_12", "social.example/@jdoe"),
    *("https://social.example/users/jdoe/statuses/1", "https://t.co/jdoe"),
]


def test_no_form_of_a_person_survives_in_any_company():
    pseudonyms, dice = Pseudonyms(b"key"), random.Random(1)
    for _ in range(500):
        text = dice.choice([" ", ", ", "\n", ") OR ("]).join(dice.sample(PERSONAL, 3))
        disguised = pseudonyms.text(text)
        assert "jdoe" not in disguised.lower(), text
        assert "777_" not in disguised, text


def test_one_person_has_one_pseudonym_and_the_rest_is_kept():
    pseudonyms = Pseudonyms(b"key")
    jo = pseudonyms.author("Jo")
    rest = "at 10:30 #yyc_2013 https://news.example/a_1?b=2 url:x.com"
    assert (
        pseudonyms.text(f"RT @JO: (from:jo), @jo. {rest}")
        == f"RT @{jo}: (from:{jo}), @{jo}. {rest}"
    )


def test_import_and_export_as_a_user_runs_them(tmp_path):
    def run(*arguments):
        command = [Path(sys.executable).with_name("topictrack"), *arguments, "--store", "store"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)

    (tmp_path / "a.csv").write_text("id,date,text\n1,2024-01-01,first\n2,never,second")
    (tmp_path / "b.csv").write_text("id,date,text\n1,2024-01-02,another with the same id")
    done = run("import", "a.csv", "b.csv", "a.csv", "b.csv", "--topic", "mine")
    assert "a.csv, line 3 skipped: 'never' is not a date" in done.stderr
    assert done.stdout.startswith("a.csv: 1 post, 1 new to mine; 1 malformed")
    assert "b.csv: 1 post, 0 new" in done.stdout
    found = [json.loads(line) for line in run("export").stdout.splitlines()]
    assert [post["text"] for post in found] == ["first", "another with the same id"]
    assert {(p["source"], p["relevant"], p["score"]) for p in found} == {("import", True, None)}
