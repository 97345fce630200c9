"""The job's input, a folder or Kafka, as a stream of lines."""

from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

import orjson
from pyspark.sql import DataFrame, SparkSession

from knowledge.errors import InputError
from knowledge.policies.spark import Spark, SparkKafka
from knowledge.secrets import read_secret, remember
from managed.spark.session import FAULTS, cause_of, on_disk

# A batch is bounded, so that a backlog is committed in steps and the driver's memory holds.
BATCH_BYTES, BATCH_MESSAGES = 256_000_000, 500_000


def reader_for(settings: Spark) -> tuple[str, dict[str, str]]:
    """The name of Spark's reader, and its options."""
    if settings.kafka:
        return "kafka", _kafka_options(settings.kafka)
    if not (settings.files and settings.files.is_dir()):
        raise InputError(f"{settings.files} is not a folder: correct `files` in the policy")
    return "text", {
        "path": on_disk(settings.files.resolve()),
        "recursiveFileLookup": "true",
        "maxBytesPerTrigger": str(BATCH_BYTES),
        # By default a file is passed over if it is a week older than the newest.
        "maxFileAge": "36500d",
    }


def _kafka_options(kafka: SparkKafka) -> dict[str, str]:
    protocol = "SSL" if kafka.is_encrypted else "PLAINTEXT"
    consumer = {
        "bootstrap.servers": ",".join(kafka.brokers),
        "security.protocol": f"SASL_{protocol}" if kafka.username else protocol,
        "request.timeout.ms": str(round(kafka.timeout * 1000)),
        "isolation.level": "read_committed",
    }
    # Certificates go by content, so that executors need none of the files.
    if kafka.ca_file:
        consumer["ssl.truststore.type"] = "PEM"
        consumer["ssl.truststore.certificates"] = read_secret("`ca_file`", "", kafka.ca_file)
    if kafka.certificate_file:
        chain = read_secret("`certificate_file`", "", kafka.certificate_file)
        consumer["ssl.keystore.type"] = "PEM"
        consumer["ssl.keystore.certificate.chain"] = chain
        consumer["ssl.keystore.key"] = read_secret("`key_file`", "", kafka.key_file)
    if kafka.username:
        password = read_secret("The Kafka password", kafka.password_env, kafka.password_file)
        module = (
            "plain.PlainLoginModule" if kafka.mechanism == "plain" else "scram.ScramLoginModule"
        )
        consumer["sasl.mechanism"] = kafka.mechanism.upper()
        consumer["sasl.jaas.config"] = (
            f"org.apache.kafka.common.security.{module} required "
            f"username={_quoted(kafka.username)} password={remember(_quoted(password))};"
        )
    return {f"kafka.{name}": value for name, value in consumer.items()} | {
        "subscribe": kafka.topic,
        "startingOffsets": "earliest",
        "maxOffsetsPerTrigger": str(BATCH_MESSAGES),
    }


def _quoted(value: str) -> str:
    escaped = value.replace("\\", "\\\\").replace('"', '\\"')
    return f'"{escaped}"'


def lines_from(session: SparkSession, reader: str, options: dict[str, str]) -> DataFrame:
    """Bytes, so that a line that is not UTF-8 reaches the parser as it is."""
    try:
        stream = session.readStream.format(reader).options(**options).load()
    except FAULTS as fault:
        if "Failed to find data source" not in str(fault):
            raise InputError(f"Spark cannot open its input: {cause_of(fault)}") from None
        raise InputError(
            "Spark's Kafka connector is missing: start the job with spark-submit --packages "
            f"org.apache.spark:spark-sql-kafka-0-10_2.13:{session.version}"
        ) from None
    return stream.select(stream["value"].cast("binary"))


def refuse_changed_files(checkpoint: Path) -> None:
    """Spark reads a file once, so what is added to it later would be lost in silence."""
    # Spark lists each batch's files. Now and then a list, `N.compact`, sums up all before it.
    lists = [file for file in checkpoint.glob("sources/0/*") if file.stem.isdigit()]
    for listed in sorted(lists, key=lambda file: -int(file.stem)):
        for entry in map(orjson.loads, listed.read_bytes().splitlines()[1:]):
            path = Path(unquote(urlsplit(entry["path"]).path))
            with suppress(FileNotFoundError):
                if path.stat().st_mtime_ns // 1_000_000 > entry["timestamp"]:
                    raise InputError(
                        f"{path} changed after it was read, and Spark reads a file only once: "
                        "move it away, and put its new lines in a file with a new name"
                    )
        if listed.suffix:
            return
