"""Windows of time with very many rows: how fast they go in, what they catch, and what they take.

The rows have ten columns and a time, and are segmented by `shop`. They are posted as Arrow batches
of 100,000, to a service whose store is SQLite.
"""

import argparse
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

import osdre
from benchmarks.common import print_table
from benchmarks.faults import BUSY_FAULTS, busy, day_begun
from benchmarks.incidents import DAY
from benchmarks.peers import ask
from benchmarks.scale import peak
from tests.processes import serving

HOUR = 3600
START = pd.Timestamp("2024-01-01")
BATCH_ROWS, REFERENCE_ROWS = 100_000, 50_000
LEARNING_DAYS = 23
"""A monitor needs three weeks of daily windows, after a first one that may be partial."""
MONITOR = "busy"
ARROW = "application/vnd.apache.arrow.stream"


def batches(number, window_seconds, rows):
    """The rows of the window with this number, in the order of their times."""
    count = max(rows // BATCH_ROWS, 1)
    length = pd.Timedelta(seconds=window_seconds)
    for i in range(count):
        start = START + number * length + i * length / count
        yield busy(start, length / count, rows // count, np.random.default_rng([1, number, i]))


@contextmanager
def monitoring(folder, window_seconds):
    """A service with one monitor, whose store's files are alone in `folder / "store"`."""
    week = pd.Timedelta(weeks=1)
    reference = busy(START - week, week, REFERENCE_ROWS, np.random.default_rng(0))
    osdre.baseline(reference, time="at", by=["shop"]).save(folder / "model")
    (folder / "store").mkdir()
    store = f"sqlite:///{folder}/store/osdre.db"
    with (
        serving("serve", "--models", folder / "model", "--store", store) as server,
        osdre.Client(server.url, timeout=600) as client,
    ):
        client.put_monitor(MONITOR, "model", window_seconds=window_seconds)
        yield server, client


def judged_windows(client, rows_sent):
    """A figure counts only if every row is in a window that has been judged."""
    windows = client.windows(MONITOR)
    if (rows := sum(window.rows for window in windows)) != rows_sent:
        raise SystemExit(f"{rows_sent:,} rows were sent, and the windows hold {rows:,}.")
    return windows


def write_bodies(folder, windows, rows):
    """The files of each window, so that both tools get the same batches, and the count of rows."""
    files, count = [], 0
    for number in range(windows):
        (window := folder / f"{number:05}").mkdir(parents=True)
        for i, batch in enumerate(batches(number, HOUR, rows)):
            with pa.ipc.new_stream(str(window / f"{i:05}"), batch.schema) as stream:
                stream.write_table(batch)
            count += len(batch)
        files.append(sorted(window.iterdir()))
    return files, count


def rate(folder, rows=500_000, windows=6):
    """Rows a second after a window that warms up, until the last window has been judged."""
    (warm_up, *timed), rows_sent = write_bodies(folder / "bodies", 1 + windows, rows)
    with monitoring(folder, HOUR) as (server, client):

        def seconds_to_judge(files):
            start = time.perf_counter()
            for file in files:
                server.http.post(
                    f"/v1/monitors/{MONITOR}/rows",
                    content=file.read_bytes(),
                    headers={"Content-Type": ARROW},
                    timeout=600,
                ).raise_for_status()
            client.flush(MONITOR)
            return time.perf_counter() - start

        seconds_to_judge(warm_up)
        seconds = seconds_to_judge([file for window in timed for file in window])
        judged = judged_windows(client, rows_sent)
    timed_rows = rows_sent * windows / (1 + windows)
    ours = timed_rows / seconds
    theirs = timed_rows / ask("whylogs", folder / "bodies", "at")
    header = "Rows an hour", "Hours", "Windows", "osdre, rows a second", "whylogs", "Ratio"
    figures = f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.1f}"
    print_table(header, [(f"{rows:,}", 1 + windows, len(judged), *figures)])


def with_fault(batch, fault, rng):
    broken = fault.put(batch.to_pandas(), True, rng)
    return pa.Table.from_pandas(broken, schema=batch.schema, preserve_index=False)


def faults(folder, rows=5_000_000, windows=LEARNING_DAYS):
    """After `windows` days to learn from, each fault has a day, with a calm one on either side."""
    broken = {windows + 1 + 2 * i: fault for i, fault in enumerate(BUSY_FAULTS)}
    rng = np.random.default_rng(2)
    with monitoring(folder, DAY) as (_, client):
        for number in range(max(broken) + 2):
            if number == min(broken):
                has_learned = not client.monitor(MONITOR).learning
            for batch in batches(number, DAY, rows):
                if number in broken:
                    batch = with_fault(batch, broken[number], rng)
                client.ingest(MONITOR, batch, replay=number < windows)
        client.flush(MONITOR)
        incidents = client.incidents(MONITOR)

    others, lines = list(incidents), []
    for number, fault in broken.items():
        own = START + pd.Timedelta(days=number), fault.column
        found = [each for each in incidents if (day_begun(each), each.column) == own]
        others = [each for each in others if each not in found]
        told = found[0].change if found else ""
        lines.append((f"`{fault.column}`: {fault.name}", bool(found), len(found), told))
    print_table([f"In {rows:,} rows a day", "Caught", "Incidents", "The first says"], lines)
    print(f"\nHad learned before the first fault: {has_learned}.")
    print(f"False incidents in {max(broken) + 2} days: {len(others)}.")
    for each in others:
        print(f"- Day {(day_begun(each) - START).days + 1}, {each.kind}: {each.change}")


def megabytes_in(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 10**6


def footprint_at(folder, rows, windows):
    """The peak of memory, and the store's files with SQLite's log and after the service ends."""
    rows_sent = 0
    with monitoring(folder, HOUR) as (server, client):
        for number in range(windows):
            for batch in batches(number, HOUR, rows):
                rows_sent = client.ingest(MONITOR, batch).rows_seen
        client.flush(MONITOR)
        memory, running = peak(server), megabytes_in(folder / "store")
        judged_windows(client, rows_sent)
    return memory, running, megabytes_in(folder / "store")


def footprint(folder, rows=100_000, windows=8):
    """The same number of hourly windows, with `rows` in each and with ten times as many."""
    few, many = (footprint_at(folder / str(size), size, windows) for size in (rows, 10 * rows))
    names = "Peak memory", "The store's files, in service", "The store's files, after a stop"
    lines = (
        (name, f"{small:.1f}", f"{large:.1f}", f"{large / small:.2f}")
        for name, small, large in zip(names, few, many, strict=True)
    )
    print_table(
        [f"MB after {windows} hours", f"{rows:,} an hour", f"{10 * rows:,}", "Ratio"], lines
    )


def main():
    parts = {part.__name__: part for part in (rate, faults, footprint)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, help="by default, all of them")
    parser.add_argument("--rows", type=int, help="in a window, in place of the part's own number")
    parser.add_argument("--windows", type=int, help="to time, to learn from, or to store")
    options = vars(parser.parse_args())
    part = options.pop("part")
    chosen = [part] if part else list(parts)
    sizes = {name: value for name, value in options.items() if value}
    for name in chosen:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch), **sizes)


if __name__ == "__main__":
    main()
