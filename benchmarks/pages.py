"""The report beside Evidently's, large reports, and the dashboard on a large store."""

import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from itertools import cycle
from pathlib import Path

import numpy as np
import pyarrow as pa

import osdre
from benchmarks import peers
from benchmarks.common import data_file, print_table
from osdre import example
from tests.dashboard.browser import chromium, feed
from tests.dashboard.histories import repeat
from tests.processes import serving

ROUNDS = 7
START = datetime(2025, 1, 6, tzinfo=UTC)
CALL = """
import sys, time
import pandas as pd
from osdre import compare
tables = [pd.read_csv(file) for file in sys.argv[1:3]]
start = time.perf_counter()
compare(*tables).save_html(sys.argv[3])
print(time.perf_counter() - start)
"""


def beside_evidently(folder):
    files = data_file("adult_train.csv"), data_file("adult_test.csv")
    ours, theirs = folder / "ours.html", folder / "theirs.html"
    seconds = [
        (
            float(subprocess.check_output([sys.executable, "-c", CALL, *files, ours])),
            peers.ask("evidently", *files, theirs, script="evidently_report"),
        )
        for _ in range(ROUNDS)
    ]
    sizes = ours.stat().st_size / 1e6, theirs.stat().st_size / 1e6
    for what, (a, b) in ("Seconds", np.median(seconds, axis=0)), ("MB", sizes):
        yield what, f"{a:.2f}", f"{b:.2f}", f"{b / a:.1f}"


def drawn(browser, url, part):
    """The median seconds from a blank tab until that part is on the page."""
    seconds = []
    for _ in range(ROUNDS):
        with browser.new_context() as context:
            page, start = context.new_page(), time.perf_counter()
            page.goto(url, wait_until="commit")
            page.wait_for_function("part => document.querySelector(part)", arg=part, polling=5)
            seconds.append(time.perf_counter() - start)
    return float(np.median(seconds))


def with_faults(hours, rng):
    """Traffic in which, for the last 4 of every 100 hours, one country sends cents."""
    for start, country in zip(hours[::100], cycle(["FR", "DE", "NL", "ES"])):
        yield example.traffic(START, range(start, start + 96), rng)
        yield example.traffic(START, range(start + 96, start + 100), rng, cents=country)


def large_reports(browser, folder, rng):
    shift = 0.3 * (np.arange(500) % 25 == 0)
    wide = osdre.compare(rng.normal(size=(5000, 500)), rng.normal(shift, size=(2000, 500)))
    model = osdre.baseline(example.traffic(START, range(168), rng), time="at", by=["country"])
    rows = pa.concat_tables(with_faults(range(168, 168 + 2500), rng))
    long = model.backtest(rows, window_seconds=900)
    about = f"A backtest of {len(long.windows):,} windows, with {len(long.incidents)} incidents"
    for name, result, part in ("500 columns", wide, ".tile"), (about, long, "#chart canvas"):
        result.save_html(file := folder / f"{type(result).__name__}.html")
        yield name, f"{file.stat().st_size / 1e6:.2f}", f"{drawn(browser, file.as_uri(), part):.2f}"


def large_stores(browser, folder, rng):
    store, seconds = f"sqlite:///{folder}/store.db", {}
    osdre.baseline(example.traffic(START, range(168), rng), time="at", by=["country"]).save(
        folder / "shop"
    )
    settings = {"model": "shop", "window_rows": None, "window_seconds": 3600}
    rows = example.traffic(START, range(168, 1168), rng)
    with serving("serve", "--models", folder / "shop", "--store", store) as server:
        for name in ("short", "long"):
            feed(server, name, rows, **settings)
            server.http.post(f"/v1/monitors/{name}/flush").raise_for_status()
        repeat(store, "long", 100)
        for view, part in ("as it opens", ""), ("its whole history", "&from=0"):
            urls = (f"{server.url}/#monitor={name}{part}" for name in ("short", "long"))
            seconds[f"1,000 and 100,000 windows, {view}"] = [
                drawn(browser, url, "#chart canvas") for url in urls
            ]
        front = seconds["30 and 1,000 monitors"] = []
        for numbers in range(2, 30), range(30, 1000):
            for i in numbers:
                broken = example.traffic(START, range(168, 170), rng, cents="FR" * (i % 3 == 0))
                feed(server, f"monitor-{i}", broken, **settings)
            front.append(drawn(browser, server.url, ".monitors li"))
    for name, (small, large) in seconds.items():
        yield name, f"{small:.2f}", f"{large:.2f}", f"{large / small:.2f}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, chromium() as running:
        given = running, Path(name), np.random.default_rng(0)
        print_table(["Adult", "osdre", "Evidently", "Ratio"], beside_evidently(Path(name)))
        print_table(["Report", "MB", "Seconds to draw"], large_reports(*given))
        print_table(["Page", "Small, s", "Large, s", "Ratio"], large_stores(*given))
