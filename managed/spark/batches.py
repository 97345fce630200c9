"""The driver's work on each batch: hand out the model, merge what comes back, and commit it."""

import pickle
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import partial
from typing import Any
from uuid import uuid4

import pyarrow as pa
import structlog
from pyspark.sql import DataFrame, functions
from sqlalchemy import Connection

from knowledge.policies.policy import Policy
from knowledge.pseudonyms import Pseudonyms
from knowledge.records import Entry
from knowledge.store import journal, service_state
from knowledge.store.database import Database
from knowledge.store.erasure import erased_among
from knowledge.times import DAY, MINUTE
from managed.discovery.carried import Carried
from managed.discovery.findings import offer_keywords
from managed.discovery.lemmas import Lemmatiser, Voice
from managed.kafka.messages import Name
from managed.portable_model import PortableModel
from managed.spark.folder import Folder
from managed.spark.partition import Digest, Hit, Scorer, sample, work
from managed.spark.session import on_disk

SOURCE = "spark"
# A row is a hit or, once for each partition, its digest.
_ROW = "platform string, id string, repost_of string, line string, digest binary"
_ARROW_ROW = pa.schema([*((name, pa.string()) for name in Hit._fields), ("digest", pa.binary())])
log = structlog.get_logger()


class Batches:
    def __init__(self, policy: Policy, database: Database, out: Folder) -> None:
        assert policy.spark
        self._policy, self._database, self._out = policy, database, out
        self._names = Pseudonyms.of(database) if policy.spark.pseudonyms else None
        self._refresh = policy.spark.refresh_minutes * MINUTE
        self._state = out.state() or {"job": uuid4().hex, "batch": -1, "discovery": None}
        self._discovery = Carried(self._state["discovery"])
        self._scorer: Any = None  # a broadcast
        self._built_at = 0.0
        self.counts = Counter[str]()  # of this run

    def take(self, lines: DataFrame, batch: int) -> None:
        """Spark may give the last batch again, and then only its last steps are repeated."""
        if batch - self._state["batch"] not in (0, 1):
            raise self._out.damaged()
        if batch > self._state["batch"]:
            lemmatiser = self._discovery.lemmatiser if self._policy.discovery else None
            on_executors = partial(_on_executor, self._broadcast(lines), lemmatiser)
            rows = lines.mapInArrow(on_executors, _ROW).persist()
            try:
                self._commit(rows, batch)
            finally:
                rows.unpersist()
        self._out.show(batch)
        self._suggest()

    def _broadcast(self, lines: DataFrame) -> Any:
        if self._scorer is None or time.monotonic() - self._built_at >= self._refresh:
            with self._database.read() as connection:
                model = PortableModel.from_store(connection, self._policy)
            if self._scorer is not None:
                self._scorer.destroy()
            scorer = Scorer(self._policy.topic, model, self._policy.threshold, self._names)
            self._scorer = lines.sparkSession.sparkContext.broadcast(scorer)
            self._built_at = time.monotonic()
            log.info("model built", clauses=len(model.query.clauses), classifiers=bool(model.panel))
        return self._scorer

    def _commit(self, rows: DataFrame, batch: int) -> None:
        found = rows.drop("line").toArrow().to_pydict()
        digests: list[Digest] = [pickle.loads(one) for one in found["digest"] if one]
        hits = {*zip(found["platform"], found["id"], found["repost_of"], strict=True)}
        hits.discard((None, None, None))
        deleted = {name for digest in digests for name in digest.deleted}
        named = [*hits, *((v.platform, v.id, v.repost_of) for v in self._discovery.voices)]
        with self._database.read() as connection:
            gone = deleted | _erased(connection, named)
        # A post's reposts go with it.
        withheld = {(p, id_) for p, id_, original in named if {(p, id_), (p, original)} & gone}

        draft = self._out.draft(batch)
        name = functions.concat_ws(" ", "platform", "id")
        is_wanted = ~name.isin([" ".join(one) for one in withheld]) & rows.line.isNotNull()
        wanted = rows.where(is_wanted).select("line").distinct()
        wanted.write.mode("overwrite").text(on_disk(draft))
        counts = {key: sum(one.counts[key] for one in digests) for key in ("posts", "bad_lines")}
        counts["on_topic"] = sum(part.read_bytes().count(b"\n") for part in draft.glob("part-*"))

        news = self._discover(digests, withheld)
        state = {"batch": batch, "discovery": self._discovery.state(), "news": [*map(asdict, news)]}
        self._state |= state
        shown = self._names.post_id if self._names else str
        notices = [{"platform": platform, "id": shown(id_)} for platform, id_ in sorted(deleted)]
        self._out.commit(batch, {"deleted.jsonl": notices, "counts.json": [counts]}, self._state)
        self.counts.update(counts)
        log.info("batch", topic=self._policy.topic, batch=batch, **counts)
        if reasons := sorted({digest.reason for digest in digests} - {""}):
            log.warning("lines skipped", batch=batch, reasons=reasons[:5])

    def _discover(self, digests: list[Digest], withheld: set[Name]) -> list[Entry]:
        def is_withheld(voice: Voice) -> bool:
            return (voice.platform, voice.id) in withheld

        now, days = time.time(), self._policy.retention_days
        expired = now - days * DAY if days else 0
        self._discovery.forget(lambda kept: is_withheld(kept.voice) or kept.taken_at <= expired)
        lemmatised = {
            (voice.id, voice.said.opening): digest.lemmatised[voice.said.opening]
            for digest in digests
            for voice in digest.voices
        }
        voices = sample(voice for digest in digests for voice in digest.voices)
        mapped = [(v, lemmatised[v.id, v.said.opening]) for v in voices if not is_withheld(v)]
        return self._discovery.take(mapped, now)

    def _suggest(self) -> None:
        """Give the store the last batch's keywords and news, unless it has had them."""
        topic, now, mark = self._policy.topic, time.time(), f"spark job {self._state['job']}"
        if not self._policy.discovery:
            return
        given = {"batch": self._state["batch"]}
        with self._database.write() as connection:
            if service_state.recall(connection, topic, mark) != given:
                offer_keywords(connection, topic, mark, self._discovery.keywords, now)
                news = [Entry(**entry) for entry in self._state["news"]]
                journal.record(connection, topic, SOURCE, now, news)
                service_state.keep(connection, topic, mark, given)


def _on_executor(
    scorer: Any, lemmatiser: Lemmatiser | None, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    digest = Digest()
    chunks = (batch.column(0).to_pylist() for batch in batches)
    for hits in work(chunks, scorer.value, lemmatiser, digest):
        yield pa.RecordBatch.from_pylist([hit._asdict() for hit in hits], _ARROW_ROW)
    yield pa.RecordBatch.from_pylist([{"digest": pickle.dumps(digest)}], _ARROW_ROW)


def _erased(connection: Connection, named: Iterable[tuple[str, str, str | None]]) -> set[Name]:
    """Which of these posts, and of those that they repost, the store has erased."""
    by_platform: dict[str, set[str]] = defaultdict(set)
    for platform, *ids in named:
        by_platform[str(platform)].update(filter(None, ids))
    return {
        (platform, id_)
        for platform, ids in by_platform.items()
        for id_ in erased_among(connection, platform, ids)
    }
