"""New rows from a reference-only model."""

from collections.abc import Iterator
from numbers import Integral
from typing import Literal, get_args

import numpy as np
import pyarrow as pa
import torch

from osdre.errors import InputError
from osdre.model.bundle import Bundle
from osdre.tables.convert import lists
from osdre.tables.messages import quoted
from osdre_training.data.decoding import Decoder
from osdre_training.data.sources import BaseSource
from osdre_training.method.paths import PATHS
from osdre_training.sampling.annealing import anneal
from osdre_training.sampling.flow import flow
from osdre_training.train.model import Model
from osdre_training.train.run import own_torch_state

Sampler = Literal["langevin", "ode"]

_PIECE = 2048
"""Rows drawn together. Annealing weighs them against each other, so it never takes fewer."""
_SWEEPS, _LAST_SWEEPS = 3, 8
"""The last sweeps also have to part the copies that resampling makes."""


def sample(bundle: Bundle, rows: int, sampler: Sampler = "langevin", seed: int = 0) -> pa.Table:
    """Draw rows from a reference-only model, in its table's own columns and units.

    "langevin" draws from the density that the model scores, and takes every kind of column. "ode"
    takes only numbers without gaps. The rows are not private: they can repeat reference values.
    """
    return pa.concat_tables(_draw(bundle, rows, sampler, seed))


def sample_pieces(
    bundle: Bundle, rows: int, sampler: Sampler = "langevin", seed: int = 0
) -> Iterator[pa.Table]:
    """The rows of `sample` for a CSV file: a few thousand at a time, and with lists as text."""
    for table in _draw(bundle, rows, sampler, seed):
        columns = [lists.as_text(c) if lists.holds_numbers(c) else c for c in table.columns]
        yield pa.table(columns, names=table.column_names)


def _draw(bundle: Bundle, rows: int, sampler: Sampler, seed: int) -> Iterator[pa.Table]:
    _check_arguments(rows, sampler, seed)
    bundle.manifest.require_network("sampling")
    model = Model.of(bundle)
    if model.base is None:
        raise InputError(
            "this is a pair model: it knows the ratio of two densities, and neither density, so "
            "it has nothing to draw from; train without --target on the table that you want rows of"
        )
    if sampler == "ode" and len(columns := model.encoding.indicator_columns):
        raise InputError(
            f"the ode sampler moves only numbers, and column "
            f"{quoted(bundle.manifest.columns[columns.min()].group)} has categories or missing "
            "values; use the langevin sampler"
        )
    base = BaseSource(model.base, model.encoding, torch.device("cpu"))
    schema = bundle.manifest.without_texts()
    reference = bundle.reference_rows().values[:, : len(schema.columns)]
    decode = Decoder(schema, model.encoding, model.base, reference)
    rng = np.random.default_rng(seed)
    generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
    for done in range(0, rows, _PIECE):
        with own_torch_state():
            drawn, wanted = base.draw(_PIECE, generator).exact, min(_PIECE, rows - done)
            if sampler == "ode":
                path = PATHS[str(bundle.manifest.settings["path"])]
                drawn = flow(model.network, path, drawn[:wanted], base, blur=generator)
            else:
                drawn = anneal(
                    model.network, drawn, generator, base, sweeps=_SWEEPS, last_sweeps=_LAST_SWEEPS
                ).particles
        yield decode(drawn[:wanted].numpy(), rng)


def _check_arguments(rows: int, sampler: str, seed: int) -> None:
    for name, value, least in (("rows", rows, 1), ("seed", seed, 0)):
        if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
            raise InputError(f"{name} is {value!r}; give a whole number of at least {least}")
    if sampler not in get_args(Sampler):
        raise InputError(f'sampler is {sampler!r}; choose "langevin" or "ode"')
