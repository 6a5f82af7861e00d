"""Spark beside one process; its scoring beside bare ONNX Runtime; and the driver's memory."""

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
from benchmarks.scale import part
from osdre_training import fit
from tests.sparks import session


def agreement(folder):
    traffic = faults.flights()
    table = traffic.with_fault(traffic.faults[0])[len(traffic.reference) :]
    model = traffic.baseline()
    drift, past = model.drift(table), model.backtest(table, window_seconds=86400)
    pq.write_table(pa.table(table.reset_index(drop=True)), folder / "flights.parquet")
    with session() as spark:
        for partitions in (1, 7, 200):
            frame = spark.read.parquet(str(folder / "flights.parquet")).repartition(partitions)
            found, run = model.drift(frame), model.backtest(frame, window_seconds=86400)
            counts = [sorted((s.value, s.rows) for s in x.segments) for x in (found, drift)]
            sizes = [[window.rows for window in x.windows] for x in (run, past)]
            ours, theirs = (
                {(i.kind, i.column, i.segment, i.start_time) for i in x.incidents}
                for x in (run, past)
            )
            yield (
                partitions,
                found.rows == drift.rows and counts[0] == counts[1] and sizes[0] == sizes[1],
                f"{len(ours & theirs)} of {len(theirs)}, and {len(ours - theirs)} more",
                "{:.3f}, of {:.3f} to {:.3f}".format(found.kl, *drift.kl_interval),
            )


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
    """In a cluster of other processes, so that the driver's JVM does only a driver's work."""
    model = osdre.baseline(part(99, 50_000))
    with session("local-cluster[1,2,2048]") as spark:
        model.drift(spark.read.parquet(folder))
        pid = spark._jvm.ProcessHandle.current().pid()
        java = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
    peaks = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, java
    print(*(kib * 1024 // 10**6 for kib in peaks))


HEADERS = {
    agreement: ["Partitions", "The same counts", "The same incidents", "KL"],
    scoring: ["osdre, rows a second", "Identity and ONNX Runtime", "Ratio"],
    driver: ["Rows", "Python, peak MB", "JVM"],
}

if __name__ == "__main__":
    if sys.argv[1:2] == ["once"]:
        sys.exit(once(sys.argv[2]))
    for measure, header in HEADERS.items():
        if measure.__name__ in (sys.argv[1:] or [measure.__name__]):
            with tempfile.TemporaryDirectory() as scratch:
                print_table(header, measure(Path(scratch)))
