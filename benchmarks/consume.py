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


def produce(cluster, topic, rows):
    for partition in range(4):
        cluster.send(topic, partition, rows[partition::4])


def rate(cluster, server, client, rows):
    """The consumer is timed from its first batch on."""
    for name in ("posted", "consumed"):
        client.put_monitor(name, "shop", **SETTINGS)
    bodies = [json.dumps(rows[i : i + BATCH], default=str) for i in range(0, len(rows), BATCH)]
    headers, times = {"Content-Type": "application/json"}, []
    for body in bodies:
        server.http.post(
            "/v1/monitors/posted/rows", content=body, headers=headers
        ).raise_for_status()
        times.append(time.perf_counter())
    posted = (len(rows) - BATCH) / (times[-1] - times[0])
    produce(cluster, "rate", rows)
    with cluster.consuming("rate", server.url, "consumed", "--until-end"):
        first, start = wait_for(lambda: client.monitor("consumed").rows_seen), time.perf_counter()
        wait_for(lambda: client.monitor("consumed").rows_seen == len(rows), 600)
        consumed = (len(rows) - first) / (time.perf_counter() - start)
    is_same = client.windows("consumed") == client.windows("posted")
    yield f"{consumed:,.0f}", f"{posted:,.0f}", f"{consumed / posted:.2f}", is_same


def kills(cluster, server, client, rows):
    """They are killed in turn, each time just after a batch has been taken."""
    client.put_monitor("killed", "shop", **SETTINGS)
    rng, step = np.random.default_rng(0), len(rows) // (KILLS + 1) + 1

    def seen():
        return client.monitor("killed").rows_seen

    with ExitStack() as stack:

        def start():
            small = "--kafka-option", "queued.max.messages.kbytes=20", "--wait", "0.2"
            return stack.enter_context(cluster.consuming("kills", server.url, "killed", *small))

        pair = [start(), start()]
        for kill, first in enumerate(range(0, len(rows), step)):
            before = seen()
            produce(cluster, "kills", rows[first : first + step])
            wait_for(lambda before=before: seen() > before, 120)
            time.sleep(rng.uniform(0, 0.1))
            if kill < KILLS:
                pair[kill % 2].kill()
                pair[kill % 2] = start()
        wait_for(lambda: seen() >= len(rows), 120)
        time.sleep(5)
    kept = client.rows("killed").sort_by([("at", "ascending"), ("amount", "ascending")])
    is_once = kept.to_pylist() == sorted(rows, key=lambda row: (row["at"], row["amount"]))
    yield KILLS, f"{len(rows):,}", f"{len(kept):,}", is_once


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        week = example.traffic(START, range(168), generator)
        osdre.baseline(week, time="at").save(Path(scratch, "shop"))
        sent = example.traffic(START, range(168, 1100), generator).to_pylist()
        with serving("serve", "--models", scratch) as service, osdre.Client(service.url) as own:
            given = Cluster(), service, own, sent
            print_table(["Consumed a second", "Posted", "Ratio", "The same windows"], rate(*given))
            print_table(["Kills", "Messages", "Rows", "Each once"], kills(*given))
