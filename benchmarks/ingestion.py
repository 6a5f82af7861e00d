"""Rows a second into a monitor over HTTP, beside alibi-detect's online MMD in process."""

import tempfile
import time
from pathlib import Path

import httpx
import numpy as np

import osdre
from benchmarks.common import print_table
from benchmarks.delay import theirs
from benchmarks.servers import NPY, npy
from tests.postgres import running_postgres
from tests.processes import serving

BATCHES, ROWS = 500, 300_000


def rate(url, size, rng):
    """Each batch has new rows: a window of one batch many times over has drifted."""
    bodies = [npy(rng.normal(size=(size, 10))) for _ in range(1 + min(BATCHES, ROWS // size))]
    with httpx.Client(headers={"Content-Type": NPY}, timeout=60) as http:
        http.post(url, content=bodies.pop()).raise_for_status()  # the first fits the detector
        start = time.perf_counter()
        for body in bodies:
            http.post(url, content=body).raise_for_status()
    return size * len(bodies) / (time.perf_counter() - start)


def measure(folder, postgres):
    rng = np.random.default_rng(0)
    reference = rng.normal(size=(20_000, 10))
    osdre.baseline(reference).save(folder / "model")
    peer = theirs(reference[:1000], {"runs": rng.normal(size=(20, 2000, 10))})["rows_a_second"]
    yield "alibi-detect, in process", 1, f"{peer:,.0f}", ""
    stores = {"SQLite": f"sqlite:///{folder}/db", "PostgreSQL": postgres.new_database()}
    for name, store in stores.items():
        with serving("serve", "--models", folder / "model", "--store", store) as server:
            for size in (100, 1000, 10_000):
                osdre.Client(server.url).put_monitor(str(size), "model")
                rows = rate(f"{server.url}/v1/monitors/{size}/rows", size, rng)
                yield f"osdre, {name}", f"{size:,}", f"{rows:,.0f}", f"{rows / peer:.1f}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, running_postgres() as database:
        print_table(["Into", "Batch", "Rows a second", "Ratio"], measure(Path(scratch), database))
