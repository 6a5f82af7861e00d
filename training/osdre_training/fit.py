"""From tables to a trained model."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pyarrow as pa

from osdre.api import Model
from osdre.arrays import Floats
from osdre.errors import InputError
from osdre.model.bundle import LEFT_OUT
from osdre.model.manifest import FORMAT_VERSION
from osdre.preparation.prepare import Side, prepare, warn
from osdre.schemas.columns import ColumnOptions
from osdre.stats.sorting import FEW_BLOCKS
from osdre.tables import TableLike
from osdre.tables.infer.caller import TRAINING
from osdre.tables.messages import listed, quoted
from osdre.tables.schema import Column, Schema
from osdre_training.export.onnx_model import export
from osdre_training.train.run import train
from osdre_training.train.settings import Settings, path_for

MIN_ROWS = 50
"""Fewer leave too little both to train on and to hold out."""


def fit(
    reference: TableLike,
    target: TableLike | None = None,
    *,
    seed: int = 0,
    ignore: Sequence[str] = (),
    only: Sequence[str] = (),
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    text: Sequence[str] = (),
    outcome: Sequence[str] = (),
    time: str | None = None,
    ordered: bool | None = None,
    by: Sequence[str] = (),
    given: Sequence[str] = (),
    id: str | None = None,
    label: str | None = None,
    prediction: Sequence[str] = (),
    model_version: str | None = None,
    kernel: str = "gaussian",
    path: str | None = None,
    objective: str = "tsm",
    device: str = "auto",
    steps: int | None = None,
    progress: bool = True,
) -> Model:
    """Train a bundle that scores rows: by `target` over `reference`, or by `reference` alone.

    Args:
        reference: Normal rows: a pandas, Polars, Arrow or NumPy table, or the path of a file.
        target: Rows of another kind, such as frauds, in any of those forms.
        kernel: The functions of time: "gaussian", "imq", "rq" or "matern".
        path: How the two distributions are blended: "rotation", "linear", "vp" or "bridge".
        objective: The loss: "tsm", "joint", "ctsm" or "ctsm-v".
        device: "cpu", "cuda", or "auto" for a GPU if there is one.
        steps: A cap on the training steps.
        progress: Show a progress bar.

    The other arguments are those of `osdre.baseline`. The result answers as a loaded bundle does,
    and `save(folder)` keeps it.

    Example:
        >>> from osdre_training import fit
        >>> fit(past, steps=20, progress=False).manifest.kind
        'reference_only'
    """
    settings = Settings(
        seed, kernel, path_for(objective, path, target is not None), objective, device, steps
    )
    columns = ColumnOptions.among(locals())
    sides = {"reference": (first := Side.of(reference, columns, seed))}
    if target is not None:
        sides["target"] = Side.of(target, columns, seed, _as_named(first.drawn.table))
    for name, side in sides.items():
        if side.drawn.rows < MIN_ROWS:
            raise InputError(
                f"training needs at least {MIN_ROWS} rows, and the {name} has {side.drawn.rows}",
                code="too_few_rows",
            )
    prepared = prepare(first, sides.get("target"), columns, seed)
    warn(prepared.notices)

    scored = prepared.manifest.without_texts()
    if not scored.columns:
        raise InputError(
            "the table has only text, which a network does not read; for its drift, make a model "
            "with `osdre baseline`"
        )
    if texts := list(prepared.manifest.texts):
        warn([f"the text in {listed(texts)} counts for drift, but not for scores or samples"])
    inputs = [side[:, : len(scored.columns)] for side in prepared.sides]
    if target is None:
        warn(_ever_rising(scored, inputs[0]))
    trained = train(scored, inputs, settings, progress)
    graph = export(trained.model, trained.held_out)
    warnings = (*trained.diagnostics.warnings, *prepared.manifest.diagnostics.warnings)
    warn(warnings)
    manifest = prepared.manifest.model_copy(
        update={
            "kind": "reference_only" if target is None else "pair",
            "format_version": FORMAT_VERSION
            if target is None
            else prepared.manifest.format_version,
            "settings": trained.settings,
            "diagnostics": trained.diagnostics.model_copy(update={"warnings": warnings}),
        }
    )
    arrays = trained.model.arrays() | prepared.reference.arrays()
    if trained.left_out is not None:
        arrays[LEFT_OUT] = trained.left_out
    return Model.build(manifest, graph, arrays)


def _ever_rising(schema: Schema, reference: Floats) -> list[str]:
    """A notice for each number whose later values may all lie above its range."""
    steps = np.diff(reference, axis=0)
    rises = schema.numeric & ~(steps < 0).any(axis=0) & ((steps > 0).sum(axis=0) >= FEW_BLOCKS)
    return [
        f"{quoted(column.name)} only rises; if it is a running total or a day number, every "
        f"later row will be unusual, so {TRAINING.to_drop(column.name)}"
        for column in compress(schema.columns, rises)
    ]


def _as_named(table: pa.Table) -> Schema:
    """Only a table's column names, which a target without any of its own takes in order."""
    return Schema(columns=tuple(Column(name=name, kind="numeric") for name in table.column_names))
