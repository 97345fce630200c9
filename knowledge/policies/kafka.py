"""The `kafka` section of a policy: where a topic's posts and query changes are published."""

from typing import Literal, Self

from pydantic import Field, model_validator

from knowledge.policies.sources import KafkaCluster, KafkaTopic


class KafkaSink(KafkaCluster):
    posts_topic: KafkaTopic = Field(
        default="topictrack.posts", description="The Kafka topic for judged posts."
    )
    queries_topic: KafkaTopic = Field(
        default="topictrack.queries", description="The Kafka topic for query changes."
    )
    verdict: Literal["delivered", "all"] = Field(
        default="delivered",
        description="Publish `delivered` posts, or `all`, with the rejected and the quarantined.",
    )
    pseudonyms: bool = Field(
        default=False, description="Replace people with the pseudonyms that an export gives."
    )

    @model_validator(mode="after")
    def _has_two_topics(self) -> Self:
        if self.posts_topic == self.queries_topic:
            raise ValueError("give `posts_topic` and `queries_topic` different names")
        return self
