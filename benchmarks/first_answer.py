"""From two files to a verdict, beside Evidently's drift preset; and a baseline, beside training."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import peers
from benchmarks.common import cost, data_file, print_table
from tests.processes import OSDRE

ROUNDS = 5
CALL = """
import sys, time
import pandas as pd
from osdre import compare
tables = [pd.read_csv(file) for file in sys.argv[1:]]
start = time.perf_counter()
compare(*tables)
print(time.perf_counter() - start)
"""


def compared(name, files):
    """The tools take turns. Each call is the first of a new process, so nothing is kept warm."""
    peer = [peers.program("evidently"), peers.HERE / "run_evidently_files.py", *files]
    rounds = []
    for _ in range(ROUNDS):
        call = float(subprocess.check_output([sys.executable, "-c", CALL, *files]))
        ours, theirs = cost([*OSDRE, "compare", *files]), cost(peer)
        rounds.append([(call, float(theirs.output)), (ours.seconds, theirs.seconds)])
    for way, (ours, theirs) in zip(["Call", "Process"], np.median(rounds, axis=0), strict=True):
        yield name, way, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}"


def generated(folder):
    rng, files = np.random.default_rng(0), [folder / "reference.csv", folder / "current.csv"]
    for file, rows, shift in zip(files, (10_000, 1000), (0, 0.2), strict=True):
        pd.DataFrame(rng.normal(shift, size=(rows, 10))).add_prefix("x").to_csv(file, index=False)
    return files


def made(command, reference, out):
    found = cost([*OSDRE, command, "--reference", reference, "--out", out])
    return f"`osdre {command}`", f"{found.seconds:.1f}", f"{found.peak_bytes / 1e6:.0f}"


def main(folder):
    os.environ.update(peers.NO_TELEMETRY)
    adult = [data_file(f"adult_{part}.csv") for part in ("train", "test")]
    cases = {"Adult's two tables": adult, "10,000 × 10 against 1,000, drifted": generated(folder)}
    print_table(
        ["Tables", "As a", "osdre, s", "Evidently, s", "Ratio"],
        (line for case in cases.items() for line in compared(*case)),
    )
    print_table(
        ["On Adult", "Seconds", "Peak memory, MB"],
        (made(command, adult[0], folder / command) for command in ("baseline", "train")),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
