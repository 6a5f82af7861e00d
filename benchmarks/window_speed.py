"""The time for one window of 1,000 × 10, beside Evidently's drift preset."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import osdre
from benchmarks import peers
from benchmarks.common import print_table


def seconds(model, rows):
    window = pd.DataFrame(rows).add_prefix("x")
    start = time.perf_counter()
    model.drift(window)
    return time.perf_counter() - start


def measure(folder):
    rng = np.random.default_rng(0)
    reference = rng.normal(size=(20_000, 10))
    model = osdre.baseline(reference)
    for name, shift in {"No drift": 0, "1.25 nats": 0.5}.items():
        windows = rng.normal(shift, size=(15, 1000, 10))
        np.savez(folder / "rows.npz", reference=reference, windows=windows)
        ours = np.median([seconds(model, rows) for rows in windows])
        theirs = np.median(peers.ask("evidently", folder / "rows.npz"))
        yield name, f"{ours * 1e3:.0f}", f"{theirs * 1e3:.0f}", f"{theirs / ours:.0f}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["Window", "osdre, ms", "Evidently, ms", "Ratio"], measure(Path(scratch)))
