"""Rows from a change to its alarm, and rows a second, beside alibi-detect's online MMD."""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import peers
from benchmarks.common import print_table
from benchmarks.windows import autoregressive, baseline_of
from osdre.drift.online.detector import Detector

ASKED, CHANGE_ROW, RUNS, ROWS, SEEDS = 1000, 100, 50, 4000, 3
CHANGES = ["One mean + 1 sd", "Variance × 1.5", "One correlation 0 → 0.8"]


def streams(rng):
    unchanged, mean, variance, correlation = rng.normal(size=(4, RUNS, ROWS, 10))
    mean[:, CHANGE_ROW:, 0] += 1
    variance[:, CHANGE_ROW:] *= np.sqrt(1.5)
    correlation[:, CHANGE_ROW:, 1] = correlation[:, CHANGE_ROW:, :2] @ [0.8, 0.6]
    return {
        "unchanged": unchanged,
        **dict(zip(CHANGES, (mean, variance, correlation), strict=True)),
    }


def ours(reference, runs):
    baseline, *_ = baseline_of(reference)
    detector = Detector(baseline)
    threshold, seconds = detector.threshold(ASKED), []

    def first_alarm(stream):
        memory, over = None, []
        for batch in np.split(stream, ROWS // 1000):
            start = time.perf_counter()
            scores, _, memory = detector.read(baseline.encoder(batch).phi, None, memory)
            seconds.append(time.perf_counter() - start)
            over += [*(scores > threshold)]
        return np.argmax([*over, True])

    answer = {name: [*map(first_alarm, each)] for name, each in runs.items()}
    return {**answer, "rows_a_second": 1000 / np.mean(seconds)}


def theirs(reference, runs):
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "runs.npz"), reference=reference, **runs)
        return peers.ask("alibi", Path(folder, "runs.npz"), ASKED)


def summary(results):
    def pooled(name):
        return np.concatenate([result[name] for result in results])

    calm = pooled("unchanged")
    delays = (np.mean(rows[rows >= CHANGE_ROW] - CHANGE_ROW + 1) for rows in map(pooled, CHANGES))
    speed = np.median([result["rows_a_second"] for result in results])
    return [f"{value:,.0f}" for value in (calm.sum() / np.sum(calm < ROWS), *delays, speed)]


def measure():
    tools = {
        "osdre, 5,000 reference rows": (ours, 5000),
        "osdre, 1,000": (ours, 1000),
        "alibi-detect, 1,000": (theirs, 1000),
    }
    results = {name: [] for name in tools}
    for seed in range(SEEDS):
        rng = np.random.default_rng(seed)
        reference, runs = rng.normal(size=(5000, 10)), streams(rng)
        for name, (tool, rows) in tools.items():
            results[name].append(tool(reference[:rows], runs))
    return [(name, *summary(found)) for name, found in results.items()]


if __name__ == "__main__":
    print_table(["Detector", "Rows to a false alarm", *CHANGES, "Rows a second"], measure())
    rng = np.random.default_rng(0)
    dependent = {"runs": np.array([autoregressive(ROWS, 0.9, rng) for _ in range(RUNS)])}
    rows = np.mean(theirs(autoregressive(1000, 0.9, rng), dependent)["runs"])
    print(f"\nOn AR(1) rows with φ = 0.9, alibi-detect alarms after {rows:.0f} rows.")
