"""MNIST in bits per dimension, with the normaliser estimated and subtracted."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from benchmarks.common import data_file, print_table
from benchmarks.papers.pixels import PIXELS, SIDE, Histograms, PixelNetwork
from osdre_training.method.objectives import OBJECTIVES
from osdre_training.method.pairs import Pairs
from osdre_training.method.paths import PATHS
from osdre_training.sampling.annealing import anneal
from osdre_training.sampling.flow import flow

PATH = PATHS["rotation"]
_GRID = 5
_MAX_STAGES = 2000


def train(
    network: PixelNetwork,
    histograms: Histograms,
    images: Tensor,
    options: argparse.Namespace,
    generator: torch.Generator,
) -> None:
    objective = OBJECTIVES["ctsm-v"](normal_start=True)
    optimiser = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.99), fused=True)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(1 - 50 / options.steps))
    no_categories = images.new_zeros(0, dtype=torch.long)
    for step in range(options.steps):
        ramp = min(1, (step + 1) / 100, 2 - 2 * step / options.steps)
        optimiser.param_groups[0]["lr"] = options.rate * ramp
        chosen = torch.randint(
            len(images), (options.pairs,), generator=generator, device=images.device
        )
        x1 = histograms.scores(images[chosen], generator)
        x0 = torch.empty_like(x1).normal_(generator=generator)
        optimiser.zero_grad()
        pairs = Pairs.join(PATH, x0, x1, no_categories, generator)
        (objective(network, pairs, generator).mean() / PIXELS).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        average.update_parameters(network)
    network.load_state_dict(average.module.state_dict())


def bits(nats: float) -> float:
    """A log-probability of one image, as bits for each pixel."""
    return -nats / PIXELS / np.log(2)


def draw_grid(rows: dict[str, Tensor], picture: Path) -> None:
    figure, panels = plt.subplots(1, len(rows), figsize=(3 * len(rows), 3.3), layout="constrained")
    for panel, (label, images) in zip(panels, rows.items(), strict=True):
        tiles = images[: _GRID**2].view(_GRID, _GRID, SIDE, SIDE).transpose(1, 2)
        panel.imshow(tiles.reshape(_GRID * SIDE, -1).cpu(), cmap="Greys")
        panel.set(title=label, xticks=[], yticks=[])
    figure.savefig(picture, dpi=80)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--steps", type=int, default=12_000)
    parser.add_argument("--pairs", type=int, default=8, help="images for each step")
    parser.add_argument("--rate", type=float, default=4e-3)
    parser.add_argument("--width", type=int, default=24)
    parser.add_argument("--frame", type=int, default=8, help="K")
    parser.add_argument("--particles", type=int, default=_GRID**2, help="at least 25")
    parser.add_argument("--sweeps", type=int, nargs="+", default=[1, 3], help="one run for each")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--weights", type=Path, help="read if it exists, and otherwise written")
    parser.add_argument("--picture", type=Path, default="docs/images/mnist.png")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    device = options.device
    with np.load(data_file("mnist.npz")) as arrays:
        seen, unseen = (arrays[key].reshape(-1, PIXELS) for key in ("x_train", "x_test"))
    histograms, test = Histograms(seen, device), torch.tensor(unseen, device=device)
    torch.manual_seed(options.seed)
    network = PixelNetwork(histograms, options.width, options.frame).to(device)
    if options.weights and options.weights.exists():
        network.load_state_dict(torch.load(options.weights, map_location=device))
    else:
        generator = torch.Generator(device).manual_seed(options.seed)
        train(network, histograms, torch.tensor(seen, device=device), options, generator)
        if options.weights:
            torch.save(network.state_dict(), options.weights)
    network.requires_grad_(False)

    generator = torch.Generator(device).manual_seed(options.seed + 1)
    base = float(histograms.log_probability(test).mean())
    batches = histograms.scores(test, generator).split(100)
    log_ratio = float(torch.cat([network.log_ratio(batch) for batch in batches]).mean())
    start = torch.randn(options.particles, PIXELS, generator=generator, device=device)
    draws = {"Base": start, "ODE": flow(network, PATH, start)}

    def results() -> Iterator[tuple]:
        yield "Independent pixels", "exact", bits(base)
        yield "With the ratio, unnormalised", "not subtracted", bits(base + log_ratio)
        for sweeps in options.sweeps:
            found = anneal(
                network, start, generator, sweeps=sweeps, last_sweeps=8, max_stages=_MAX_STAGES
            )
            draws["Langevin"], normaliser = found.particles, found.log_normaliser
            yield f"Normalised, sweeps = {sweeps}", normaliser, bits(base + log_ratio - normaliser)

    print_table(("Density", "Log normaliser, nats", "Bits per dimension"), results())
    draw_grid({label: histograms.images(x) for label, x in draws.items()}, options.picture)


if __name__ == "__main__":
    main()
