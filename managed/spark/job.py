"""The job as a whole: its input, its folder, and its batches."""

from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager

from pyspark.sql import SparkSession

from knowledge.policies.policy import Policy
from knowledge.store.database import Database
from managed.spark import inputs
from managed.spark.batches import Batches
from managed.spark.folder import claimed
from managed.spark.session import stream


def run(
    policy: Policy,
    database: Database,
    spark: AbstractContextManager[SparkSession],
    *,
    once: bool,
    should_stop: Callable[[], bool] = lambda: False,
) -> Counter[str]:
    """Counts the `posts` read, those `on_topic`, and `bad_lines`.

    `spark` is entered only once the input and the folder are found sound, since it is slow.
    """
    settings = policy.spark
    assert settings
    reader, options = inputs.reader_for(settings)
    source = options.get("path") or options["subscribe"]
    job = {"topic": policy.topic, "input": source, "`pseudonyms`": settings.pseudonyms}
    with claimed(settings.out.resolve(), job) as out:

        def check() -> None:
            if settings.files:
                inputs.refuse_changed_files(out.checkpoint)

        check()
        batches = Batches(policy, database, out)
        with spark as session:
            lines = inputs.lines_from(session, reader, options)
            every = None if once else settings.batch_seconds
            stream(lines, batches.take, out.checkpoint, every, should_stop, check)
        check()
    return batches.counts
