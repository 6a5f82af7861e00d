"""A server killed again and again, as it takes rows and labels and delivers events.

The arguments are the store, sqlite or postgres, and the number of kills.
"""

import os
import signal
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from importlib import import_module
from pathlib import Path
from subprocess import PIPE, Popen

import httpx
import numpy as np
import pandas as pd
import pyarrow as pa

import osdre
from benchmarks.performance import ROLES, classified
from osdre import example
from osdre.cli.commands.serve import listen, run
from osdre.engines.registry import Registry
from tests.postgres import free_port, running_postgres
from tests.processes import wait_for
from tests.receiver import receiving

BATCH_HOURS, START = 3, datetime(2024, 1, 1, tzinfo=UTC)
SETTINGS = {"window_seconds": 4 * 3600, "retain_rows": 10**7}


def batch(number):
    """One country breaks for 4 batches in every 24."""
    hours = range(BATCH_HOURS * number, BATCH_HOURS * (number + 1))
    return example.traffic(START, hours, np.random.default_rng(number), "FR" * (number % 24 >= 20))


def revise(client, number):
    """Send one window broken, with a few rows late, and then again as it should have been."""
    hours, rng = range(4 * number, 4 * number + 4), np.random.default_rng(number)
    rows, start = example.traffic(START, hours, rng), START + timedelta(hours=hours[0])
    broken = rows.drop_columns("amount").append_column("amount", pa.nulls(len(rows), pa.float64()))
    client.ingest("revised", broken[:-5])
    client.flush("revised")
    client.ingest("revised", broken[-5:])
    client.ingest("revised", rows, replace=start)
    client.flush("revised")
    return len(rows)


def scored(number):
    return classified(60, np.random.default_rng(number)).assign(id=60 * number + np.arange(60))


def send(client, going):
    """Batches for as long as `going(number)`, each of which must be counted exactly once."""
    client.put_monitor("broken", "shop", **SETTINGS)
    client.put_monitor("labelled", "watched", window_rows=120, false_incident_windows=1e9)
    client.put_monitor("revised", "shop", window_seconds=4 * 3600)
    number, rows, revised = 0, 0, []
    while going(number):
        rows += len(batch(number))
        assert client.ingest("broken", batch(number)).rows_seen == rows
        client.ingest("labelled", scored(number).drop(columns="label"), replay=True)
        assert client.send_labels("labelled", scored(number)[["id", "label"]]).matched == 60
        revised += [revise(client, len(revised))] if number % 3 == 0 else []
        number += 1
    client.flush("broken")
    client.flush("labelled")
    windows = [(window.rows, window.revision) for window in client.windows("revised")]
    print(f"Each of {len(revised)} windows revised twice:", windows == [(n, 2) for n in revised])
    found = [window.performance["accuracy"] for window in client.windows("labelled")]
    truth = pd.concat(map(scored, range(number)))
    right = ((truth[ROLES["prediction"][0]] >= 0.5) == truth["label"]).sum()
    print(f"{sum(x.labelled_rows for x in found):,} of {len(truth):,} labels are in their windows")
    print(f"{sum(x.labelled_rows * x.realised for x in found):,.0f} of {right:,} right predictions")
    return pa.concat_tables(map(batch, range(number)))


def held(client, name):
    return client.windows(name), client.alarms(name), client.incidents(name)


def compare(client, model, sent):
    client.put_monitor("unbroken", "shop", **SETTINGS)
    for start in range(0, len(sent), 1777):
        client.ingest("unbroken", sent.slice(start, 1777), replay=True)
    client.flush("unbroken")
    broken, backtest = held(client, "broken"), model.backtest(sent, **SETTINGS)
    print("{:,} rows, {} windows, {} alarms, {} incidents".format(len(sent), *map(len, broken)))
    print("Each row kept once:", client.rows("broken")["amount"].equals(sent["amount"]))
    print("The same as unbroken, in other batches:", broken == held(client, "unbroken"))
    expected = backtest.windows, backtest.alarms, backtest.incidents
    print("The same as a backtest:", broken == expected)


def check_events(client, receiver, name):
    _, alarms, incidents = held(client, name)
    due = len(alarms) + sum(each.resolved_row is not None for each in alarms)
    due += len(incidents) + sum(each.end_time is not None for each in incidents)
    ids = defaultdict(set)
    seen = [body for body in receiver.seen if body["monitor"] == name]
    for body in seen:
        subject = body["incident"]["id"] if "incident" in body else body["alarm"]["row"]
        ids[body["event"], subject].add(body["event_id"])
    print(f"{name}: {len(ids)} of {due} events came, in {len(seen)} deliveries")
    print("Repeats share an id:", all(len(own) == 1 for own in ids.values()))


def slowly(_):
    """So that kills strike deliveries too."""
    time.sleep(0.1)
    return 200


def fork_servers(folder, store, port, receiver):
    """One for each line of input. Their models are fitted beforehand, which takes seconds."""
    (registry := Registry(Path(folder))).load()
    for engine in registry.models.values():
        engine.warm_up_for_streams()
    for module in ("uvicorn", "psycopg", "osdre.http.app", "sqlalchemy.dialects.postgresql"):
        import_module(module)
    listener = listen("127.0.0.1", int(port))
    for _ in sys.stdin:
        if not (pid := os.fork()):
            run(registry, store, listener, notify=[receiver])
        print(pid, flush=True)
        os.waitpid(pid, 0)


def save_baselines(folder, rng):
    """Those that `send` needs. It returns the shop's."""
    model = osdre.baseline(example.traffic(START, range(168), rng)[::8], time="at", by=["country"])
    model.save(folder / "shop")
    osdre.baseline(classified(1000, rng), id="id", **ROLES).save(folder / "watched")
    return model


def main(folder, receiver, store, most):
    port, rng, kills, reached = free_port(), np.random.default_rng(0), 0, [0]
    model = save_baselines(folder, rng)
    client = osdre.Client(url := f"http://127.0.0.1:{port}", retry_seconds=120)
    command = [
        sys.executable,
        "-m",
        "benchmarks.kills",
        "fork",
        folder,
        store,
        str(port),
        receiver.url,
    ]

    def going(number):
        reached[0] = number
        return kills < most

    @contextmanager
    def server():
        print(file=forker.stdin, flush=True)
        pid = int(forker.stdout.readline())
        try:
            yield
        finally:
            os.kill(pid, signal.SIGKILL)

    with (
        Popen(command, stdin=PIPE, stdout=PIPE, text=True) as forker,
        ThreadPoolExecutor(1) as pool,
    ):
        sending = pool.submit(send, client, going)
        while kills < most:
            before = reached[0]
            with server():
                wait_for(lambda before=before: reached[0] > before or sending.done())
                time.sleep(rng.uniform(0, 0.1))
            kills += 1
        with server():
            print(f"{kills} kills")
            compare(client, model, sending.result())
            metrics = partial(httpx.get, f"{url}/metrics", trust_env=False)
            wait_for(lambda: "osdre_notifications_pending 0.0" in metrics().text, 300)
            for name in "broken", "revised":
                check_events(client, receiver, name)


if __name__ == "__main__":
    if sys.argv[1] == "fork":
        sys.exit(fork_servers(*sys.argv[2:]))
    with (
        tempfile.TemporaryDirectory() as scratch,
        receiving(slowly) as destination,
        running_postgres() as postgres,
    ):
        stores = {"sqlite": f"sqlite:///{scratch}/db", "postgres": postgres.new_database()}
        main(Path(scratch), destination, stores[sys.argv[1]], int(sys.argv[2]))
