"""Requests a second of `score?monitor=` beside scoring alone, and events a second.

The clock runs until the monitor has stored every row. A window's first rows cost most, as the
detector reads them and all are sampled. So each round makes a new monitor, and measures it twice:
from its first row, and once its window holds `FULL_ROWS`.
"""

import argparse
import io
import json
import re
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
from osdre_training import fit
from tests.processes import serving

ROWS, FULL_ROWS = 1000, 200_000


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
    def rates(request, connections):
        path = f"/v1/monitors/{(name := uuid.uuid4().hex)}"
        server.http.put(path, json={"model": model, "window_seconds": 3600}).raise_for_status()
        found = [measured(server, request, x, connections, options.seconds) for x in (None, name)]
        while (seen := rows_seen(server, name)) < FULL_ROWS:
            assert seen, server.log.read_text()
            measured(server, request, name, 8, 1)
        found.append(measured(server, request, name, connections, options.seconds))
        server.http.delete(path)
        return found

    # A process prepares a model for monitors once, at the first row that any of them gets.
    server.http.put(f"/v1/monitors/{model}", json={"model": model})
    server.http.post(f"/v1/monitors/{model}/rows", json=table[:100].to_pylist()).raise_for_status()
    for form, (body, kind) in bodies(table).items():
        request = Request(f"{server.url}/v1/models/{model}/score", body, kind, {"accept": kind})
        for connections in options.connections:
            rounds = [rates(request, connections) for _ in range(options.rounds)]
            alone, *watched = np.median(rounds, axis=0)
            ratios = (f"{ratio:.2f}" for each in watched for ratio in each / alone)
            yield model, form, connections, f"{alone[0]:,.0f}", *ratios
    # A round's last requests may find their monitor deleted, and those name none.
    lost = r'_total{monitor="\w+",outcome="(dropped|refused)".* [1-9].*'
    assert not (found := re.search(lost, server.http.get("/metrics").text)), found[0]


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
    fit(numbers[ROWS:], steps=100, progress=False).save(folder / "models/numbers")
    seconds = (time.time() + rng.random(len(numbers)) * 60 - 60).astype("datetime64[s]")
    dated = numbers.append_column("at", [np.sort(seconds).astype(str)])
    dated = dated.append_column("id", [[uuid.uuid4().hex for _ in seconds]])
    fit(dated[ROWS:], id="id", time="at", steps=100, progress=False).save(folder / "models/dated")
    osdre.load(example.BUNDLE).save(folder / "models/orders")
    risks = example.orders(2000, rng).append_column("risk", [rng.random(2000)])
    risks = risks.append_column("returned", [rng.choice(["no", "yes"], 2000)])
    osdre.baseline(risks, label="returned", prediction=["risk"]).save(folder / "models/risks")
    tables = {"numbers": numbers[:ROWS], "orders": example.orders(ROWS, rng)}
    tables["dated"] = dated[:ROWS]  # the same numbers, with an id and a time
    with serving("serve", "--models", folder / "models") as server:
        header = ["Model", "Format", "Connections", "Scored alone"]
        header += ["Ratio, new window", "By CPU time", "Ratio, full window", "By CPU time"]
        found = (row for each in tables.items() for row in scores(server, *each, options))
        print_table(header, found)
        found = (events(server, workers, 2 * options.seconds) for workers in (1, 5, 50))
        print_table(["Senders", "Events a second", "CPU for each, ms", "Rows lost"], found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--connections", type=int, nargs="+", default=[8])
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--seconds", type=int, default=1)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args())
