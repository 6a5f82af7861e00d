"""librdkafka's own cluster, in this process and on loopback. A topic has four partitions."""

import json
import re
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from confluent_kafka import Producer

from tests.processes import OSDRE

QUICK = ["session.timeout.ms=3000", "heartbeat.interval.ms=300", "fetch.wait.max.ms=50"]


class Cluster:
    def __init__(self):
        settings = {"test.mock.num.brokers": 1, "enable.metrics.push": False, "log_level": 3}
        self._producer = Producer(settings | {"compression.type": "zstd", "linger.ms": 50})
        (broker,) = self._producer.list_topics(timeout=30).brokers.values()
        self.address = f"{broker.host}:{broker.port}"

    def send(self, topic, partition, messages, seconds=None):
        """`seconds` are their timestamps, which are otherwise the present."""
        for i, each in enumerate(messages):
            value = json.dumps(each, default=str).encode() if isinstance(each, dict) else each
            stamp = {} if seconds is None else {"timestamp": int(1000 * seconds[i])}
            self._producer.produce(topic, value, partition=partition, **stamp)
            self._producer.poll(0)
        assert self._producer.flush(60) == 0

    def arguments(self, topic, url, monitor):
        options = [word for each in QUICK for word in ("--kafka-option", each)]
        place = "--kafka", self.address, "--topic", topic, "--url", url, "--monitor", monitor
        return "consume", *place, *options

    @contextmanager
    def consuming(self, topic, url, monitor, *more):
        """A consumer's process. Its `partitions()` are those that it last said it reads."""
        command = [*OSDRE, *self.arguments(topic, url, monitor), *more]
        with (
            tempfile.NamedTemporaryFile() as log,
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as process,
        ):
            process.partitions = lambda: _partitions(Path(log.name).read_text())
            try:
                yield process
            finally:
                process.kill()


def _partitions(log):
    """None until it has joined the group. One that reads the topic whole names no partitions."""
    parts = re.findall(r"(Standing by|Reading).*?(?:partitions: ([\d, ]+)|$)", log, re.MULTILINE)
    if not parts:
        return None
    verb, numbers = parts[-1]
    if verb == "Standing by":
        return []
    return [int(each) for each in numbers.split(",")] if numbers else [0, 1, 2, 3]
