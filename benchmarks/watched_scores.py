"""Requests a second of `score?monitor=` beside scoring alone, and events a second.

The clock runs until the monitor has stored every row.
"""

import argparse
import io
import json
import tempfile
import time
import uuid
from collections import defaultdict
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

ROWS = 1000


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


def watched(server, request, name, connections, seconds):
    """Requests whose rows were stored, in a second. It includes the wait for the last of them."""
    before = rows_seen(server, name)
    load(replace(request, url=f"{request.url}?monitor={name}"), connections, seconds)
    start = time.perf_counter()
    while "osdre_backlog_bytes 0.0" not in server.http.get("/metrics").text:
        rows_seen(server, name)
    stored = rows_seen(server, name) - before
    return stored / ROWS / (seconds + time.perf_counter() - start)


def scores(server, model, table, options):
    server.http.put(f"/v1/monitors/{model}", json={"model": model, "window_seconds": 3600})
    for form, (body, kind) in bodies(table).items():
        request = Request(f"{server.url}/v1/models/{model}/score", body, kind, {"accept": kind})
        server.http.post(
            f"{request.url}?monitor={model}", content=body, headers={"content-type": kind}
        )
        for connections in options.connections:
            rates = defaultdict(list)
            for _ in range(options.rounds):
                rates["alone"].append(load(request, connections, options.seconds).requests)
                rates["watched"].append(
                    watched(server, request, model, connections, options.seconds)
                )
            alone, both = (np.median(found) for found in rates.values())
            yield model, form, connections, f"{alone:,.0f}", f"{both:,.0f}", f"{both / alone:.2f}"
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
    start = time.perf_counter()
    with ThreadPoolExecutor(workers) as pool:
        pairs = sum(pool.map(send, [start + seconds] * workers))
    stored = rows_seen(server, name) - first
    return workers, f"{2 * pairs / (time.perf_counter() - start):,.0f}", pairs - stored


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
        found = (row for each in tables.items() for row in scores(server, *each, options))
        print_table(header, found)
        found = (events(server, workers, 2 * options.seconds) for workers in (1, 5, 50))
        print_table(["Senders", "Events a second", "Rows lost"], found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--connections", type=int, nargs="+", default=[1, 8])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=1)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args())
