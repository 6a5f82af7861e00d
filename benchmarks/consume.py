"""`osdre consume`: its rate beside posting the same JSON, and two consumers killed in turn."""

import json
import tempfile
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

import osdre
from benchmarks.common import print_table
from osdre import example
from tests.kafka.cluster import Cluster
from tests.processes import serving, wait_for

KILLS, BATCH, START = 30, 1000, datetime(2024, 1, 1, tzinfo=UTC)
SETTINGS = {"window_seconds": 6 * 3600, "retain_rows": 10**7}
SHARED = [[0, 1], [2, 3]]
TAIL = 200
"""At the end of a topic, fewer rows than this wait for later ones in other partitions."""


def produce(cluster, topic, rows):
    for partition in range(4):
        cluster.send(topic, partition, rows[partition::4])


def totals(client, name):
    return [(window.start_time, window.rows) for window in client.windows(name)]


def post(server, client, rows):
    """The rate of posting the rows as JSON. Their windows are what consumers should give."""
    client.put_monitor("posted", "shop", **SETTINGS)
    bodies = [json.dumps(rows[i : i + BATCH], default=str) for i in range(0, len(rows), BATCH)]
    headers, times = {"Content-Type": "application/json"}, []
    for body in bodies:
        server.http.post(
            "/v1/monitors/posted/rows", content=body, headers=headers
        ).raise_for_status()
        times.append(time.perf_counter())
    return (len(rows) - BATCH) / (times[-1] - times[0])


def rate(cluster, server, client, rows):
    """A topic's history, read by one consumer and by two. They are timed from the first batch."""
    posted = post(server, client, rows)
    produce(cluster, "rate", rows)
    for count in (1, 2):
        name = client.put_monitor(f"consumed-{count}", "shop", **SETTINGS).name

        def seen(name=name):
            return client.monitor(name).rows_seen

        with ExitStack() as stack:
            for _ in range(count):
                stack.enter_context(cluster.consuming("rate", server.url, name, "--until-end"))
            first, start = wait_for(seen), time.perf_counter()
            wait_for(lambda seen=seen: seen() == len(rows), 600)
            consumed = (len(rows) - first) / (time.perf_counter() - start)
        is_same = client.windows(name) == client.windows("posted")
        has_same_totals = totals(client, name) == totals(client, "posted")
        rates = f"{consumed:,.0f}", f"{posted:,.0f}", f"{consumed / posted:.2f}"
        yield count, *rates, has_same_totals, is_same


def kills(cluster, server, client, rows):
    """Two consumers share the partitions. They are killed in turn, just after a batch is taken.

    Each is killed in a backlog of five windows, which the other must not run through alone.
    That is written a partition at a time, so `--wait` has to outlast the pause before it.
    """
    client.put_monitor("killed", "shop", **SETTINGS)
    rng, step = np.random.default_rng(0), len(rows) // (KILLS + 1) + 1
    interrupted = 0
    cluster.send("kills", 0, [None])  # the mock cluster makes a topic when it is first written

    def seen():
        return client.monitor("killed").rows_seen

    with ExitStack() as stack:

        def start():
            small = "--kafka-option", "queued.max.messages.kbytes=20", "--wait", "20"
            return stack.enter_context(cluster.consuming("kills", server.url, "killed", *small))

        pair = [start(), start()]
        for kill, first in enumerate(range(0, len(rows), step)):
            wait_for(lambda: sorted(each.partitions() or [] for each in pair) == SHARED, 120)
            wait_for(lambda first=first: seen() > first - TAIL, 120)
            produce(cluster, "kills", rows[first : first + step])
            wait_for(lambda first=first: seen() > first, 120)
            time.sleep(rng.uniform(0, 0.1))
            if kill < KILLS:
                pair[kill % 2].kill()
                interrupted += seen() < first + step - TAIL
                pair[kill % 2] = start()
        wait_for(lambda: seen() >= len(rows), 120)
        time.sleep(5)
    kept = client.rows("killed").sort_by([("at", "ascending"), ("amount", "ascending")])
    is_once = kept.to_pylist() == sorted(rows, key=lambda row: (row["at"], row["amount"]))
    has_same_totals = totals(client, "killed") == totals(client, "posted")
    revised = sum(window.revision > 0 for window in client.windows("killed"))
    incidents = sum(each.kind in ("volume", "silence") for each in client.incidents("killed"))
    counts = KILLS, interrupted, f"{len(rows):,}", f"{len(kept):,}"
    yield *counts, is_once, has_same_totals, revised, incidents


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        week = example.traffic(START, range(168), generator)
        osdre.baseline(week, time="at").save(Path(scratch, "shop"))
        sent = example.traffic(START, range(168, 1100), generator).to_pylist()
        with serving("serve", "--models", scratch) as service, osdre.Client(service.url) as own:
            given = Cluster(), service, own, sent
            rates = ["Consumers", "Consumed a second", "Posted", "Ratio"]
            print_table([*rates, "The same totals", "The same windows"], rate(*given))
            counts = ["Kills", "With rows unsent", "Messages", "Rows", "Each once"]
            windows = ["The same totals", "Revised windows", "Volume or silence incidents"]
            print_table([*counts, *windows], kills(*given))
