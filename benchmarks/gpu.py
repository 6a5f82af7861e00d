"""The CPU against a GPU, in training and in serving: do they agree, and how fast is each?

It exits with 1 if they disagree, and with 2 if there is no GPU. Speed is reported, not judged.
"""

import argparse
import sys
import time
from dataclasses import dataclass

import numpy as np
import onnx
import torch

from benchmarks.common import print_table
from osdre import example
from osdre.errors import OsdreError
from osdre.model.bundle import Bundle
from osdre.model.devices import choose
from osdre.model.session import CORES, Session
from osdre.tables import as_table, bind
from osdre_training import fit

MAX_GAP = 1e-4
"""Float32 sums in another order differ by about 1e-6. TF32 rounds each factor by up to 5e-4."""
MAX_EXTRA_ERROR = 0.1
"""In nats. Devices draw different random numbers, so their models differ as two seeds' do."""
SHIFT = np.array([1.0, -0.5, 0.0, 0.0])
ODD_CELLS = [np.nan, -1, 0.5, 1e-45, 1e12, 3.4e38, -3.4e38]
BATCHES = [1, 1_000, 10_000, 100_000]


@dataclass(frozen=True)
class Run:
    bundle: Bundle
    seconds: float
    error: float


def trained(kind: str, device: str, rows: int, steps: int | None = None, seed: int = 0) -> Run:
    """A model of Gaussian rows, and its mean absolute error on new ones, where truth is known."""
    rng = np.random.default_rng(0)
    reference, target, new = rng.normal(size=(3, rows, len(SHIFT)))
    if kind == "pair":
        sides, output = [reference, target + SHIFT], "log_ratio"
        truth = new @ SHIFT - SHIFT @ SHIFT / 2
    else:
        # Each column leans on the one before, so that the network has something to learn.
        mixing = np.eye(len(SHIFT)) + 0.7 * np.eye(len(SHIFT), k=1)
        truth = -0.5 * (new**2 + np.log(2 * np.pi)).sum(axis=1)  # the determinant is 1
        sides, output, new = [reference @ mixing], "log_density", new @ mixing
    start = time.perf_counter()
    bundle = fit(*sides, device=device, steps=steps, seed=seed, progress=False)
    seconds = time.perf_counter() - start
    (scores,) = Session(bundle.graph).run(new, [output])
    return Run(bundle, seconds, float(np.abs(scores - truth).mean()))


def with_odd_cells(rows: np.ndarray) -> np.ndarray:
    """The rows, then each odd cell in each column: comparisons and casts are where devices part."""
    each_column = np.eye(rows.shape[1], dtype=bool)
    return np.concatenate([rows, *(np.where(each_column, cell, rows[0]) for cell in ODD_CELLS)])


def gap(graph: bytes, rows: np.ndarray, session: Session) -> float:
    """The most that any output differs from the CPU's, relative to its row's largest value or 1."""
    names = [output.name for output in onnx.load_from_string(graph).graph.output]
    gaps = []
    for wanted, got in zip(Session(graph).run(rows, names), session.run(rows, names), strict=True):
        wanted, got = wanted.reshape(len(rows), -1), got.reshape(len(rows), -1)
        gaps.append(np.abs(got - wanted).max(axis=1) / np.abs(wanted).max(axis=1, initial=1))
    return float(np.max(gaps))


def rows_a_second(session: Session, rows: np.ndarray, seconds: float) -> int:
    """From the host's memory and back to it, as in a request."""
    session.run(rows, ["log_ratio"])
    start, done = time.perf_counter(), 0
    while not done or time.perf_counter() - start < seconds:
        done += len(session.run(rows, ["log_ratio"])[0])
    return round(done / (time.perf_counter() - start))


def check_training(device: str, rows: int, steps: int | None) -> bool:
    trained("pair", device, rows, steps=1)  # starting CUDA is no part of the time
    lines = []
    for kind in ("pair", "reference only"):
        cpu, other = (trained(kind, where, rows, steps) for where in ("cpu", device))
        agree = other.error <= cpu.error + MAX_EXTRA_ERROR
        lines.append([kind, cpu.error, other.error, cpu.seconds, other.seconds, agree])
    header = ["Error, cpu", f"Error, {device}", "Seconds, cpu", f"Seconds, {device}"]
    print_table(["Training", *header, "Agree"], lines)
    return all(line[-1] for line in lines)


def check_serving(device: str, rows: int, steps: int | None, seconds: float) -> bool:
    rng = np.random.default_rng(0)
    sides = [example.orders(rows, rng, drift) for drift in (0, 1)]
    bundles = {
        "pair": fit(*sides, device="cpu", steps=steps, progress=False),
        "reference only": Bundle.load(example.BUNDLE),
    }
    parity, speed = [], []
    for kind, bundle in bundles.items():
        values = bind(as_table(sides[1]), bundle.manifest).values
        sessions = Session(bundle.graph), Session(bundle.graph, device)
        largest = gap(bundle.graph, with_odd_cells(values), sessions[1])
        parity.append([kind, f"{largest:.1e}", largest <= MAX_GAP])
        for size in BATCHES:
            batch = values[np.arange(size) % len(values)]
            rates = [rows_a_second(session, batch, seconds) for session in sessions]
            speed.append([kind, *(f"{x:,}" for x in (size, *rates)), rates[1] / rates[0]])
    print_table(["Serving", "Largest gap", "Agree"], parity)
    print_table(["Serving", "Batch", "Rows/s, cpu", f"Rows/s, {device}", "Ratio"], speed)
    return all(line[-1] for line in parity)


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="scripts/check-gpu", description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="beside the CPU")
    parser.add_argument("--rows", type=int, default=10_000, help="on each side, to train on")
    parser.add_argument("--steps", type=int, help="a cap on training")
    parser.add_argument("--seconds", type=float, default=1, help="for each timing of serving")
    options = parser.parse_args(arguments)
    try:
        device = choose(options.device)
        gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
        print(f"{CORES} cores and {gpu}")
        agree = [
            check_serving(device, options.rows, options.steps, options.seconds),
            check_training(device, options.rows, options.steps),
        ]
    except OsdreError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0 if all(agree) else 1


if __name__ == "__main__":
    sys.exit(main())
