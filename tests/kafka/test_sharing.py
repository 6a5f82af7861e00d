"""Several consumers of one monitor, on the mock cluster."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from itertools import product
from uuid import uuid4

import numpy as np
import pytest

import osdre
from osdre import example
from osdre.client import send_messages
from osdre.kafka.consumer import Relay
from osdre.schemas.offsets import Position, Progress
from tests.kafka.cluster import QUICK, Cluster
from tests.processes import serving, wait_for

pytestmark = pytest.mark.heavy
START = datetime(2024, 1, 1, tzinfo=UTC)
SETTINGS = {"window_seconds": 6 * 3600, "late_days": 1, "retain_rows": 10**6}
SHARED = [[0, 1], [2, 3]]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    models = tmp_path_factory.mktemp("models")
    osdre.baseline(example.traffic(START, range(48), np.random.default_rng(0)), time="at").save(
        models / "shop"
    )
    with serving("serve", "--models", models) as running:
        yield running


@pytest.fixture
def monitor(client):
    """The name of a new monitor with windows of time."""
    return client.put_monitor(uuid4().hex, "shop", **SETTINGS).name


def days(first, end):
    return example.traffic(START, range(24 * first, 24 * end), np.random.default_rng(first))


def produce(cluster, table, shares=(0.25, 0.25, 0.25, 0.25)):
    owners = np.random.default_rng(0).choice(4, len(table), p=shares)
    for partition in range(4):
        cluster.send("t", partition, table.filter(owners == partition).to_pylist())


def totals(client, monitor):
    return [(each.start_time, each.rows, each.revision) for each in client.windows(monitor)]


def offsets(server, monitor):
    return server.http.get(f"/v1/monitors/{monitor}/offsets", params={"topic": "t"}).json()


@contextmanager
def pair(cluster, server, monitor, *more):
    with ExitStack() as stack:
        arguments = "t", server.url, monitor, "--wait", "2", *more
        yield [stack.enter_context(cluster.consuming(*arguments)) for _ in range(2)]


def parts(consumers):
    return sorted(each.partitions() or [] for each in consumers)


def read_to_end(cluster, server, monitor, delays):
    """The rows that each of some consumers sent. Each takes its delay longer for every batch.

    They are threads, so that they join the group together, before any has read a message.
    """

    def read(delay):
        options = dict(each.split("=") for each in QUICK) | {"bootstrap.servers": cluster.address}
        with osdre.Client(server.url) as client:
            relay = Relay(client, monitor, "t", options, wait=0.5)
            send = relay.sender.send

            def send_slowly(taken, *more, **options):
                time.sleep(delay * bool(taken.rows))
                send(taken, *more, **options)

            relay.sender.send = send_slowly
            relay.run(until_end=True)
            return relay.sender.rows

    with ThreadPoolExecutor() as pool:
        return list(pool.map(read, delays))


def test_a_skewed_history_and_a_backlog_give_the_windows_of_one_consumer(server, client, monitor):
    cluster, alone = Cluster(), client.put_monitor("alone", "shop", **SETTINGS).name
    for table in days(0, 15), days(15, 19):
        produce(cluster, table, shares=(0.6, 0, 0.35, 0.05))
        assert read_to_end(cluster, server, alone, [0]) == [len(table)]
        sent = read_to_end(cluster, server, monitor, [0, 0.05])
        assert (min(sent) > len(table) / 3, sum(sent)) == (True, len(table))
        assert totals(client, monitor) == totals(client, alone)
        assert offsets(server, monitor)["history"] == {}
    assert [revision for *_, revision in totals(client, monitor)] == [0] * (4 * 19 - 1)
    assert client.monitor(monitor).learning is False
    assert [each.kind for each in client.incidents(monitor)] == []


@pytest.mark.parametrize("victim", [0, 1])
def test_a_dead_consumers_backlog_is_waited_for_and_counts_once(server, client, monitor, victim):
    cluster, first, second = Cluster(), days(0, 1), days(1, 5)
    cluster.send("t", 0, [None])  # the mock cluster makes a topic when it is first written
    with pair(cluster, server, monitor) as consumers:
        wait_for(lambda: parts(consumers) == SHARED)
        produce(cluster, first)
        wait_for(lambda: client.monitor(monitor).rows_seen == len(first))
        consumers.sort(key=lambda each: each.partitions())
        consumers.pop(victim).kill()
        (survivor,) = consumers
        survivor.send_signal(signal.SIGSTOP)  # until every partition has its backlog
        produce(cluster, second)
        survivor.send_signal(signal.SIGCONT)
        wait_for(lambda: client.monitor(monitor).rows_seen >= len(first) + len(second))
        assert survivor.partitions() == [0, 1, 2, 3]
    times = [*first["at"].to_pylist(), *second["at"].to_pylist()]
    assert sorted(client.rows(monitor)["at"].to_pylist()) == times
    assert [each.revision for each in client.windows(monitor)] == [0] * 19


def test_two_consumers_read_a_topic_made_anew_once(server, client, monitor):
    old, new, first, second = Cluster(), Cluster(), days(0, 1), days(1, 3)
    produce(old, first)
    read_to_end(old, server, monitor, [0, 0])
    produce(new, second, shares=(0.4, 0.05, 0.3, 0.25))  # one partition is shorter than before
    assert sum(read_to_end(new, server, monitor, [0, 0])) == len(second)
    assert len(client.rows(monitor)) == len(first) + len(second)
    assert [each.kind for each in client.incidents(monitor, open=True)] == ["source"]


def test_one_reader_keeps_the_rows_of_windows_of_time_in_order(server, client, monitor):
    cluster, table = Cluster(), days(0, 1)
    produce(cluster, table)
    with pair(cluster, server, monitor, "--one-reader") as consumers:
        wait_for(lambda: client.monitor(monitor).rows_seen == len(table))
        wait_for(lambda: all(each.partitions() is not None for each in consumers))
        assert parts(consumers) == [[], [0, 1, 2, 3]]
    assert client.rows(monitor).to_pylist() == table.to_pylist()


def test_windows_of_rows_have_one_reader_until_they_become_windows_of_time(server, client):
    cluster, table = Cluster(), days(0, 1)
    monitor = client.put_monitor("rows", "shop", window_rows=500).name
    produce(cluster, table)
    with pair(cluster, server, monitor) as consumers:
        wait_for(lambda: client.monitor(monitor).rows_seen == len(table))
        wait_for(lambda: all(each.partitions() is not None for each in consumers))
        assert parts(consumers) == [[], [0, 1, 2, 3]]
        assert client.rows(monitor).to_pylist() == table.to_pylist()

        client.put_monitor(monitor, "shop", window_rows=None, **SETTINGS)
        wait_for(lambda: parts(consumers) == SHARED)
        produce(cluster, more := days(1, 2))
        wait_for(lambda: client.monitor(monitor).rows_seen == len(table) + len(more))


def test_runs_of_rows_from_the_partitions_of_one_key_raise_no_alarm(client, monitor):
    table, offset = days(3, 6), None
    windows = table["at"].to_numpy().astype("M8[h]").astype(int) // 6
    is_first_key = np.array(table["country"].to_pylist()) == "DE"
    assert 0.1 < is_first_key.mean() < 0.9
    for window, is_first in product(np.unique(windows), [True, False]):
        rows = table.filter((windows == window) & (is_first_key == is_first))
        moves = {0: (offset, offset := (offset or 0) + len(rows))}
        progress = Progress(topic="t", moves=moves, positions={0: Position(offset, None)})
        send_messages(client, monitor, rows, progress)
    assert (len(client.windows(monitor)), client.alarms(monitor)) == (11, [])
