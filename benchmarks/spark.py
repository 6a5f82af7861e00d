"""Spark beside one process; its scoring beside bare ONNX Runtime; and the driver's memory.

Name some of `agreement`, `backtests`, `scoring`, `driver` and `daily_driver` to run only those.
"""

import logging
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import osdre
from benchmarks import faults
from benchmarks.common import cost, print_table
from benchmarks.scale import dated_baseline, part, write_days
from osdre_training import fit
from tests.sparks import session

DAY = 86400
DRIVER_DAYS = 20
CLUSTER = "local-cluster[1,2,2048]"
"""Executors in other processes, so that the driver's JVM does only a driver's work."""


def agreement(folder):
    traffic = faults.flights()
    table = traffic.with_fault(traffic.faults[0])[len(traffic.reference) :]
    model = traffic.baseline()
    drift, past = model.drift(table), model.backtest(table, window_seconds=DAY)
    pq.write_table(pa.table(table.reset_index(drop=True)), folder / "flights.parquet")
    with session() as spark:
        for partitions in (1, 7, 200):
            frame = spark.read.parquet(str(folder / "flights.parquet")).repartition(partitions)
            found, run = model.drift(frame), model.backtest(frame, window_seconds=DAY)
            counts = [sorted((s.value, s.rows) for s in x.segments) for x in (found, drift)]
            sizes = [[window.rows for window in x.windows] for x in (run, past)]
            ours, theirs = (
                {(i.kind, i.column, i.segment, i.start_time) for i in x.incidents}
                for x in (run, past)
            )
            yield (
                partitions,
                found.rows == drift.rows and counts[0] == counts[1] and sizes[0] == sizes[1],
                shared(ours, theirs),
                "{:.3f}, of {:.3f} to {:.3f}".format(found.kl, *drift.kl_interval),
            )


def totals(backtest):
    return [(window.start_time, window.rows) for window in backtest.windows]


def planted_and_other(backtest, broken):
    """The incidents that begin on a broken day in its fault's column, and the rest."""
    planted, other = set(), set()
    for incident in backtest.incidents:
        day = faults.day_begun(incident)
        is_planted = day in broken and broken[day].column == incident.column
        found = planted if is_planted else other
        found.add((day, incident.kind, incident.column, incident.segment))
    return planted, other


def shared(ours, theirs):
    return f"{len(ours & theirs)} of {len(theirs)}, and {len(ours - theirs)} more"


def backtests(folder):
    """A year of flights in which each kind of fault takes its turn, beside one process."""
    traffic = faults.flights()
    table, broken = traffic.with_faults_in_turn(traffic.broken, np.random.default_rng(0))
    table.to_parquet(file := folder / "flights.parquet", index=False, coerce_timestamps="us")
    model = traffic.baseline()
    alone = model.backtest(table, window_seconds=DAY)
    planted_alone, other_alone = planted_and_other(alone, broken)
    with session() as spark:
        for partitions in (1, 7, 200):
            frame = spark.read.parquet(str(file)).repartition(partitions)
            run = model.backtest(frame, window_seconds=DAY)
            planted, other = planted_and_other(run, broken)
            same_totals = totals(run) == totals(alone)
            incidents = shared(planted, planted_alone), shared(other, other_alone)
            yield partitions, same_totals, len(broken), *incidents


def scoring(folder):
    """The peer is given numbers alone, which need no binding, and gives no percentile."""
    numbers = [f"x{i}" for i in range(8)]
    model = fit(part(99, 20_000).select(numbers), steps=300, progress=False)
    for i in range(4):
        pq.write_table(part(i).select(numbers), folder / f"{i}.parquet")
    graph = model.graph

    def bare(batches):
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        (options := onnxruntime.SessionOptions()).intra_op_num_threads = 1
        runtime = onnxruntime.InferenceSession(graph, options)
        name = runtime.get_inputs()[0].name
        for batch in batches:
            values = np.column_stack(batch.columns)
            for start in range(0, len(values), 1000):
                runtime.run(None, {name: values[start : start + 1000]})
            yield batch

    with session() as spark:
        frame, seconds = spark.read.parquet(str(folder)), []
        for _ in range(4):
            for each in model.score(frame), frame.mapInArrow(bare, frame.schema):
                start = time.perf_counter()
                each.write.format("noop").mode("overwrite").save()
                seconds.append(time.perf_counter() - start)
    ours, theirs = 4e6 / np.median(np.reshape(seconds, (-1, 2))[1:], axis=0)
    yield f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.2f}"


def driver(folder):
    for parts in (2, 20):
        for i in range(parts):
            pq.write_table(part(i), folder / f"{i}.parquet")
        found = cost([sys.executable, "-m", "benchmarks.spark", "once", folder])
        yield f"{parts:,} million", *found.output.split()


def once(folder):
    model = osdre.baseline(part(99, 50_000))
    with session(CLUSTER) as spark:
        model.drift(spark.read.parquet(folder))
        print(*driver_peaks(spark))


def driver_peaks(spark):
    """The megabytes that this process and its JVM have taken at most."""
    pid = spark._jvm.ProcessHandle.current().pid()
    java = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
    python = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return python * 1024 // 10**6, java * 1024 // 10**6


def daily_driver(folder):
    """A backtest of a million rows a day. What the windows were measured on reached the driver."""
    write_days(folder, DRIVER_DAYS)
    found = cost([sys.executable, "-m", "benchmarks.spark", "daily_once", folder])
    rows, windows, taken, python, java = map(int, found.output.split())
    yield f"{rows:,}", windows, f"{taken / rows:.1%}", python, java, f"{found.seconds:.0f}"


def daily_once(folder):
    model = dated_baseline()
    with session(CLUSTER) as spark:
        windows = model.backtest(spark.read.parquet(folder), window_seconds=DAY).windows
        rows = sum(window.rows for window in windows)
        taken = sum(window.sampled_rows or window.rows for window in windows)
        print(rows, len(windows), taken, *driver_peaks(spark))


HEADERS = {
    agreement: ["Partitions", "The same counts", "The same incidents", "KL"],
    backtests: ["Partitions", "The same totals", "Faults", "The same planted incidents", "Others"],
    scoring: ["osdre, rows a second", "Identity and ONNX Runtime", "Ratio"],
    driver: ["Rows", "Python, peak MB", "JVM"],
    daily_driver: ["Rows", "Windows", "Reach the driver", "Python, peak MB", "JVM", "Seconds"],
}

if __name__ == "__main__":
    logging.getLogger("osdre").setLevel(logging.ERROR)
    if sys.argv[1:2] == ["once"]:
        sys.exit(once(sys.argv[2]))
    if sys.argv[1:2] == ["daily_once"]:
        sys.exit(daily_once(sys.argv[2]))
    for measure, header in HEADERS.items():
        if measure.__name__ in (sys.argv[1:] or [measure.__name__]):
            with tempfile.TemporaryDirectory() as scratch:
                print_table(header, measure(Path(scratch)))
