"""A Spark Structured Streaming job that scores a stream with a topic's model.

Executors parse, score and map posts for discovery (`partition`). The driver (`batches`) merges what
they return, and commits it to the output (`folder`) and the store. `job` joins them.
"""
