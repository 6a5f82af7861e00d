"""From a user's tables to a reference: the steps that `compare`, `baseline` and `fit` share."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import product
from numbers import Integral
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from osdre.arrays import Bools, Floats, Ints
from osdre.drift.baseline import sample_rows
from osdre.drift.context.cycles import cycle_notices
from osdre.drift.features.segments import Segments
from osdre.engines.engine import DriftEngine
from osdre.errors import InputError
from osdre.model.manifest import FORMAT_VERSION, FORMAT_WITHOUT_TEXT, Diagnostics, Manifest
from osdre.model.reference_rows import ReferenceRows
from osdre.model.versions import reading_versions, versions_in
from osdre.order import TIME_IMPLIES_ORDER, Order, ordered_notice
from osdre.preparation.flattening import flattened
from osdre.preparation.survey import Survey, with_categories
from osdre.schemas.columns import ColumnOptions
from osdre.schemas.drift import MIN_REFERENCE_ROWS
from osdre.snapshots.scope import period_of_times
from osdre.tables import Rows, Schema, TableLike, as_source, bind, infer_schema, read_times
from osdre.tables.convert.binding import bind_for_drift
from osdre.tables.convert.outcomes import Outcome, read_outcome
from osdre.tables.convert.text.vocabulary import Vocabulary
from osdre.tables.convert.zones import zone_of
from osdre.tables.infer.caller import TRAINING
from osdre.tables.infer.roles import OTHER_OPTIONS, ROLES, Roles
from osdre.tables.infer.types import declared_options
from osdre.tables.messages import quoted, within
from osdre.tables.names import is_among
from osdre.tables.nested.flatten import flatten_by
from osdre.tables.read.samples import Drawn, draw
from osdre.tables.read.sources import FileName, Source

MIN_KNOWN_ROWS = 50
"""Fewer leave too little to regress on."""

logger = logging.getLogger("osdre")


@dataclass(frozen=True)
class Prepared:
    """A reference that has been typed, sorted and sampled, with its target if it has one."""

    manifest: Manifest
    """As a baseline's. Training adds to it."""
    reference: ReferenceRows
    sides: list[Floats]
    """The rows of the reference, and then those of the target, in time order."""
    notices: list[str]
    """What was decided for the user."""
    engine: DriftEngine
    """Already fitted, since some of the reference's warnings come from that."""
    rows: int
    """Of the whole reference, kept or not."""
    period: str | None
    """From its first time to its last, in words."""


def check_seed(seed: int) -> None:
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed is {seed!r}; give a whole number of at least 0")


class Side(NamedTuple):
    """A reference or a target: all its rows, and as many as can be held."""

    source: Source
    drawn: Drawn

    @classmethod
    def of(
        cls, table: TableLike, columns: ColumnOptions, seed: int, names: Schema | None = None
    ) -> Self:
        """`names` are for a table that has none."""
        check_seed(seed)
        ignored = set(_names(columns.ignore)) - {
            columns.id,
            columns.label,
            columns.model_version,
            *_names(columns.outcome),
        }
        if names is None and isinstance(table, str | os.PathLike | FileName):
            names = reading_versions(columns.model_version)
        source = as_source(table, names, lambda name: name not in ignored)
        return cls(source, draw(source, seed))


def prepare(whole: Side, other: Side | None, columns: ColumnOptions, seed: int) -> Prepared:
    """A reference too small for drift gets a warning, since a network may still learn from it."""
    whole, other, columns = _flattened(whole, other, columns)
    reference, target = whole.drawn.table, None if other is None else other.drawn.table
    with whole.drawn.renumbering():
        schema, notices = _typed(reference, target, columns)
    is_open = columns.ordered is None and not schema.ordered
    if columns.ordered is False and schema.ordered:
        notices.append(TIME_IMPLIES_ORDER)
    surveys: dict[str, Survey] = {}
    bound = None
    if is_open:
        with whole.drawn.renumbering():
            bound = bind_for_drift(reference, schema)
        series = Order(reference, bound.values, schema).dependent_column()
        if series is None and not whole.drawn.is_whole:
            # A sample's rows were no neighbours, so it shows slow swings only.
            surveys["reference"] = Survey.of(*whole, schema, seed)
            series = _dependent_at_head(surveys["reference"], schema)
        if series is not None:
            schema, surveys = schema.model_copy(update={"ordered": True}), {}
            notices.append(ordered_notice(series))
    for name, side in ("reference", whole), ("target", other):
        if side and not side.drawn.is_whole:
            with within("the target") if name == "target" else nullcontext():
                surveys[name] = survey = surveys.get(name) or Survey.of(*side, schema, seed)
            table = survey.stretches.drawn().table if survey.stretches else side.drawn.table
            reference, target = (table, target) if name == "reference" else (reference, table)
            notices.append(
                f"the {name} has {side.drawn.rows:,} rows, of which the model is made from "
                f"{len(table):,}: {'unbroken stretches' if schema.ordered else 'a seeded sample'}"
                "; it has the categories of all"
            )
    if surveys:
        schema = with_categories(schema, *(each.categories for each in surveys.values()))
    own, outcomes = surveys.get("reference"), _read_outcomes(reference, columns)
    times = _times(reference, schema)
    if bound is None or surveys:
        bound = bind_for_drift(reference, schema)
    versions = versions_in(reference, bound.values, schema)
    bound = bound.take(order := _order(times))
    sides = [bound.values]
    if target is not None:
        sides.append(bind(target, schema).values[_order(_times(target, schema))])

    kept = sample_rows(sides[0], schema.ordered, np.random.default_rng(seed))
    notices += _without_segments(sides[0][kept], schema)
    known = [_known(each, values[order][kept]) for each, values in outcomes.items()]
    sample = bound.take(kept)
    notices += cycle_notices(sample.values, schema, None if times is None else times[order][kept])
    rows = ReferenceRows(
        sample.values,
        _seen(sides[0], schema, own),
        np.column_stack(known) if known else None,
        _known_labels(sample, schema),
        sample.times,
        {name: Vocabulary.of(texts) for name, texts in sample.texts.items()},
    )
    notices += _inverted(sample, schema)
    manifest = Manifest(
        **dict(schema),
        format_version=FORMAT_VERSION if schema.texts else FORMAT_WITHOUT_TEXT,
        kind="baseline",
        settings={"seed": int(seed)},
        versions=versions,
        diagnostics=Diagnostics(),
        outcomes=tuple(outcomes),
        ordered_by="rows" if is_open else "user",
        timezone=None if schema.time is None else zone_of(reference, schema.time),
    )
    engine = DriftEngine(manifest, rows)
    warnings = tuple(engine.reference_warnings())
    manifest = manifest.model_copy(update={"diagnostics": Diagnostics(warnings=warnings)})
    period = period_of_times(times, manifest.timezone)
    return Prepared(manifest, rows, sides, notices, engine, whole.drawn.rows, period)


def prepare_baseline(table: TableLike, columns: ColumnOptions, seed: int) -> Prepared:
    """A reference that is for drift alone, and so is refused if it is too small for that."""
    ordered = bool(columns.ordered) or columns.time is not None
    reference = (side := Side.of(table, columns, seed)).drawn.table
    if len(reference) < (needed := MIN_REFERENCE_ROWS[ordered]):
        raise InputError(
            f"drift needs at least {needed} {'ordered ' * ordered}reference rows to be calibrated, "
            f"and there are {len(reference)}; give it {needed - len(reference)} more",
            code="too_few_rows",
        )
    prepared = prepare(side, None, columns, seed)
    prepared.engine.check_calibrated()
    return prepared


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        logger.warning("%s", message)


def _flattened(
    whole: Side, other: Side | None, columns: ColumnOptions
) -> tuple[Side, Side | None, ColumnOptions]:
    """Both sides with the reference's nested fields as columns, and options that name those."""
    with whole.drawn.renumbering():
        table, paths, columns = flattened(whole.drawn.table, columns)
    if paths:
        whole = Side(whole.source.flattened(paths), whole.drawn._replace(table=table))
    if paths and other:
        with within("the target"):
            table = flatten_by(other.drawn.table, paths)
        other = Side(other.source.flattened(paths), other.drawn._replace(table=table))
    return whole, other, columns


def _dependent_at_head(survey: Survey, schema: Schema) -> str | None:
    if survey.head is None:
        return None
    return Order(survey.head, bind(survey.head, schema).values, schema).dependent_column()


def _typed(
    reference: pa.Table, target: pa.Table | None, columns: ColumnOptions
) -> tuple[Schema, list[str]]:
    outcomes = _read_outcomes(reference, columns)
    roles = _roles(reference, columns)
    header = [name.strip() for name in reference.column_names]
    hidden = [name for name in header if name in (roles.id, roles.label, roles.model_version)]
    hidden += [each.name for each in outcomes]
    schema, notices = infer_schema(
        reference,
        target,
        ignore=[*_names(columns.ignore), *hidden, *_unlisted(reference, columns, roles)],
        categorical=[name for name in _names(columns.categorical) if not is_among(name, hidden)],
        numeric=[
            *(name for name in _names(columns.numeric) if not is_among(name, hidden)),
            *roles.predictions,
        ],
        text=columns.text,
        time=columns.time,
        ordered=columns.ordered,
        by=columns.by,
    )
    schema, said = roles.applied(schema, reference)
    said += [
        f"the outcome {quoted(each.name)} is the share of {quoted(each.label)}"
        for each in outcomes
        if each.label
    ]
    return schema, notices + said


def _unlisted(reference: pa.Table, columns: ColumnOptions, roles: Roles) -> list[str]:
    """The columns that `only` leaves out: those that neither it nor another option names."""
    if not columns.only:
        return []
    header = [name.strip() for name in reference.column_names]
    options = {"only": _names(columns.only), "ignore": _names(columns.ignore)}
    declared = declared_options(header, options, TRAINING)
    in_roles = [*_names(columns.by), *_names(columns.given), *roles.predictions, columns.time or ""]
    typed = [*_names(columns.categorical), *_names(columns.numeric), *_names(columns.text)]
    return [x for x in header if x not in declared and not is_among(x, [*in_roles, *typed])]


def _roles(reference: pa.Table, columns: ColumnOptions) -> Roles:
    def named(*options: str) -> dict[str, Sequence[str]]:
        given = {option: getattr(columns, option.replace("-", "_")) for option in options}
        return {option: [] if each is None else _names(each) for option, each in given.items()}

    return Roles.of(reference.column_names, named(*ROLES), named(*OTHER_OPTIONS))


def _known_labels(rows: Rows, schema: Schema) -> Floats | None:
    if rows.labels is None:
        return None
    predictions = rows.values[:, [schema.groups[name][0] for name in schema.predictions]]
    count = np.sum(~np.isnan(rows.labels + predictions.sum(axis=1)))
    if count < MIN_KNOWN_ROWS:
        raise InputError(
            f"the label {quoted(schema.label)} and the prediction must both be known in at least "
            f"{MIN_KNOWN_ROWS} of the reference rows that the model keeps, and are in {count}",
            code="too_few_rows",
        )
    return rows.labels


def _inverted(rows: Rows, schema: Schema) -> list[str]:
    """A notice if the one probability is more likely that of the other label."""
    if rows.labels is None or len(schema.classes) != 2:
        return []
    (name,), earlier = schema.predictions, schema.classes[0]
    chances = rows.values[:, schema.groups[name][0]]
    known = ~np.isnan(chances + rows.labels)
    if np.cov(chances[known], rows.labels[known])[0, 1] >= 0:
        return []
    return [
        f"{quoted(name)} is higher where the label is {quoted(earlier)}; if it is the probability "
        f"of that, give --prediction {quoted(f'{earlier}={name}')}"
    ]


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
    return [str(given)] if isinstance(given, str | Integral) else list(map(str, given))


def _times(table: pa.Table, schema: Schema) -> Floats | None:
    if schema.time is None:
        return None
    return read_times(table, schema.time, schema.time_unit, schema.day_first)


def _order(times: Floats | None) -> Ints | slice:
    return slice(None) if times is None else np.argsort(times, kind="stable")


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
    if (count := np.isfinite(values).sum()) < MIN_KNOWN_ROWS:
        raise InputError(
            f"the outcome {quoted(outcome.name)} must be known in at least {MIN_KNOWN_ROWS} "
            f"of the reference rows that the model keeps, and is in {count}",
            code="too_few_rows",
        )
    return values


def _seen(values: Floats, schema: Schema, survey: Survey | None) -> Bools:
    positions = schema.positions("categorical")
    seen = np.zeros((len(positions), max(len(c.categories) for c in schema.columns)), bool)
    for flags, position in zip(seen, positions, strict=True):
        codes = values[:, position]
        flags[codes[codes >= 0].astype(int)] = True
        if survey:
            counts = survey.categories[(column := schema.columns[position]).name]
            flags[: len(column.categories)] = [name in counts for name in column.categories]
    return seen
