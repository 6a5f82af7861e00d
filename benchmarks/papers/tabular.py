"""Held-out likelihood on tables, beside a neural spline flow."""

import argparse
import copy
import math
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import zuko

from benchmarks.common import data_file, print_table
from osdre.model.session import Session
from osdre_training import fit

STANDARD = ("power", "gas", "hepmass", "miniboone", "bsds300")
Splits = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Rows for training, validation and testing."""

_FLOW_BATCH = 256


def household_power(rng: np.random.Generator) -> Splits:
    """As Papamakarios, Pavlakou and Murray (2017) prepare POWER: six columns, noise of the size of
    their rounding, a random tenth for testing and a tenth of the rest for validation."""
    table = pd.read_csv(data_file("household_power.txt"), sep=";", na_values="?").dropna()
    noise = {"Global_active_power": 0.001, "Voltage": 0.01}
    noise |= {f"Sub_metering_{i}": 1.0 for i in (1, 2, 3)}
    rows = table[list(noise)].to_numpy() + rng.random((len(table), 5)) * list(noise.values())
    rows = rng.permutation(np.c_[rows, pd.to_timedelta(table.Time).dt.total_seconds()])
    seen = int(0.9 * len(rows))
    rows = (rows - rows[:seen].mean(0)) / rows[:seen].std(0)
    return tuple(np.split(rows, [int(0.9 * seen), seen]))


def tables(folder: Path | None, seed: int) -> Iterator[tuple[str, Splits]]:
    if folder is None:
        yield "household_power.txt", household_power(np.random.default_rng(seed))
        return
    paths = [path for name in STANDARD if (path := folder / f"{name}.npz").exists()]
    if not paths:
        raise SystemExit(f"{folder} has none of {', '.join(f'{x}.npz' for x in STANDARD)}.")
    for path in paths:
        with np.load(path) as arrays:
            yield path.stem, tuple(arrays[key] for key in ("train", "validation", "test"))


def ours(splits: Splits, options: argparse.Namespace) -> tuple[float, str]:
    """The test rows' mean negative log-density, and the normaliser that it has subtracted."""
    rows = np.concatenate(splits[:2])
    names = [f"x{i}" for i in range(rows.shape[1])]
    bundle = fit(
        rows, numeric=names, objective=options.objective, seed=options.seed, progress=False
    )
    (log_density,) = Session(bundle.graph).run(splits[2].astype(float), ["log_density"])
    found = bundle.manifest.diagnostics
    return -float(
        log_density.mean()
    ), f"{found.log_normaliser:.3f} ± {found.log_normaliser_error:.3f}"


def flow(splits: Splits, options: argparse.Namespace) -> tuple[float, str]:
    """The same for the flow, at the epoch that the validation rows like best."""
    torch.manual_seed(options.seed)
    training, validation, test = (torch.tensor(x, dtype=torch.float32) for x in splits)
    model = zuko.flows.NSF(training.shape[1], transforms=5, hidden_features=(128, 128))
    optimiser = torch.optim.AdamW(model.parameters(), 2e-3, fused=True)
    rates = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, options.epochs)
    best, best_loss = model, math.inf
    for _ in range(options.epochs):
        for batch in training[torch.randperm(len(training))].split(_FLOW_BATCH):
            optimiser.zero_grad()
            (-model().log_prob(batch).mean()).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 5.0)
            optimiser.step()
        rates.step()
        with torch.no_grad():
            if (loss := -model().log_prob(validation).mean()) < best_loss:
                best, best_loss = copy.deepcopy(model), loss
    with torch.no_grad():
        return -float(best().log_prob(test).mean()), "exact"


def results(options: argparse.Namespace) -> Iterator[tuple]:
    for name, splits in tables(options.folder, options.seed):
        for label, method in {"osdre": ours, "Spline flow": flow}.items():
            start = time.process_time()
            figures = method(splits, options)
            yield name, label, *figures, round(time.process_time() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="has power.npz, gas.npz and so on")
    parser.add_argument("--objective", default="tsm")
    parser.add_argument("--epochs", type=int, default=40, help="of the flow")
    parser.add_argument("--seed", type=int, default=0)
    header = "Table", "Model", "Test NLL, nats", "Log normaliser", "CPU seconds"
    print_table(header, results(parser.parse_args()))


if __name__ == "__main__":
    main()
