"""The job on a real Spark in local mode, with files as its input."""

import gzip
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import closing, nullcontext
from pathlib import Path

import pytest
from sqlalchemy import select
from typer.testing import CliRunner

from console.main import app
from knowledge.errors import InputError, TopictrackError
from knowledge.policies.file import load_policy
from knowledge.pseudonyms import Pseudonyms
from knowledge.records import Post
from knowledge.store import erasure, posts, schema, stories
from knowledge.times import iso
from managed.discovery.stream import Stream
from managed.portable_model import PortableModel
from managed.sources.simulated import SEED
from tests.discovery.test_discovery import Topic
from tests.tracking.rig import small_simulation

POSTS = small_simulation().posts
NEWS = "quarry trucks haul gravel to the causeway", "causeway gravel convoy leaves the quarry"
on_both_engines = pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)


def line(post):
    row = {"id": post.id, "created_at": iso(post.created_at), "author_id": post.author_id}
    return json.dumps(row | {"text": post.text}).encode() + b"\n"


def of_x(id_, text, **more):
    data = {"id": id_, "author_id": "7", "created_at": "2026-06-05T10:00:00.000Z", "text": text}
    return json.dumps({"data": data | more}).encode() + b"\n"


class Job:
    def __init__(self, folder, database, spark):
        self.database, self.spark = database, spark
        self.files, self.out = folder / "raw posts", folder / "out"
        self.files.mkdir()
        self.policy_file = folder / "flood.yaml"
        self.configure("files: raw posts")

    def configure(self, settings, rest=""):
        section = f"{{{settings}, out: out, batch_seconds: 0.5, refresh_minutes: 0}}"
        self.policy_file.write_text(f'seeds: ["{SEED}"]\nspark: {section}\n{rest}')
        self.policy = load_policy(self.policy_file)

    def add(self, name, lines, age=0):
        hidden = self.files / f".{name}"
        hidden.write_bytes((gzip.compress if name.endswith(".gz") else bytes)(b"".join(lines)))
        os.utime(hidden, (time.time() - age,) * 2)
        hidden.rename(self.files / name)

    def run(self):
        from managed.spark import job

        return job.run(self.policy, self.database, nullcontext(self.spark), once=True)

    def written(self, pattern="posts-*.jsonl"):
        files = sorted(self.out.glob(f"[0-9]*/{pattern}"))
        return [json.loads(one) for file in files for one in file.read_bytes().splitlines()]

    def in_one_process(self, batch):
        with self.database.read() as connection:
            model = PortableModel.from_store(connection, self.policy)
        assert model.panel
        least = self.policy.threshold
        return [(post, score) for post, _, score in model.judge(batch) if score >= least]

    @property
    def state(self):
        return json.loads((self.out / "_checkpoint" / "state.json").read_bytes())

    @property
    def news(self):
        with self.database.read() as connection:
            return connection.scalars(
                select(schema.journal.c.reason).filter_by(source="spark")
            ).all()


@pytest.fixture
def job(tmp_path, database, spark):
    return Job(tmp_path, database, spark)


def test_partitions_and_restarts_give_the_scores_and_keywords_of_one_process(
    job, tmp_path, monkeypatch
):
    from managed.spark import batches

    partitions, merge = [], batches.Batches._discover
    monkeypatch.setattr(
        batches.Batches,
        "_discover",
        lambda self, digests, gone: partitions.append(len(digests)) or merge(self, digests, gone),
    )
    expected, alone = {}, Topic(tmp_path / "alone")
    with closing(alone.database):
        for half, batch in enumerate((POSTS[:4_000], POSTS[4_000:])):
            for share in range(4):
                job.add(f"{half}-{share}.jsonl" + ".gz" * (share == 0), map(line, batch[share::4]))
            assert job.run()["posts"] == len(batch)
            found = job.in_one_process(batch)
            expected |= {post.id: score for post, score in found}
            alone.deliver([post.text for post, _ in found])
            assert dict(job.state["discovery"]["keywords"]) == alone.keywords != {}
        assert len(job.news) == len(alone.shown) > 0
    assert min(partitions) > 1
    assert len(job.written()) == len(expected) > 500
    assert {r["id"]: r["score"] for r in job.written()} == pytest.approx(expected, abs=1e-6)


def test_a_crash_at_any_step_loses_and_repeats_nothing(job, monkeypatch):
    from managed.spark.folder import Folder

    def crash(*_):
        raise OSError("the disk is gone")

    def crash_once_done(*arguments):
        suggest(*arguments)
        crash()

    from managed.spark.batches import Batches

    suggest = Batches._suggest
    job.add("first.jsonl", map(line, POSTS[:4_000]))
    for step in ((Folder, "commit", crash), (Folder, "show", crash)):
        with monkeypatch.context() as patch, pytest.raises(TopictrackError, match="disk is gone"):
            patch.setattr(*step)
            job.run()
        assert job.written() == []
    with monkeypatch.context() as patch, pytest.raises(TopictrackError, match="disk is gone"):
        patch.setattr(Batches, "_suggest", crash_once_done)
        job.run()
    job.add("from an archive.jsonl", map(line, POSTS[4_000:]), age=30 * 86_400)
    job.run()
    assert not job.run()
    wanted = sorted(post.id for post, _ in job.in_one_process(POSTS))
    assert sorted(record["id"] for record in job.written()) == wanted
    assert len(job.news) == len(set(job.news)) == job.state["discovery"]["counts"][1] > 0


@on_both_engines
def test_suggestions_reach_the_store_and_outlast_the_daemons_discovery(job):
    def keywords():
        with job.database.read() as connection:
            return dict(stories.keywords(connection, "flood"))

    own = keywords()
    told = [f"{n} {n * 7} {NEWS[n % 2]} {SEED} marlowick flood" for n in range(40)]
    job.add("new.jsonl", (line(Post("", str(n), 1.78e9, str(n), t)) for n, t in enumerate(told)))
    job.run()
    new = keywords().keys() - own.keys()
    assert own.keys() < keywords().keys()
    assert any("gravel" in term for term in new)
    Stream(job.database, "flood").catch_up(time.time())
    assert new < keywords().keys()
    shown = CliRunner().invoke(app, ["stories", "--store", str(job.database.location)])
    assert "gravel" in shown.stdout


@on_both_engines
def test_bad_lines_are_counted_and_deleted_posts_stay_out(job):
    said = f"{SEED} marlowick flood sandbags"
    with job.database.write() as connection:
        posts.save(connection, [Post("x", "3", 1.78e9, "7", said)])
        erasure.erase(connection, "x", ["3"], 0)
    repost = {"referenced_tweets": [{"type": "retweeted", "id": "2"}]}
    notice = b'{"delete": {"status": {"id_str": "2", "user_id_str": "7"}}}\n'
    good = [of_x(id_, f"{word} {said}") for id_, word in zip("1123", "aabc", strict=True)]
    bad = [b"{oops\n", b'{"text": "\xff"}\n', b"7\n", b'{"text": "undated"}\n']
    job.add("x.jsonl", [b"\xef\xbb\xbf", *good, b"\r\n", of_x("4", said, **repost), *bad, notice])
    assert job.run() == {"posts": 5, "on_topic": 1, "bad_lines": 4}
    [record] = job.written()
    assert (record["platform"], record["id"]) == ("x", "1")
    assert "raw" not in record
    assert job.written("deleted.jsonl") == [{"platform": "x", "id": "2"}]
    assert [kept[1][2] for kept in job.state["discovery"]["kept"]] == ["1"]
    assert not any(path.stat().st_mode & 0o077 for path in (job.out, *job.out.glob("0*/*")))

    with (job.files / "x.jsonl").open("ab") as file:
        file.write(of_x("5", said))
    with pytest.raises(InputError, match=r"raw posts/x\.jsonl changed after it was read"):
        job.run()


@on_both_engines
def test_pseudonyms_are_those_of_an_export(job):
    status = {"uri": "https://a.test/@alice/1", "created_at": "2026-06-05T10:00:00Z"}
    status |= {"content": f"{SEED} marlowick flood @alice", "account": {"acct": "alice"}}
    notice = {"did": "did:plc:alice", "time_us": 1, "kind": "commit"}
    notice["commit"] = {"operation": "delete", "collection": "app.bsky.feed.post", "rkey": "k"}
    job.configure("files: raw posts, pseudonyms: true")
    job.add("one.jsonl", [json.dumps(one).encode() + b"\n" for one in (status, notice)])
    job.run()
    [record], [deleted] = job.written(), job.written("deleted.jsonl")
    assert record["id"] == Pseudonyms.of(job.database).post_id(status["uri"])
    assert "alice" not in str([record, deleted])
    job.configure("files: raw posts")
    with pytest.raises(InputError, match="differs in its `pseudonyms`"):
        job.run()


def test_a_damaged_file_is_named_and_the_job_goes_on_without_it(job):
    job.add("whole.jsonl", [of_x("1", f"{SEED} marlowick flood")])
    (job.files / "cut.jsonl.gz").write_bytes(gzip.compress(b"".join(map(line, POSTS)))[:5_000])
    with pytest.raises(TopictrackError, match=r"cut\.jsonl\.gz"):
        job.run()
    (job.files / "cut.jsonl.gz").unlink()
    assert job.run()["on_topic"] == 1

    (job.files / "other").mkdir()
    job.configure("files: raw posts/other")
    with pytest.raises(InputError, match="differs in its input"):
        job.run()
    (job.out / "_checkpoint").rename(job.files / "other" / "moved")
    with pytest.raises(InputError, match="no checkpoint"):
        job.run()


def test_kafka_gets_sparks_options_and_a_missing_connector_is_explained(job, tmp_path):
    from managed.spark.inputs import reader_for

    (tmp_path / "password").write_text('a"b\\c\n')
    login = "username: me, mechanism: scram-sha-256, password_file: password, tls: true"
    job.configure(f"kafka: {{brokers: '127.0.0.1:1', topic: posts, {login}}}")
    reader, options = reader_for(job.policy.spark)
    assert (reader, options["subscribe"]) == ("kafka", "posts")
    assert options["kafka.security.protocol"] == "SASL_SSL"
    assert options["kafka.sasl.jaas.config"].endswith(
        r'ScramLoginModule required username="me" password="a\"b\\c";'
    )
    with pytest.raises(InputError, match=r"--packages org\.apache\.spark:spark-sql-kafka"):
        job.run()


def command(job):
    program = Path(sys.executable).with_name("topictrack")
    return [program, "spark", job.policy_file, "--store", job.database.folder]


def test_without_java_the_command_says_so(tmp_path, database):
    job, environment = Job(tmp_path, database, None), os.environ | {"JAVA_HOME": str(tmp_path)}
    ended = subprocess.run(command(job), env=environment, capture_output=True, text=True)
    assert (
        ended.stderr == "topictrack: Spark needs Java 17 or later: install it, or set JAVA_HOME\n"
    )


def test_the_command_runs_until_sigterm_and_follows_the_store(tmp_path, database):
    def wait_for(count):
        deadline = time.monotonic() + 180
        while len(job.written("counts.json")) < count:
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.1)

    job = Job(tmp_path, database, None)
    job.configure("files: raw posts, master: 'local[1]'", "discovery: false")
    job.add("1.jsonl", [of_x("1", "water, rain, river and homes")])
    with subprocess.Popen(command(job), stdout=subprocess.PIPE, text=True) as process:
        try:
            wait_for(1)
            CliRunner().invoke(app, ["pin", "from:7", "--store", str(database.folder)])
            job.add("2.jsonl", [of_x("2", "water, rain, river and homes")])
            wait_for(2)
            process.send_signal(signal.SIGTERM)
            said, _ = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 0
    assert said.startswith("1 post on the topic, of 2 read.")
    assert [(record["id"], record["clause"]) for record in job.written()] == [("2", "from:7")]
