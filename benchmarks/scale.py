"""Peak memory and time on folders of Parquet that differ tenfold, and on the largest bodies.

python -m benchmarks.scale [COMMAND ...]
python -m benchmarks.scale bodies [FORM ...]
python -m benchmarks.scale daily [DAYS]: a backtest of a million rows a day, in daily windows
"""

import json
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

import osdre
from benchmarks.common import cost, print_table
from benchmarks.faults import evenly_timed
from tests.processes import OSDRE, serving

PART_ROWS, SIZES = 1_000_000, (5, 50)
FIRST_DAY, DAY = pd.Timestamp("2024-01-01"), pd.Timedelta(days=1)


def part(number, rows=PART_ROWS):
    """Eight numbers, two of which go together, and two categories."""
    rng = np.random.default_rng(number)
    numbers = rng.normal(size=(8, rows))
    numbers[1] += numbers[0]
    words = pa.array([f"value {i}" for i in range(20)])
    categories = {f"c{i}": words.take(rng.integers(0, 5 + 15 * i, rows)) for i in range(2)}
    return pa.table({f"x{i}": x for i, x in enumerate(numbers)} | categories)


def dated_part(number, rows=PART_ROWS):
    """A part whose sorted times fill one day. The reference's day is 0."""
    times = evenly_timed(FIRST_DAY + number * DAY, DAY, rows)
    return part(number, rows).append_column("at", times)


def dated_baseline():
    return osdre.baseline(dated_part(0, 50_000), time="at")


def write_days(folder, days):
    """A file for each day after the reference's, with names that sort as the days do."""
    for number in range(1, days + 1):
        pq.write_table(dated_part(number), folder / f"day-{number:05}.parquet")


def read_with_pyarrow(folder):
    """The number of rows, and the seconds that it takes only to read them."""
    start = time.perf_counter()
    rows = sum(map(len, ds.dataset(folder).to_batches()))
    return rows, time.perf_counter() - start


def folders(root):
    """The smaller is the first parts of the larger."""
    for size in SIZES:
        (root / str(size)).mkdir()
    for number in range(max(SIZES)):
        pq.write_table(part(number), file := root / str(max(SIZES)) / f"part-{number}.parquet")
        if number < min(SIZES):
            (root / str(min(SIZES)) / file.name).hardlink_to(file)
    return [root / str(size) for size in SIZES]


def commands(root, names):
    osdre.baseline(part(99, 50_000)).save(model := root / "model")
    made = folders(root)
    arguments = {
        "drift": lambda folder: [model, folder],
        "baseline": lambda folder: ["--reference", folder, "--out", root / "out"],
        "train": lambda folder: ["--reference", folder, "--out", root / "out"],
        "backtest": lambda folder: [model, folder, "--window-rows", 100_000],
    }
    for name in names:
        if name == "drift":
            rows, reading = read_with_pyarrow(made[-1])
            yield f"PyArrow alone, {rows:,} rows", "", f"{reading:.1f}", "", ""
        costs = [cost([*OSDRE, name, *arguments[name](folder)]) for folder in made]
        seconds, sizes = (f"{x.seconds:.1f}" for x in costs), (x.peak_bytes // 10**6 for x in costs)
        yield f"`{name}`", *seconds, *sizes


def daily(root, days):
    """The whole command, with its start, beside the median of three readings by PyArrow."""
    dated_baseline().save(model := root / "model")
    (folder := root / "days").mkdir()
    write_days(folder, days)
    reading = np.median([read_with_pyarrow(folder)[1] for _ in range(3)])
    ours = cost([*OSDRE, "backtest", model, folder, "--window-seconds", 86400, "--json"])
    windows = json.loads(ours.output)["windows"]
    yield (
        f"{sum(window['rows'] for window in windows):,}",
        len(windows),
        f"{ours.seconds:.1f}",
        f"{reading:.1f}",
        f"{ours.seconds / reading:.1f}",
        ours.peak_bytes // 10**6,
    )


def peak(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 // 10**6


def bodies(root):
    osdre.baseline(part(99, 50_000)).save(root / "model")
    table, url = part(0, 600_000), "/v1/models/model/drift"
    matrix = [list(row.values()) for row in table.to_pylist()]
    pq.write_table(pa.concat_tables([part(0, 20_000)] * 100), root / "body", compression="zstd")
    forms = {
        "JSON records": json.dumps(table[:440_000].to_pylist()),
        "JSON matrix": json.dumps({"columns": table.column_names, "data": matrix}),
        "JSON columns": json.dumps(table.to_pydict()),
        "CSV": table[:650_000].to_pandas().to_csv(index=False),
        "Parquet of 2,000,000 rows": (root / "body").read_bytes(),
    }
    kinds = {"J": "application/json", "C": "text/csv", "P": "application/vnd.apache.parquet"}
    for name, body in forms.items():
        if not name.startswith(tuple(sys.argv[2:] or [""])):
            continue
        with serving("serve", "--models", root / "model") as server, ThreadPoolExecutor(16) as pool:

            def post(path, name=name, body=body, http=server.http):
                headers = {"Content-Type": kinds[name[0]]}
                return http.post(path, content=body, headers=headers, timeout=600).status_code

            assert post(url) == 200
            alone = peak(server)
            for i in range(12):
                server.http.put(f"/v1/monitors/{i}", json={"model": "model", "window_rows": 10**5})
            paths = [url] * 4 + [f"/v1/monitors/{i}/weights" for i in range(2)]
            paths += [f"/v1/monitors/{i}/rows" for i in range(10)]
            taken = list(pool.map(post, paths[::-1])).count(200)
            yield name, len(body) // 10**6, alone, peak(server), taken


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if sys.argv[1:2] == ["bodies"]:
            header = "Body", "MB", "Peak MB, alone", "With 16 sent at once", "Of those, taken"
            print_table(header, bodies(Path(scratch)))
        elif sys.argv[1:2] == ["daily"]:
            header = "Rows", "Windows", "Seconds", "PyArrow alone", "Ratio", "Peak MB"
            days = int(sys.argv[2]) if sys.argv[2:] else max(SIZES)
            print_table(header, daily(Path(scratch), days))
        else:
            header = (
                "Command",
                "Seconds, 5 million",
                "50 million",
                "Peak MB, 5 million",
                "50 million",
            )
            names = sys.argv[1:] or ["drift", "baseline", "train", "backtest"]
            print_table(header, commands(Path(scratch), names))
