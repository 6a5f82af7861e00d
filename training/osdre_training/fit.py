"""From tables to a bundle."""

import logging
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa

from osdre.arrays import flatten
from osdre.drift.baseline import Baseline
from osdre.drift.online.detector import Detector
from osdre.drift.order import undeclared_order
from osdre.errors import InputError
from osdre.model.bundle import Bundle
from osdre.model.manifest import Manifest
from osdre.tables import TableLike, as_table, bind, infer_schema, read_times
from osdre.tables.schema import Column, Rows, Schema
from osdre_training.export import export
from osdre_training.settings import Settings, path_for
from osdre_training.train import train

MIN_ROWS = 50
"""Fewer leave too little both to train on and to hold out."""

_log = logging.getLogger("osdre")


def fit(
    reference: TableLike,
    target: TableLike | None = None,
    *,
    seed: int = 0,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    time: str | None = None,
    ordered: bool = False,
    kernel: str = "gaussian",
    path: str | None = None,
    objective: str = "tsm",
    device: str = "auto",
    steps: int | None = None,
    progress: bool = True,
) -> Bundle:
    """Train a model of `target` over `reference`, or of the density of `reference` alone.

    Each is a pandas, Polars, Arrow or NumPy table, or the path of a file. `ignore`, `categorical`
    and `numeric` name columns whose type should not be inferred. `time` names a column to sort by;
    it and `ordered` declare that neighbouring rows may depend on each other. `steps` caps training.
    Call `save(folder)` on the result.
    """
    settings = Settings(
        seed, kernel, path_for(objective, path, target is not None), objective, device, steps
    )
    tables = {"reference": as_table(reference)}
    if target is not None:
        tables["target"] = as_table(target, _as_named(tables["reference"]))
    for name, table in tables.items():
        if len(table) < MIN_ROWS:
            raise InputError(
                f"training needs at least {MIN_ROWS} rows, and the {name} has {len(table)}",
                code="too_few_rows",
            )
    schema, notices = infer_schema(
        *tables.values(),
        ignore=ignore,
        categorical=categorical,
        numeric=numeric,
        time=time,
        ordered=ordered,
    )
    _warn(notices)
    sides = [_in_time_order(table, schema) for table in tables.values()]

    trained = train(schema, [side.values for side in sides], settings, progress)
    graph = export(trained.model, trained.held_out)
    baseline = Baseline.fit(sides[0].values, schema, seed)
    arrays = trained.model.arrays() | flatten(baseline, "drift")
    if baseline.calibrated:
        log_ratio = None if target is None else trained.model.outputs(baseline.values)["log_ratio"]
        arrays |= flatten(Detector.fit(baseline, log_ratio, seed), "detector")
    warnings = (
        *trained.diagnostics.warnings,
        *baseline.warnings(),
        *undeclared_order(sides[0].values, schema),
    )
    manifest = Manifest(
        **dict(schema),
        kind="reference_only" if target is None else "pair",
        settings=trained.settings,
        diagnostics=trained.diagnostics.model_copy(update={"warnings": warnings}),
    )
    _warn(manifest.diagnostics.warnings)
    return Bundle.build(manifest, graph, arrays)


def _as_named(table: pa.Table) -> Schema:
    """Only a table's column names, which a target without any of its own takes in order."""
    return Schema(columns=tuple(Column(name=name, kind="numeric") for name in table.column_names))


def _in_time_order(table: pa.Table, schema: Schema) -> Rows:
    rows = bind(table, schema)
    if schema.time is None:
        return rows
    return Rows(rows.values[np.argsort(read_times(table, schema.time), kind="stable")], rows.unseen)


def _warn(messages: Collection[str]) -> None:
    for message in messages:
        _log.warning("%s", message)
