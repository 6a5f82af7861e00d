"""Requests a second of `score?monitor=` beside scoring alone, and events a second.

The clock runs until the monitor has stored every row.
"""

import argparse
import io
import json
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

import osdre
from benchmarks.common import print_table
from benchmarks.load import Request, load
from benchmarks.servers import JSON, NPY, npy
from osdre import example
from osdre.tables.read.formats.arrow import ARROW, write_arrow
from tests.processes import run, serving

ROWS, WARM_ROWS = 1000, 500_000


def bodies(table):
    csv.write_csv(table, text := io.BytesIO())
    found = {
        "Arrow": (write_arrow(table), ARROW),
        "JSON records": (json.dumps(table.to_pylist()).encode(), JSON),
        "CSV": (text.getvalue(), "text/csv"),
    }
    if all(map(pa.types.is_floating, table.schema.types)):
        found[".npy"] = npy(np.column_stack(table.columns)), NPY
    return found


def rows_seen(server, name):
    return server.http.get(f"/v1/monitors/{name}").json()["rows_seen"]


def metric(server, name):
    lines = server.http.get("/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(name))


def measured(server, request, name, connections, seconds):
    """Requests in a second, and in a second of the service's CPU time.

    With a monitor's `name`, only those count whose rows it has stored.
    """

    def done():
        return (rows_seen(server, name) if name else metric(server, "osdre_rows_scored")) / ROWS

    before, cpu = done(), metric(server, "process_cpu_seconds_total")
    query = f"?monitor={name}" if name else ""
    load(replace(request, url=request.url + query), connections, seconds)
    start = time.perf_counter()
    requests = done() - before  # a GET waits for the monitor's backlog
    seconds += time.perf_counter() - start
    return requests / seconds, requests / (metric(server, "process_cpu_seconds_total") - cpu)


def scores(server, model, table, options):
    server.http.put(f"/v1/monitors/{model}", json={"model": model, "window_seconds": 3600})
    for form, (body, kind) in bodies(table).items():
        request = Request(f"{server.url}/v1/models/{model}/score", body, kind, {"accept": kind})
        # A window's first rows cost more: the detector reads them all, and all are sampled.
        while rows_seen(server, model) < WARM_ROWS:
            measured(server, request, model, 8, 1)
        for connections in options.connections:
            rounds = [
                [measured(server, request, x, connections, options.seconds) for x in (None, model)]
                for _ in range(options.rounds)
            ]
            alone, both = np.median(rounds, axis=0)
            ratios = (f"{ratio:.2f}" for ratio in both / alone)
            yield model, form, connections, f"{alone[0]:,.0f}", f"{both[0]:,.0f}", *ratios
    assert 'outcome="dropped"' not in server.http.get("/metrics").text


def events(server, workers, seconds):
    """Each worker sends a request of one row and then its response, as KServe's logger does."""
    name = f"events-{workers}"
    server.http.put(f"/v1/monitors/{name}", json={"model": "risks", "window_seconds": 3600})
    halves = {"request": {"instances": [example.ROW]}, "response": {"predictions": [0.25]}}

    def send(end):
        connection, pairs = HTTPConnection(server.url.removeprefix("http://")), 0
        while time.perf_counter() < end or not pairs:
            id, pairs = str(uuid.uuid4()), pairs + 1
            for half, data in halves.items():
                headers = {"Ce-Type": f"org.kubeflow.serving.inference.{half}", "Ce-Id": id}
                connection.request("POST", f"/v1/monitors/{name}/events", json.dumps(data), headers)
                connection.getresponse().read()
        return pairs

    first = send(0)
    rows_seen(server, name)
    start, cpu = time.perf_counter(), metric(server, "process_cpu_seconds_total")
    with ThreadPoolExecutor(workers) as pool:
        pairs = sum(pool.map(send, [start + seconds] * workers))
    stored = rows_seen(server, name) - first
    rate = 2 * pairs / (time.perf_counter() - start)
    cpu = (metric(server, "process_cpu_seconds_total") - cpu) / (2 * pairs)
    return workers, f"{rate:,.0f}", f"{1000 * cpu:.1f}", pairs - stored


def main(folder, options):
    rng = np.random.default_rng(0)
    numbers = pa.table({f"x{i}": x for i, x in enumerate(rng.normal(size=(10, 5000 + ROWS)))})
    np.save(folder / "reference.npy", np.column_stack(numbers[ROWS:].columns))
    train = "train", "--reference", "reference.npy", "--out", "models/numbers", "--steps", 100
    run(*train, cwd=folder).check_returncode()
    osdre.load(example.BUNDLE).save(folder / "models/orders")
    risks = example.orders(2000, rng).append_column("risk", [rng.random(2000)])
    risks = risks.append_column("returned", [rng.choice(["no", "yes"], 2000)])
    osdre.baseline(risks, label="returned", prediction=["risk"]).save(folder / "models/risks")
    tables = {"numbers": numbers[:ROWS], "orders": example.orders(ROWS, rng)}
    with serving("serve", "--models", folder / "models") as server:
        header = ["Model", "Format", "Connections", "Scored alone", "And watched", "Ratio"]
        header.append("By CPU time")
        found = (row for each in tables.items() for row in scores(server, *each, options))
        print_table(header, found)
        found = (events(server, workers, 2 * options.seconds) for workers in (1, 5, 50))
        print_table(["Senders", "Events a second", "CPU for each, ms", "Rows lost"], found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--connections", type=int, nargs="+", default=[1, 8])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=1)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args())
