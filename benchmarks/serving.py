"""Requests a second of osdre, MLServer and BentoML on one graph, beside ONNX Runtime in process."""

import argparse
import os
import re
import subprocess
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import servers
from benchmarks.common import print_table, unpacked
from benchmarks.load import Rate, load
from osdre.model.session import CORES, Session
from tests.processes import OSDRE

CONNECTIONS = {1: 32, 1000: 8, 10_000: 8}
SERVERS = {
    "osdre": servers.osdre,
    "MLServer": servers.mlserver,
    "MLServer, a worker a core": partial(servers.mlserver, workers=CORES),
    "MLServer, batching": partial(servers.mlserver, batch=32),
    "BentoML, a worker a core": servers.bentoml,
}
GRAPH = "ONNX Runtime in process"
TARGET_FORMATS = {1: (".npy", "JSON records"), 1000: (".npy",), 10_000: (".npy",)}
"""Those of osdre that are compared with another commit."""


def in_process(bundle, rows, seconds):
    """A thread on each core, with nothing to do but run the graph."""
    session = Session((bundle / "model.onnx").read_bytes(), threads=1)
    outputs = servers.outputs(bundle)

    def runs(end):
        count = 0
        while time.perf_counter() < end:
            session.run(rows, outputs)
            count += 1
        return count

    with ThreadPoolExecutor(CORES) as pool:
        return Rate(sum(pool.map(runs, [time.perf_counter() + seconds] * CORES)) / seconds, np.nan)


def is_wanted(server, form, size, commit):
    """Beside a commit, only what the targets need is run."""
    if commit:
        return form in TARGET_FORMATS[size] if server in ("osdre", commit) else size == 1000
    return (size == 1 or "batching" not in server) and (size < 10_000 or "JSON" not in form)


def contenders(running, bundles, rows, commit):
    found = {(GRAPH, name): partial(in_process, bundle, rows) for name, bundle in bundles.items()}
    for server, requests in running.items():
        for form, request in requests(rows).items():
            if is_wanted(server, form, len(rows), commit):
                found[server, form] = partial(load, request, CONNECTIONS[len(rows)])
    return found


def measured(contenders, rounds, seconds):
    """In turns, after a round that warms up. Each figure is the median of its rounds."""
    rates = defaultdict(list)
    for length in [1] + [seconds] * rounds:
        for name, measure in contenders.items():
            rates[name].append(measure(length))
    return {name: Rate(*np.median(found[1:], axis=0)) for name, found in rates.items()}


def compared(rates):
    ours = max(rate.requests for (server, _), rate in rates.items() if server == "osdre")
    for name, rate in rates.items():
        p99 = "" if np.isnan(rate.p99) else f"{rate.p99:.1f}"
        yield *name, f"{rate.requests:,.0f}", p99, f"{ours / rate.requests:.2f}"


def targets(by_size, commit):
    for size, rates in by_size.items():
        for form in TARGET_FORMATS[size]:
            ours, theirs = rates["osdre", form], rates[commit, form]
            what = f"Requests of {size:,} as {form}, over {commit}"
            target = {1: "1.3", 1000: "1.6"}.get(size, "")
            yield what, f"{ours.requests / theirs.requests:.2f}", target
            if size == 1:
                yield "Their p99, over that commit's", f"{ours.p99 / theirs.p99:.2f}", "At most 1"
        if size == 1000:
            ours = rates["osdre", ".npy"].requests
            if peer := [rate.requests for name, rate in rates.items() if "MLServer" in name[0]]:
                yield "The same, over MLServer at its best", f"{ours / max(peer):.2f}", "2"
            ratio = rates[GRAPH, "osdre"].requests / rates[GRAPH, commit].requests
            yield f"The graph alone, over that of {commit}", f"{ratio:.2f}", "1.5"


def memory(server):
    """Of the largest worker, after the load. PSS divides shared pages among their processes."""
    texts = [Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in server.workers()]
    for kind in ("Rss", "Pss") if texts else ():
        kibibytes = max(int(re.search(rf"{kind}: *(\d+)", text)[1]) for text in texts)
        yield f"A further worker's {kind.upper()}, MB", f"{kibibytes * 1024 / 1e6:.0f}", "Under 200"


def trained(folder, name, env):
    """By the code that is to serve it, on columns of which each follows the one before it."""
    rows = np.random.default_rng(0).normal(size=(5000, 10))
    np.save(folder / "reference.npy", rows.cumsum(axis=1))
    train = ["train", "--reference", "reference.npy", "--out", name]
    subprocess.run([*OSDRE, *train], cwd=folder, env=os.environ | env, check=True)
    return folder / name


def main(folder, options):
    rng, commit = np.random.default_rng(0), options.against
    bundles = {"osdre": trained(folder, "model", {})}
    chosen = {"osdre": servers.osdre} if options.alone else SERVERS
    if commit:
        chosen = {name: chosen[name] for name in chosen if not re.search("batching|BentoML", name)}
        bundles[commit] = trained(folder, "other", env := unpacked(commit, folder))
    with ExitStack() as stack:
        running = {name: stack.enter_context(x(bundles["osdre"])) for name, x in chosen.items()}
        if commit:
            running[commit] = stack.enter_context(servers.osdre(bundles[commit], env))
        by_size, seconds = {}, options.seconds or (2 if commit else 3)
        for size in options.rows or ([1, 1000] if commit else CONNECTIONS):
            found = contenders(running, bundles, rng.normal(size=(size, 10)), commit)
            by_size[size] = measured(found, options.rounds, seconds)
            title = f"{size:,} rows, {CONNECTIONS[size]} connections"
            header = [title, "Format", "Requests a second", "p99, ms", "osdre's best over it"]
            print_table(header, compared(by_size[size]))
        ratios = targets(by_size, commit) if commit else ()
        print_table(["What", "Measured", "Target"], [*ratios, *memory(running["osdre"].server)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--alone", action="store_true", help="without the peers")
    parser.add_argument("--against", metavar="COMMIT", help="beside this repository's commit")
    parser.add_argument("--rows", type=int, nargs="+", choices=CONNECTIONS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, help="3, or 2 beside a commit")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args())
