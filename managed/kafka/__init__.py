"""Kafka, through confluent-kafka: the sink, and what the source reads with."""
