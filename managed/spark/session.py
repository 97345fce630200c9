"""Starting Spark, and running a stream until it ends or is stopped."""

import os
import re
import shutil
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from py4j.protocol import Py4JError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from knowledge.errors import InputError, TopictrackError
from knowledge.secrets import redact

CHECK_EVERY = 30  # seconds
LOOPBACK = "127.0.0.1"
FAULTS = (PySparkException, Py4JError, ConnectionError)
_CODED = re.compile(r"\[[A-Z_.]{8,}\] (.*)")


@contextmanager
def started(master: str | None, name: str) -> Iterator[SparkSession]:
    # Spark insists on pandas, and warns of its version, though no row passes through it here.
    warnings.filterwarnings("ignore", ".*support pandas", FutureWarning)
    if "PYSPARK_GATEWAY_PORT" in os.environ:  # spark-submit has started Java, with its settings
        SparkContext._ensure_initialized()
        master = master or SparkConf().get("spark.master")
    elif not has_java():
        raise InputError("Spark needs Java 17 or later: install it, or set JAVA_HOME")
    master = master or "local[*]"
    builder = SparkSession.builder.master(master).appName(name)
    builder.config("spark.ui.showConsoleProgress", "false")
    builder.config("spark.sql.redaction.options.regex", r"(?i)url|jaas|keystore\.key")
    if master.startswith("local"):
        os.environ["SPARK_LOCAL_IP"] = LOOPBACK
        os.environ["PYSPARK_PYTHON"] = sys.executable
        builder.config("spark.driver.bindAddress", LOOPBACK).config("spark.driver.host", LOOPBACK)
        builder.config("spark.ui.enabled", "false").config("spark.log.level", "OFF")
    try:
        session = builder.getOrCreate()
    except FAULTS as fault:
        raise InputError(
            f"Spark did not start: check `master`, and that Java is 17 or later. {cause_of(fault)}"
        ) from None
    # A stream cannot adapt this to its size, and the default of 200 makes as many files a batch.
    session.conf.set("spark.sql.shuffle.partitions", session.sparkContext.defaultParallelism)
    try:
        yield session
    finally:
        with suppress(*FAULTS):  # a service manager may have stopped Java too
            session.stop()


def has_java() -> bool:
    home = os.environ.get("JAVA_HOME")
    return bool(shutil.which(Path(home, "bin", "java") if home else "java"))


def on_disk(path: Path) -> str:
    """A cluster would look for a bare path in its default file system, such as HDFS."""
    return f"file://{path}"


def stream(
    lines: DataFrame,
    take: Callable[[DataFrame, int], None],
    checkpoint: Path,
    every: float | None,
    should_stop: Callable[[], bool],
    check: Callable[[], None],
) -> None:
    """Give `take` a batch every so many seconds; with None, only until the input is used up.

    `check` is called now and then, and what it raises ends the stream.
    """
    working, stopping = threading.Lock(), threading.Event()
    faults: list[Exception] = []

    def take_unless_stopping(frame: DataFrame, batch: int) -> None:
        with working:
            if stopping.is_set() or should_stop():
                raise InterruptedError  # to return would tell Spark that the batch is done
            try:
                take(frame, batch)
            except Exception as fault:  # Spark would hand it on as text
                faults.append(fault)
                raise

    trigger = {"processingTime": f"{every:.3f} seconds"} if every else {"availableNow": True}
    writer = lines.writeStream.foreachBatch(take_unless_stopping)
    writer = writer.option("checkpointLocation", on_disk(checkpoint))
    try:
        query = writer.trigger(**trigger).start()
        try:
            for second in count(1):
                if should_stop() or query.awaitTermination(1):
                    break
                if second % CHECK_EVERY == 0:
                    check()
        finally:
            with working:  # the batch in hand is finished first
                stopping.set()
            query.stop()
    except FAULTS as fault:
        if should_stop():
            return
        cause = faults[0] if faults else fault
        if isinstance(cause, TopictrackError):
            raise cause from None
        raise TopictrackError(
            f"the Spark job failed, and goes on from its checkpoint next time: {cause_of(cause)}"
        ) from None


def cause_of(fault: Exception) -> str:
    """Spark's own account of a fault, which has a code, and its last cause. No stack."""
    said = [line for line in redact(str(fault)).splitlines() if line[:1].strip()]
    coded = [found[1] for line in said if (found := _CODED.search(line))]
    return " ".join(line[:500] for line in dict.fromkeys([*(coded or said)[:1], *said[-1:]]))
