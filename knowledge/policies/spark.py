"""The `spark` section of a policy: what the streaming job reads, where it writes, and on what."""

import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from knowledge.policies.section import Section
from knowledge.policies.sources import KafkaCluster, KafkaTopic


def _folder(path: Path) -> Path:
    if any(part.endswith(":") for part in path.parts):
        raise ValueError("give a folder, not a URL: on a cluster, mount it on every machine")
    if special := re.search(r"[][{}*?\\:]", str(path)):
        raise ValueError(f"Spark misreads a path with {special[0]} in it: give a plain folder")
    return path


Folder = Annotated[Path, AfterValidator(_folder)]


class SparkKafka(KafkaCluster):
    topic: KafkaTopic = Field(description="The Kafka topic, in which a message is a line of JSON.")


class Spark(Section):
    files: Folder | None = Field(default=None, description="A folder of JSON lines to read.")
    kafka: SparkKafka | None = Field(default=None, description="Read Kafka instead of files.")
    out: Folder = Field(description="The folder for on-topic posts and the checkpoint. Required.")
    pseudonyms: bool = Field(
        default=False, description="Replace people with the pseudonyms that an export gives."
    )
    master: str | None = Field(
        default=None,
        description="Spark's master URL. By default spark-submit's, or else every local core.",
    )
    batch_seconds: float = Field(
        default=30, ge=0.1, le=86_400, description="Seconds from one batch to the next."
    )
    refresh_minutes: float = Field(
        default=10, ge=0, description="Minutes after which the model is built again from the store."
    )

    @model_validator(mode="after")
    def _has_one_input(self) -> Self:
        if (self.files is None) == (self.kafka is None):
            raise ValueError("give either `files` or `kafka`")
        if self.files and self.out.resolve().is_relative_to(self.files.resolve()):
            raise ValueError("`out` is inside `files`, so the job would read its own output")
        return self
