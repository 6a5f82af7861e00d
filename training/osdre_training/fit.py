"""From tables to a bundle."""

import logging
from collections.abc import Collection, Sequence
from itertools import product

import numpy as np
import pyarrow as pa

from osdre.arrays import Floats, Ints, flatten
from osdre.drift.baseline import Baseline
from osdre.drift.online.detector import Detector
from osdre.drift.order import undeclared_order
from osdre.errors import InputError
from osdre.model.bundle import Bundle
from osdre.model.manifest import Manifest
from osdre.tables import TableLike, as_table, bind, infer_schema, read_times
from osdre.tables.convert.outcomes import Outcome, read_outcome
from osdre.tables.messages import quoted
from osdre.tables.schema import Column, Schema
from osdre_training.export.onnx_model import export
from osdre_training.train.run import train
from osdre_training.train.settings import Settings, path_for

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
    outcome: Sequence[str] = (),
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
    and `numeric` name columns whose type should not be inferred. `outcome` names columns that only
    the reference has, whose means each drift then estimates. `time` names a column to sort by; it
    and `ordered` declare that neighbouring rows may depend on each other. `steps` caps training.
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
    outcomes = dict(read_outcome(tables["reference"], name) for name in _names(outcome))
    typed = {"categorical": categorical, "numeric": numeric, "time": [time] if time else []}
    for each, option in product(outcomes, typed):
        if each.name in _names(typed[option]):
            raise InputError(
                f"column {quoted(each.name)} is given to both --outcome and --{option}; choose one"
            )
    schema, notices = infer_schema(
        *tables.values(),
        ignore=[*_names(ignore), *(each.name for each in outcomes)],
        categorical=categorical,
        numeric=numeric,
        time=time,
        ordered=ordered,
    )
    _warn(notices)
    orders = [_time_order(table, schema) for table in tables.values()]
    sides = [
        bind(table, schema).values[order]
        for table, order in zip(tables.values(), orders, strict=True)
    ]
    baseline = Baseline.fit(sides[0], schema, seed)
    kept = np.arange(len(sides[0]))[orders[0]][baseline.rows_among(sides[0], seed)]
    known = [_known(each, values[kept]) for each, values in outcomes.items()]

    trained = train(schema, sides, settings, progress)
    graph = export(trained.model, trained.held_out)
    arrays = trained.model.arrays() | flatten(baseline, "drift")
    if known:
        arrays["outcomes"] = np.column_stack(known)
    if baseline.calibrated:
        log_ratio = None if target is None else trained.model.outputs(baseline.values)["log_ratio"]
        arrays |= flatten(Detector.fit(baseline, log_ratio, seed), "detector")
    warnings = (
        *trained.diagnostics.warnings,
        *baseline.warnings(),
        *undeclared_order(sides[0], schema),
    )
    manifest = Manifest(
        **dict(schema),
        kind="reference_only" if target is None else "pair",
        settings=trained.settings,
        diagnostics=trained.diagnostics.model_copy(update={"warnings": warnings}),
        outcomes=tuple(outcomes),
    )
    _warn(manifest.diagnostics.warnings)
    return Bundle.build(manifest, graph, arrays)


def _as_named(table: pa.Table) -> Schema:
    """Only a table's column names, which a target without any of its own takes in order."""
    return Schema(columns=tuple(Column(name=name, kind="numeric") for name in table.column_names))


def _names(given: Sequence[str]) -> Sequence[str]:
    return [given] if isinstance(given, str) else list(map(str, given))


def _time_order(table: pa.Table, schema: Schema) -> Ints | slice:
    if schema.time is None:
        return slice(None)
    return np.argsort(read_times(table, schema.time), kind="stable")


def _known(outcome: Outcome, values: Floats) -> Floats:
    """An outcome's values on the baseline's rows, if enough of them have one."""
    if (count := np.isfinite(values).sum()) < MIN_ROWS:
        raise InputError(
            f"the outcome {quoted(outcome.name)} must be known in at least {MIN_ROWS} of the "
            f"reference rows that the model keeps, and is in {count}",
            code="too_few_rows",
        )
    if outcome.label:
        _warn([f"the outcome {quoted(outcome.name)} is the share of {quoted(outcome.label)}"])
    return values


def _warn(messages: Collection[str]) -> None:
    for message in messages:
        _log.warning("%s", message)
