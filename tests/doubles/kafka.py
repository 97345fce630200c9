"""librdkafka's mock cluster on loopback, and a firehose of posts in it.

The Python client cannot steer the mock, so this calls `rdkafka_mock.h` in the library it loads.
"""

import ctypes
import json
import select
import socket
import ssl
import threading
import time
from collections import namedtuple
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from socketserver import BaseRequestHandler, ThreadingTCPServer

from confluent_kafka import Consumer, Producer, TopicPartition

from tests.doubles.base import stamp

PRODUCE, FETCH = 0, 1  # the protocol's numbers for requests
PARTITIONS = 4  # of a topic that the mock creates on demand
Heard = namedtuple("Heard", "key value partition")


@cache
def _library():
    mapped = (line.split(None, 5)[-1] for line in Path("/proc/self/maps").read_text().splitlines())
    library = ctypes.CDLL(next(path for path in mapped if "librdkafka" in path))
    for name in ("conf_new", "new", "handle_mock_cluster"):
        getattr(library, f"rd_kafka_{name}").restype = ctypes.c_void_p
    library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
    return library


class Cluster:
    """It runs on threads of this process. Any process can connect to `brokers`."""

    def __init__(self, size=1):
        self._size = size

    def __enter__(self):
        library = _library()
        config = ctypes.c_void_p(library.rd_kafka_conf_new())
        for name, value in ((b"test.mock.num.brokers", b"%d" % self._size), (b"log_level", b"0")):
            assert library.rd_kafka_conf_set(config, name, value, None, ctypes.c_size_t(0)) == 0
        self._host = ctypes.c_void_p(library.rd_kafka_new(0, config, None, ctypes.c_size_t(0)))
        self._mock = ctypes.c_void_p(library.rd_kafka_handle_mock_cluster(self._host))
        self.brokers = library.rd_kafka_mock_cluster_bootstraps(self._mock).decode()
        self._config = {"bootstrap.servers": self.brokers, "log_level": 0}
        return self

    def __exit__(self, *_):
        _library().rd_kafka_destroy(self._host)

    def steer(self, action, *arguments):
        return getattr(_library(), f"rd_kafka_mock_{action}")(self._mock, *arguments)

    def create(self, topic, partitions=PARTITIONS):
        self.steer("topic_create", topic.encode(), partitions, 1)

    def stop(self):
        for broker in range(1, self._size + 1):
            self.steer("broker_set_down", broker)

    def start(self):
        for broker in range(1, self._size + 1):
            self.steer("broker_set_up", broker)

    def refuse(self, request, *errors):
        """Answer the next requests of a kind with these error codes."""
        codes = (ctypes.c_int * len(errors))(*errors)
        count = ctypes.c_size_t(len(errors))
        self.steer("push_request_errors_array", ctypes.c_int16(request), count, codes)

    def publish(self, topic, messages):
        """Triples of partition, time and value."""
        producer, errors = Producer({**self._config, "batch.num.messages": 50}), []
        for partition, at, value in messages:
            producer.produce(
                topic,
                value,
                partition=partition,
                timestamp=int(at * 1_000),
                on_delivery=lambda error, _: errors.append(error),
            )
        assert producer.flush(60) == 0
        assert not any(errors)

    def heard(self, topic):
        """All that a topic holds, in order within each partition."""
        config = {"group.id": "test", "enable.partition.eof": True, "fetch.wait.max.ms": 10}
        consumer, heard = Consumer({**self._config, **config}), []
        try:
            unread = set(consumer.list_topics(topic, 60).topics[topic].partitions)
            consumer.assign([TopicPartition(topic, partition, 0) for partition in unread])
            deadline = time.monotonic() + 60
            while unread:
                assert time.monotonic() < deadline
                for one in consumer.consume(10_000, 0.02):
                    if one.error():
                        unread.discard(one.partition())
                    else:
                        value = one.value() and json.loads(one.value())
                        heard.append(Heard(one.key().decode(), value, one.partition()))
        finally:
            consumer.close()
        return heard


@contextmanager
def behind_tls(cluster, certificate, key):
    """The mock has no TLS, so a relay gives its one broker some. Yields the port."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    broker = ("127.0.0.1", int(cluster.brokers.rpartition(":")[2]))

    class Relay(BaseRequestHandler):
        def handle(self):
            with (
                suppress(OSError),
                context.wrap_socket(self.request, server_side=True) as outer,
                socket.create_connection(broker) as inner,
            ):
                other = {outer: inner, inner: outer}
                while data := (ready := select.select(other, [], [])[0][0]).recv(2**16):
                    other[ready].sendall(data)

    with ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        cluster.steer("broker_set_host_port", 1, b"localhost", server.server_address[1])
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def as_message(post):
    """A post in the `plain` format."""
    record = {"id": post.id, "created_at": stamp(post.created_at), "author_id": post.author_id}
    record |= {"author_name": post.author_name, "text": post.text, "lang": post.language}
    return json.dumps({**record, "links": post.links}).encode()


class KafkaDouble(Cluster):
    """A topic that already holds `posts`, spread over its partitions."""

    name = "kafka"
    topic = "firehose"

    def __init__(self, posts=(), size=1):
        super().__init__(size)
        self.posts = []
        self._first = sorted(posts, key=lambda post: post.created_at)

    def __enter__(self):
        super().__enter__()
        self.create(self.topic)
        self.add(self._first)
        return self

    def add(self, posts):
        """Each is stamped with its own date, whenever it is published."""
        self.posts += posts
        self.publish(
            self.topic,
            [(int(one.id) % PARTITIONS, one.created_at, as_message(one)) for one in posts],
        )

    def settings(self, folder, **changes):
        return {"brokers": self.brokers, "topic": self.topic, "format": "plain", **changes}

    def id_of(self, post):
        return post.id
