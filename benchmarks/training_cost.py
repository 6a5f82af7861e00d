"""Time and peak memory of training, each run in a new process.

python -m benchmarks.training_cost [--seeds 3] [--against COMMIT]
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import cost, data_file, print_table, unpacked

ROWS = 16_000
TRAIN = """
import sys, time
from osdre_training import fit
seed, out, *files = sys.argv[1:]
start = time.perf_counter()
fit(*files, seed=int(seed), progress=False).save(out)
print(time.perf_counter() - start)
"""


def adult(rows: int, sides: int, folder: Path, rng: np.random.Generator) -> list[Path]:
    """Adult has too few rows for the larger run, which repeats them with new sampling weights."""
    files = [folder / "adult_train.csv", folder / "adult_test.csv"][:sides]
    for file in files:
        table = pd.read_csv(data_file(file.name))
        sample = table.sample(rows, replace=rows > len(table), random_state=rng)
        if rows > len(table):
            sample["fnlwgt"] += rng.integers(1000, size=rows)
        sample.to_csv(file, index=False)
    return files


def short_and_wide(folder: Path, rng: np.random.Generator) -> list[Path]:
    """Each column follows the one before it."""
    np.save(file := folder / "reference.npy", rng.normal(size=(1000, 30)).cumsum(axis=1))
    return [file]


CASES = {
    "Pair, 16,000 rows of Adult a side": partial(adult, ROWS, 2),
    "Pair, 160,000": partial(adult, 10 * ROWS, 2),
    "Reference only, 16,000": partial(adult, ROWS, 1),
    "Reference only, 1,000 rows of 30 numbers": short_and_wide,
}


def train(seed: int, out: Path, files: list[Path], env: dict[str, str]) -> list[float]:
    """Seconds of the call and of the process, and the peak of resident memory in GB."""
    settings = [f"{name}={value}" for name, value in env.items()]
    found = cost(["env", *settings, sys.executable, "-P", "-c", TRAIN, seed, out, *files])
    return [float(found.output), found.seconds, found.peak_bytes / 1e9]


def measure(case: str, seeds: int, versions: list[dict[str, str]]) -> list[str]:
    """Medians over the seeds, in each of which the versions take turns."""
    runs = []
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as folder:
            files = CASES[case](Path(folder), np.random.default_rng(seed))
            runs.append([train(seed, Path(folder, "model"), files, env) for env in versions])
    (call, process, memory), *others = np.median(runs, axis=0)
    ratios = [f"{call / other[0]:.2f}, {process / other[1]:.2f}" for other in others]
    return [case, f"{call:.1f}", f"{process:.1f}", f"{memory:.2f}", *ratios]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--against", metavar="COMMIT", help="beside this repository's commit")
    options = parser.parse_args()
    header, versions = ["Bundle", "Call, s", "Process, s", "Peak memory, GB"], [{}]
    with tempfile.TemporaryDirectory() as folder:
        if options.against:
            header.append(f"Those times, over {options.against}'s")
            versions.append(unpacked(options.against, Path(folder)))
        print_table(header, (measure(case, options.seeds, versions) for case in CASES))


if __name__ == "__main__":
    main()
