"""Drift in pixels and in sentence embeddings against alibi-detect's MMD, and the cost of training.

python -m benchmarks.embeddings power|training EMBEDDINGS [--reference 3000] [--seed 0]

EMBEDDINGS is the file that `examples/topic_shift.py --cache` writes.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import osdre
from benchmarks import peers
from benchmarks.common import data_file, print_table
from benchmarks.training_cost import train

ALPHA = 0.01
POOL_ROWS = 8000
SIZES = (250, 500, 1000)
SHIFTED_PER_KIND = 15
UNCHANGED = 250
THRESHOLD_WINDOWS = 1000
"""Unchanged windows from which MMD gets its threshold."""


def windows(kinds: np.ndarray, size: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Rows of the pool: as they come, and with the share of each kind doubled in turn."""

    def doubled(is_kind: np.ndarray) -> np.ndarray:
        count = rng.binomial(size, 2 * is_kind.mean())
        parts = (np.flatnonzero(is_kind), count), (np.flatnonzero(~is_kind), size - count)
        return rng.permutation(np.concatenate([rng.choice(*p, replace=False) for p in parts]))

    same = [rng.choice(len(kinds), size, replace=False) for _ in range(THRESHOLD_WINDOWS)]
    shifted = [doubled(kinds == kind) for kind in np.unique(kinds).repeat(SHIFTED_PER_KIND)]
    return {f"same {size}": np.array(same), f"shifted {size}": np.array(shifted)}


def ask_mmd(folder: str, **arrays: np.ndarray) -> dict:
    np.savez(file := Path(folder, "windows.npz"), **arrays)
    command = [peers.program("alibi"), peers.HERE / "run_alibi_mmd.py", file]
    output = subprocess.check_output(command, text=True, env=os.environ | peers.NO_TELEMETRY)
    return json.loads(output.splitlines()[-1])


def compare(name: str, matrix: np.ndarray, kinds: np.ndarray, as_list: bool, options) -> None:
    def table(rows: np.ndarray):
        return {"embedding": rows} if as_list else rows

    rng = np.random.default_rng(options.seed)
    ours, theirs = np.split(rng.permutation(len(matrix)), [options.reference])
    reference, pool, kinds = matrix[ours], matrix[theirs[:POOL_ROWS]], kinds[theirs[:POOL_ROWS]]
    chosen = {key: rows for size in SIZES for key, rows in windows(kinds, size, rng).items()}
    with tempfile.TemporaryDirectory() as folder:
        timed = chosen[f"shifted {SIZES[-1]}"][:1]
        mmd = ask_mmd(folder, reference=reference, pool=pool, timed=timed, **chosen)
    model = osdre.baseline(table(reference), seed=options.seed)

    def row(size: int) -> list[object]:
        same = [model.drift(table(pool[rows])) for rows in chosen[f"same {size}"][:UNCHANGED]]
        start = time.process_time()
        shifted = [model.drift(table(pool[rows])) for rows in chosen[f"shifted {size}"]]
        seconds.append((time.process_time() - start) / len(shifted))
        threshold = np.quantile(mmd["statistics"][f"same {size}"], 1 - ALPHA)
        return [
            size,
            *(np.mean([drift.p_value < ALPHA for drift in each]) for each in (same, shifted)),
            np.mean([drift.drifted for drift in shifted]),
            np.mean(np.array(mmd["statistics"][f"shifted {size}"]) > threshold),
            np.median([drift.kl for drift in shifted]),
        ]

    seconds: list[float] = []
    print(f"\n{name}, against {len(reference):,} rows")
    header = ["Rows", "False alarms", "Found", "`drifted`", "Found by MMD", "Median KL"]
    print_table(header, map(row, SIZES))
    own, peer = seconds[-1], mmd["seconds"][0]
    print(
        f"\n{SIZES[-1]:,} rows: {own * 1000:.0f} ms, and MMD {peer:.1f} s: {peer / own:.0f} times"
    )


def training(vectors: np.ndarray, seed: int) -> None:
    """A row is the embeddings of two texts, end to end."""
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{side}.parquet") for side in ("reference", "target")]
        for file, tilt in zip(files, (0, 10), strict=True):
            weights = np.exp(tilt * vectors[:, 0].astype(float))
            texts = rng.choice(len(vectors), (20_000, 2), p=weights / weights.sum())
            pd.DataFrame({"embedding": list(vectors[texts].reshape(20_000, -1))}).to_parquet(file)
        cases = {"Reference only": files[:1], "Pair": files}
        print_table(
            ["Model", "Seconds", "CPU seconds", "Peak memory, GB"],
            ([kind, *cost(seed, Path(folder, "model"), own)] for kind, own in cases.items()),
        )


def cost(seed: int, out: Path, files: list[Path]) -> tuple[int, int, float]:
    before = sum(os.times()[2:4])
    seconds, memory = train(seed, out, files)
    return round(seconds), round(sum(os.times()[2:4]) - before), memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["power", "training"])
    parser.add_argument("embeddings", type=Path)
    parser.add_argument("--reference", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=["mnist", "sentences"])
    options = parser.parse_args()
    texts = pd.read_parquet(options.embeddings)
    vectors = np.stack(texts["embedding"])
    if options.part == "training":
        training(vectors, options.seed)
        return
    if options.only != "sentences":
        mnist = np.load(data_file("mnist.npz"))
        compare("MNIST", mnist["x_train"] / np.float32(255), mnist["y_train"], False, options)
    if options.only != "mnist":
        compare("Sentences", vectors, texts["topic"].to_numpy(), True, options)


if __name__ == "__main__":
    main()
