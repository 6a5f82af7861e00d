"""Drift in pixels and in sentence embeddings against alibi-detect's MMD, and the cost of training.

python -m benchmarks.embeddings power|kl|speed|training EMBEDDINGS [--reference 3000] [--seed 0]

EMBEDDINGS is the file that `examples/topic_shift.py --cache` writes.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import rel_entr

import osdre
from benchmarks import peers
from benchmarks.common import data_file, print_table
from benchmarks.training_cost import train
from benchmarks.windows import baseline_of
from osdre.drift.comparison import Comparison
from osdre.schemas.drift import MIN_KL

ALPHA = 0.01
POOL_ROWS = 8000
SIZES = (250, 500, 1000)
SHIFTED, UNCHANGED, MEASURED = 150, 250, 10
"""Windows for each reference: to be found, to be passed, and to have their KL estimated."""
THRESHOLD_WINDOWS = 1000
"""Unchanged windows from which MMD gets its threshold."""
NEW_SHARE = 0.15


class Data(NamedTuple):
    """Rows, and the class of each, from 0 to 9."""

    name: str
    matrix: np.ndarray
    classes: np.ndarray
    as_list: bool

    def table(self, rows: np.ndarray):
        return {"embedding": rows} if self.as_list else rows


class Window(NamedTuple):
    """Places in a pool or a matrix of rows, and the true KL if it is known."""

    rows: np.ndarray
    kl: float = np.nan


class Split:
    """A reference, which may lack one class, and a pool of other rows to draw windows from."""

    def __init__(self, data: Data, rows: int, seed: int, lacks: int = -1) -> None:
        self.data, self.seed, self.rng = data, seed, np.random.default_rng(seed)
        order = self.rng.permutation(len(data.matrix))
        ours = order[data.classes[order] != lacks][:rows]
        theirs = order[~np.isin(order, ours)][:POOL_ROWS]
        self.reference, self.pool = data.matrix[ours], data.matrix[theirs]
        self.classes, self.is_new = data.classes[theirs], data.classes[theirs] == lacks
        self._baseline, self._bound, _ = baseline_of(data.table(self.reference), seed)

    def compare(self, window: Window) -> Comparison:
        """As `Model.drift` does, but the pool is encoded only once."""
        rows = window.rows
        return Comparison(
            self._baseline, self._pool[rows] if rows.ndim == 1 else self._encode(rows)
        )

    def draw(self, size: int, is_kind: np.ndarray, share: float) -> Window:
        """A window in which a kind of row has this share."""
        count, before = self.rng.binomial(size, share), is_kind.mean()
        parts = (np.flatnonzero(is_kind), count), (np.flatnonzero(~is_kind), size - count)
        rows = np.concatenate([self.rng.choice(*part, replace=False) for part in parts])
        kl = rel_entr([share, 1 - share], [before, 1 - before]).sum()
        return Window(self.rng.permutation(rows), kl)

    @cached_property
    def _pool(self):
        return self._encode(self.pool)

    def _encode(self, rows: np.ndarray):
        return self._baseline.encoder(self._bound(self.data.table(rows)).values)


def unchanged(split: Split, size: int, turn: int) -> Window:
    return Window(split.draw(size, split.is_new, 0).rows, 0)


def class_times(factor: float, split: Split, size: int, turn: int) -> Window:
    is_kind = split.classes == turn % 10
    return split.draw(size, is_kind, factor * is_kind.mean())


def new_class(split: Split, size: int, turn: int) -> Window:
    return Window(split.draw(size, split.is_new, NEW_SHARE).rows, np.inf)


def tilted(split: Split, size: int, turn: int) -> Window:
    """Toward one side of a random plane through the middle of the rows."""
    along = split.pool @ split.rng.normal(size=split.pool.shape[1]).astype(np.float32)
    return split.draw(size, along > np.median(along), 0.7)


def disturbed(scale: float, each_row: bool, split: Split, size: int, turn: int) -> Window:
    """By normal noise, in each element's standard deviations: one draw, or one for each row."""
    rows = split.pool[unchanged(split, size, turn).rows]
    noise = split.rng.normal(size=rows.shape if each_row else rows.shape[1])
    return Window((rows + scale * rows.std(axis=0) * noise).astype(np.float32))


Shift = Callable[[Split, int, int], Window]
SHIFTS: dict[str, Shift] = {
    "None": unchanged,
    "A class × 2": partial(class_times, 2),
    "A class × 4": partial(class_times, 4),
    "A class × 7": partial(class_times, 7),
    "A class gone": partial(class_times, 0),
    "A new class": new_class,
    "A tilt": tilted,
    "The mean moved": partial(disturbed, 0.025, False),
    "Noise added": partial(disturbed, 0.2, True),
}
Case = tuple[str, int]
"""A shift, and the rows of a window."""
DOUBLED = [("A class × 2", size) for size in SIZES]
OTHERS = ("A class gone", "A tilt", "The mean moved", "Noise added")


def ask_mmd(split: Split, windows: dict[str, Sequence[Window]], timed: Iterable = ()) -> dict:
    arrays = {name: np.array([each.rows for each in own]) for name, own in windows.items()}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "windows.npz")
        np.savez(file, reference=split.reference, pool=split.pool, timed=list(timed), **arrays)
        command = [peers.program("alibi"), peers.HERE / "run_alibi_mmd.py", file]
        output = subprocess.check_output(command, text=True, env=os.environ | peers.NO_TELEMETRY)
    return json.loads(output.splitlines()[-1])


def windows_of(split: Split, case: Case, count: int) -> list[Window]:
    return [SHIFTS[case[0]](split, case[1], turn) for turn in range(count)]


def found(split: Split, cases: list[Case]) -> dict[Case, list[float]]:
    """For each case, the share of false alarms, and the shares that osdre and MMD find."""
    sizes = sorted({size for _, size in cases})
    same = {size: windows_of(split, ("None", size), THRESHOLD_WINDOWS) for size in sizes}
    shifted = {case: windows_of(split, case, SHIFTED) for case in cases}
    mmd = ask_mmd(split, {str(key): own for key, own in (same | shifted).items()})["statistics"]

    def rate(windows: list[Window]) -> float:
        return np.mean([split.compare(window).p_value < ALPHA for window in windows])

    false = {size: rate(same[size][:UNCHANGED]) for size in sizes}
    bars = {size: np.quantile(mmd[str(size)], 1 - ALPHA) for size in sizes}
    return {
        case: [false[case[1]], rate(own), np.mean(mmd[str(case)] > bars[case[1]])]
        for case, own in shifted.items()
    }


def power(data: Data, rows: int, seeds: range) -> None:
    cases = DOUBLED + [(shift, SIZES[0]) for shift in OTHERS]
    runs = [
        found(Split(data, rows, seed), cases)
        | found(Split(data, rows, seed, lacks=seed % 10), [("A new class", SIZES[0])])
        for seed in seeds
    ]
    print_table(
        ["Shift", "Rows", "False alarms", "Found", "Found by MMD"],
        ([*case, *np.mean([run[case] for run in runs], axis=0)] for case in runs[0]),
    )


def accuracy(trials: Iterable[tuple[Split, Window]]) -> list[float]:
    figures = []
    for split, window in trials:
        own = split.compare(window)
        (low, high), drifted = own.kl_interval, own.p_value < ALPHA and own.kl >= MIN_KL
        figures.append([window.kl, own.kl, low <= window.kl <= high, drifted])
    truth, estimate, covered, drifted = np.array(figures).T
    medians = np.median([truth, estimate, abs(estimate - truth)], axis=1)
    return [*medians, covered.mean(), drifted.mean()]


ACCURACY = ["True KL", "Median KL", "Median error", "Truth in interval", "`drifted`"]


def kl(data: Data, rows: int, seeds: range) -> None:
    def trials(case: Case) -> Iterable[tuple[Split, Window]]:
        return ((split, each) for split in splits for each in windows_of(split, case, MEASURED))

    splits = [Split(data, rows, seed) for seed in seeds]
    others = ("A class × 4", "A class × 7", "A class gone", "A tilt", "None")
    cases = DOUBLED + [(shift, SIZES[-1]) for shift in others]
    print_table(["Shift", "Rows", *ACCURACY], ([*case, *accuracy(trials(case))] for case in cases))


def generated_kl(rows: int, seed: int, width: int = 384) -> None:
    """Of normal rows whose variances fall as 1/k along random axes."""
    rng, variances = np.random.default_rng(seed), 1 / np.arange(1, width + 1)
    root = (np.linalg.qr(rng.normal(size=(width, width)))[0] * np.sqrt(variances)).T

    def draw(count: int = SIZES[-1]) -> np.ndarray:
        return rng.normal(size=(count, width)) @ root

    def moved(kl: float) -> Window:
        step = rng.normal(size=width)
        return Window(draw() + np.sqrt(2 * kl / (step @ step)) * step @ root, kl)

    def noisy(variance: float) -> Window:
        ratios, noise = 1 + variance / variances, rng.normal(size=(SIZES[-1], width))
        return Window(draw() + np.sqrt(variance) * noise, np.sum(ratios - 1 - np.log(ratios)) / 2)

    split = Split(Data("", draw(rows), np.zeros(rows), as_list=True), rows, seed)
    shifts = [("The mean moved", moved, kl) for kl in (0.1, 0.3, 1)] + [
        ("Noise added", noisy, 3e-4)
    ]
    print("\nNormal rows, as a list")
    print_table(
        ["Shift", "Rows", *ACCURACY],
        (
            [name, SIZES[-1], *accuracy((split, shift(by)) for _ in range(MEASURED))]
            for name, shift, by in shifts
        ),
    )


def speed(data: Data, rows: int, seeds: range) -> None:
    split = Split(data, rows, seeds[0])
    model, windows = osdre.baseline(data.table(split.reference)), windows_of(split, DOUBLED[-1], 10)
    model.drift(data.table(split.pool[: SIZES[-1]]))  # the first of a size finds its null
    start = time.process_time()
    for window in windows:
        model.drift(data.table(split.pool[window.rows]))
    own = (time.process_time() - start) / len(windows)
    (peer,) = ask_mmd(split, {}, timed=[windows[0].rows])["seconds"]
    print(f"{SIZES[-1]:,} rows: {own * 1000:.0f} ms, and MMD {peer:.1f} s: {peer / own:.0f} times")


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
    _, seconds, memory = train(seed, out, files, {})
    return round(seconds), round(sum(os.times()[2:4]) - before), memory


def main() -> None:
    parts = {"power": power, "kl": kl, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=[*parts, "training"])
    parser.add_argument("embeddings", type=Path)
    parser.add_argument("--reference", type=int, default=3000, help="rows of a reference")
    parser.add_argument("--references", type=int, default=2, help="how many, from --seed on")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=["mnist", "sentences"])
    options = parser.parse_args()
    texts = pd.read_parquet(options.embeddings)
    vectors = np.stack(texts["embedding"])
    if options.part == "training":
        training(vectors, options.seed)
        return
    sets = []
    if options.only != "sentences":
        mnist = np.load(data_file("mnist.npz"))
        pixels = mnist["x_train"] / np.float32(255)
        sets.append(Data("MNIST, as a matrix", pixels, mnist["y_train"], as_list=False))
    if options.only != "mnist":
        topics = pd.factorize(texts["topic"], sort=True)[0]
        sets.append(Data("Sentences, as a list", vectors, topics, as_list=True))
    seeds = range(options.seed, options.seed + options.references)
    for data in sets:
        print(f"\n{data.name}, against {options.reference:,} rows")
        parts[options.part](data, options.reference, seeds)
    if options.part == "kl" and not options.only:
        generated_kl(options.reference, options.seed)


if __name__ == "__main__":
    main()
