"""From bound rows to a trained model and its diagnostics."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from pydantic import JsonValue
from rich.console import Console
from rich.progress import Progress

from osdre.arrays import Floats
from osdre.model.manifest import Diagnostics
from osdre.tables.schema import Schema
from osdre_training.data.base import Base
from osdre_training.data.encoding import Encoding
from osdre_training.data.holdout import hold_out
from osdre_training.data.noise import Noise
from osdre_training.data.sources import BaseSource, TableSource, Ties
from osdre_training.method.kernels import KERNELS
from osdre_training.method.network import Network, Shape
from osdre_training.method.objectives import OBJECTIVES
from osdre_training.method.paths import PATHS
from osdre_training.train.diagnostics import LogRatios, diagnose_density, diagnose_pair
from osdre_training.train.left_out import with_outlier_score
from osdre_training.train.model import Model
from osdre_training.train.normaliser import log_normaliser
from osdre_training.train.optimise import Ends, Loss, Schedule, optimise
from osdre_training.train.pruning import pruned
from osdre_training.train.settings import Settings


@dataclass(frozen=True)
class Trained:
    """What training gives: the model, how it was made, and how it does on held-out rows."""

    model: Model
    settings: dict[str, JsonValue]
    diagnostics: Diagnostics
    held_out: Floats
    left_out: Floats | None = None
    """What a reference-only model's percentiles rank by."""


@contextmanager
def own_torch_state() -> Iterator[None]:
    """Gradients on, and one thread. The caller's settings come back afterwards.

    The layers are too small to share out, and with one thread a result does not depend on the
    number of cores.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)


@own_torch_state()
def train(schema: Schema, sides: list[Floats], settings: Settings, progress: bool) -> Trained:
    """`sides` is the reference, and the target if there is one."""
    device, rows = settings.torch_device, min(map(len, sides))
    generator = torch.Generator(device).manual_seed(int(settings.seed))
    encoding = Encoding.fit(schema, sides)
    ties = Ties(encoding, sides[0])
    base = Base.fit(schema, sides[0]) if len(sides) == 1 else None
    base_source = BaseSource(base, encoding, device) if base else None
    masks = hold_out(sides, schema.ordered, rng := np.random.default_rng(settings.seed))
    held_out = [side[mask] for side, mask in zip(sides, masks, strict=True)]

    def ends(tables: Iterable[Floats]) -> Ends:
        sources = [TableSource(x, encoding, ties, device, smooth=bool(base)) for x in tables]
        return base_source or sources[0], sources[-1]

    training_ends = ends(side[~mask] for side, mask in zip(sides, masks, strict=True))
    held_out_ends = ends(held_out)
    schedule = Schedule.of(rows, settings.steps)
    objective = OBJECTIVES[settings.objective](normal_start=base is not None)
    inputs = len(encoding.numbers), len(encoding.indicator_columns)
    noise = Noise(training_ends[1].sample(generator).spread[:, : inputs[0]]) if base else None
    owners = torch.from_numpy(encoding.owners).to(device)
    loss = Loss(objective, PATHS[settings.path], owners, noise=noise)
    kernel = KERNELS[settings.kernel]
    shape = (Shape.for_density(inputs[0], rows) if base else Shape()).for_serving(*inputs, rows)
    network = Network(*inputs, kernel, shape, generator, objective.uses_vectors).to(device)
    with progress_bar(schedule.steps, progress) as advance:
        network, best_step = optimise(
            network, loss, training_ends, held_out_ends, schedule, generator, advance
        )
    network.switch_off_idle()
    if base:
        network = pruned(
            network, lambda x: loss.of_all(x, held_out_ends, schedule.check_pairs, device)
        )

    seen, unseen = (_log_ratios(network, x, generator) for x in (training_ends, held_out_ends))
    if base_source:
        normaliser = log_normaliser(network, base_source, generator, rows)
        model = Model(encoding, network.cpu(), base, normaliser[0])
        log_density = model.outputs(held_out[0])["log_density"]
        diagnostics = diagnose_density(seen, unseen, rows, log_density, normaliser)
        model, left_out = with_outlier_score(model, schema, sides[0], masks[0], rng)
    else:
        model, left_out = Model(encoding, network.cpu()), None
        diagnostics = diagnose_pair(seen, unseen, rows)
    record = settings.record(schedule.steps, best_step)
    return Trained(model, record, diagnostics, np.concatenate(held_out), left_out)


def _log_ratios(network: Network, ends: Ends, generator: torch.Generator) -> LogRatios:
    p0, p1 = (network.log_ratio(end.sample(generator).exact) for end in ends)
    return p0.double().numpy(force=True), p1.double().numpy(force=True)


@contextmanager
def progress_bar(steps: int, shown: bool) -> Iterator[Callable[[], None]]:
    console = Console(stderr=True)
    with Progress(console=console, disable=not shown, redirect_stdout=False) as bar:
        task = bar.add_task("Training", total=steps)
        yield lambda: bar.advance(task)
