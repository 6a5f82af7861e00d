"""From a user's tables to a reference: the steps that `compare`, `baseline` and `fit` share."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from numbers import Integral

import numpy as np
import pyarrow as pa

from osdre.arrays import Bools, Floats, Ints
from osdre.drift.baseline import sample_rows
from osdre.drift.explain.warnings import undeclared_order
from osdre.drift.features.segments import Segments
from osdre.engine import DriftEngine
from osdre.errors import InputError
from osdre.model.manifest import Diagnostics, Manifest
from osdre.model.reference_rows import ReferenceRows
from osdre.schemas.drift import MIN_REFERENCE_ROWS
from osdre.tables import Schema, bind, infer_schema, read_times
from osdre.tables.convert.outcomes import Outcome, read_outcome
from osdre.tables.messages import quoted

_MIN_KNOWN_OUTCOMES = 50
"""Fewer leave too little to regress on."""

logger = logging.getLogger("osdre")


@dataclass(frozen=True)
class ColumnOptions:
    """What the user says of a reference's columns, in place of what would be inferred."""

    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    outcome: Sequence[str] = ()
    time: str | None = None
    ordered: bool = False
    by: Sequence[str] = ()


@dataclass(frozen=True)
class Prepared:
    """A reference that has been typed, sorted and sampled, with its target if it has one."""

    manifest: Manifest
    """As a baseline's. Training adds to it."""
    reference: ReferenceRows
    sides: list[Floats]
    """Every row of the reference, and then of the target, in time order."""
    notices: list[str]
    """What was decided for the user."""
    engine: DriftEngine
    """Already fitted, since some of the reference's warnings come from that."""


def check_seed(seed: int) -> None:
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed is {seed!r}; give a whole number of at least 0")


def prepare(
    reference: pa.Table, target: pa.Table | None, columns: ColumnOptions, seed: int
) -> Prepared:
    """A reference too small for drift gets a warning, since a network may still learn from it."""
    check_seed(seed)
    outcomes = _read_outcomes(reference, columns)
    schema, notices = infer_schema(
        reference,
        target,
        ignore=[*_names(columns.ignore), *(each.name for each in outcomes)],
        categorical=columns.categorical,
        numeric=columns.numeric,
        time=columns.time,
        ordered=columns.ordered,
        by=columns.by,
    )
    notices += [
        f"the outcome {quoted(each.name)} is the share of {quoted(each.label)}"
        for each in outcomes
        if each.label
    ]
    order = _time_order(reference, schema)
    sides = [bind(reference, schema).values[order]]
    if target is not None:
        sides.append(bind(target, schema).values[_time_order(target, schema)])

    kept = sample_rows(sides[0], schema.ordered, np.random.default_rng(seed))
    notices += _without_segments(sides[0][kept], schema)
    known = [_known(each, values[order][kept]) for each, values in outcomes.items()]
    rows = ReferenceRows(
        sides[0][kept], _seen(sides[0], schema), np.column_stack(known) if known else None
    )
    manifest = Manifest(
        **dict(schema),
        kind="baseline",
        settings={"seed": int(seed)},
        diagnostics=Diagnostics(),
        outcomes=tuple(outcomes),
    )
    engine = DriftEngine(manifest, rows)
    warnings = (*engine.reference_warnings(), *undeclared_order(sides[0], schema))
    manifest = manifest.model_copy(update={"diagnostics": Diagnostics(warnings=warnings)})
    return Prepared(manifest, rows, sides, notices, engine)


def prepare_baseline(reference: pa.Table, columns: ColumnOptions, seed: int) -> Prepared:
    """A reference that is for drift alone, and so is refused if it is too small for that."""
    ordered = bool(columns.ordered) or columns.time is not None
    if len(reference) < (needed := MIN_REFERENCE_ROWS[ordered]):
        raise InputError(
            f"drift needs at least {needed} {'ordered ' * ordered}reference rows to be calibrated, "
            f"and there are {len(reference)}; give it {needed - len(reference)} more",
            code="too_few_rows",
        )
    prepared = prepare(reference, None, columns, seed)
    prepared.engine.check_calibrated()
    return prepared


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        logger.warning("%s", message)


def _read_outcomes(reference: pa.Table, columns: ColumnOptions) -> dict[Outcome, Floats]:
    outcomes = dict(read_outcome(reference, name) for name in _names(columns.outcome))
    typed = {
        "categorical": columns.categorical,
        "numeric": columns.numeric,
        "time": [columns.time] if columns.time else [],
        "by": columns.by,
    }
    for each, option in product(outcomes, typed):
        if each.name in _names(typed[option]):
            raise InputError(
                f"column {quoted(each.name)} is given to both --outcome and --{option}; choose one"
            )
    return outcomes


def _names(given: Sequence[str]) -> Sequence[str]:
    return [given] if isinstance(given, str) else list(map(str, given))


def _time_order(table: pa.Table, schema: Schema) -> Ints | slice:
    if schema.time is None:
        return slice(None)
    return np.argsort(read_times(table, schema.time, schema.time_unit), kind="stable")


def _without_segments(values: Floats, schema: Schema) -> list[str]:
    """Why some `by` columns will show nothing that the whole does not."""
    if len(schema.by) == len(schema.groups):
        return ["every column is given to --by, so there is none left to judge a segment on"]
    segments = Counter(segment.column for segment in Segments(values, schema).names)
    return [
        f"column {quoted(name)} has no value that is common enough to be a segment, so all its "
        "rows share one; give --by a column with fewer values"
        for name in schema.by
        if segments[name] == 1
    ]


def _known(outcome: Outcome, values: Floats) -> Floats:
    """An outcome's values on the kept rows, if enough of them have one."""
    if (count := np.isfinite(values).sum()) < _MIN_KNOWN_OUTCOMES:
        raise InputError(
            f"the outcome {quoted(outcome.name)} must be known in at least {_MIN_KNOWN_OUTCOMES} "
            f"of the reference rows that the model keeps, and is in {count}",
            code="too_few_rows",
        )
    return values


def _seen(values: Floats, schema: Schema) -> Bools:
    positions = schema.positions("categorical")
    seen = np.zeros((len(positions), max(len(c.categories) for c in schema.columns)), bool)
    for flags, position in zip(seen, positions, strict=True):
        codes = values[:, position]
        flags[codes[codes >= 0].astype(int)] = True
    return seen
