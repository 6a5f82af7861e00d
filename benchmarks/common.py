"""What the benchmarks share: the public data, tilts of it, and their Markdown output."""

import os
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from osdre.reweighting.weights import Weigher
from osdre.tables import Rows


def data_file(name: str) -> Path:
    if not os.environ.get("OSDRE_DATA"):
        raise SystemExit("Set OSDRE_DATA to the folder of data sets in docs/benchmarks.md.")
    return Path(os.environ["OSDRE_DATA"], name)


def tilt(
    pool: pd.DataFrame, weight: np.ndarray, rng: np.random.Generator
) -> tuple[pd.DataFrame, np.ndarray]:
    """Keep each row with probability `weight`: real rows, and their exact log-ratios."""
    weight = np.asarray(weight, dtype=float)
    kept = rng.random(len(pool)) < weight
    return pool[kept], np.log(weight[kept] / weight.mean())


def weigh(baseline, rows, current):
    """Of two matrices."""
    weigher = Weigher(baseline, Rows(current))
    return weigher.report(weigher(Rows(rows)))


class Cost(NamedTuple):
    """What a process took from start to end, and what it printed."""

    seconds: float
    peak_bytes: int
    output: str


def cost(command: Sequence[object]) -> Cost:
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status):
        raise SystemExit(f"{command} failed.")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(time.perf_counter() - start, peak_bytes, output)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print each row as it comes, so that a long run shows its progress."""
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
