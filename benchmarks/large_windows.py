"""What a monitor's store and memory cost for a huge window, for single rows, and ordinarily.

Each case runs in a process of its own: python -m benchmarks.large_windows wide|single|ordinary
"""

import resource
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa

import osdre
from osdre.engines.registry import Registry
from osdre.monitors.service import Monitors
from osdre.monitors.store.database import Database
from osdre.schemas.monitors import MonitorSettings

CASES = {  # columns, rows in a window, windows, and the sizes of batch
    "wide": (500, 100_000, 1, [2000]),
    "single": (20, 3000, 1, [1, 500]),
    "ordinary": (10, 1000, 100, [1000]),
}


def main(case: str, folder: Path) -> None:
    columns, window_rows, windows, sizes = CASES[case]
    rng = np.random.default_rng(0)

    def table(rows: int) -> pa.Table:
        return pa.table({f"x{i}": rng.normal(size=rows) for i in range(columns)})

    osdre.baseline(table(2000)).save(folder / "models" / "m")
    registry = Registry(folder / "models")
    registry.load()
    for size in sizes:
        monitors = Monitors(Database(f"sqlite:///{folder}/{size}.db"), registry)
        monitors.put("m", MonitorSettings(model="m", window_rows=window_rows))
        monitors.engine("m").warm_up_for_streams()
        seconds, stored = [], 0.0
        for sent in range(0, window_rows * windows, size):
            if sent and sent + size == window_rows * windows:
                with closing(sqlite3.connect(folder / f"{size}.db")) as store:
                    query = "SELECT sum(length(content)) / sum(end_row - first_row) FROM chunks"
                    (stored,) = store.execute(query).fetchone()
            batch, start = table(size), time.process_time()
            monitors.ingest("m", lambda _, batch=batch: batch)
            seconds.append(time.process_time() - start)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(
            f"{case}, batches of {size}: {stored:,.0f} bytes a row; CPU {np.mean(seconds):.4f} s a "
            f"batch, {seconds[-1]:.3f} s for the last, which closes; peak {peak:,.0f} MB"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
