"""Time and peak memory of training on Adult, each run in a new process, imports included.

python -m benchmarks.training_cost [--seeds 3]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import cost, data_file, print_table

ROWS = 16_000
TRAIN = """
import sys
from osdre_training import fit
seed, out, *files = sys.argv[1:]
fit(*files, seed=int(seed), progress=False).save(out)
"""


def write_tables(folder: Path, rows: int, rng: np.random.Generator) -> list[Path]:
    """Adult has too few rows for the larger run, which repeats them with new sampling weights."""
    files = [folder / "adult_train.csv", folder / "adult_test.csv"]
    for file in files:
        table = pd.read_csv(data_file(file.name))
        sample = table.sample(rows, replace=rows > len(table), random_state=rng)
        if rows > len(table):
            sample["fnlwgt"] += rng.integers(1000, size=rows)
        sample.to_csv(file, index=False)
    return files


def train(seed: int, out: Path, files: list[Path]) -> tuple[float, float]:
    """Seconds on the clock, and the peak of resident memory in GB."""
    found = cost([sys.executable, "-c", TRAIN, seed, out, *files])
    return found.seconds, found.peak_bytes / 1e9


def measure(kind: str, sides: int, rows: int, seeds: int) -> list[object]:
    runs = []
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as folder:
            files = write_tables(Path(folder), rows, np.random.default_rng(seed))
            runs.append(train(seed, Path(folder, "model"), files[:sides]))
    seconds, memory = zip(*runs, strict=True)
    return [kind, f"{rows:,}", ", ".join(f"{s:.0f}" for s in seconds), f"{max(memory):.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds = parser.parse_args().seeds
    cases = [("Pair", 2, ROWS), ("Pair", 2, 10 * ROWS), ("Reference only", 1, ROWS)]
    print_table(
        ["Model", "Rows a side", "Seconds, by seed", "Peak memory, GB"],
        (measure(*case, seeds) for case in cases),
    )


if __name__ == "__main__":
    main()
