"""A new baseline from a monitor's retained rows, or a table. Nothing here knows of SQL or HTTP."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa

from osdre.arrays import Floats
from osdre.errors import InputError, OsdreError
from osdre.model.bundle import Bundle
from osdre.model.manifest import Manifest
from osdre.model.mismatches import extra_columns
from osdre.monitors.inherited_columns import of_kind, with_left_out
from osdre.monitors.intake import Intake
from osdre.monitors.labels import keys_and_labels
from osdre.monitors.state import State
from osdre.order import Order
from osdre.preparation.prepare import MIN_KNOWN_ROWS, prepare_baseline
from osdre.profiles.batch import Batch
from osdre.schemas.columns import ColumnOptions
from osdre.schemas.drift import MIN_REFERENCE_ROWS
from osdre.schemas.monitors import MonitorSettings
from osdre.tables import bind
from osdre.tables.convert.calendar import DAY
from osdre.tables.convert.labels import spelled_labels
from osdre.tables.convert.outcomes import read_outcome
from osdre.tables.gaps import marked_as_read_by
from osdre.tables.limits import MAX_BODY_CELLS
from osdre.tables.messages import listed, quoted


def rows_to_use(state: State, model: Manifest, since_row: int | None) -> range:
    """The rows of the new baseline. Of more than one request could hold, the latest."""
    if since_row is not None and since_row < state.retained_row:
        raise InputError(
            f"the monitor no longer retains row {since_row:,}; give a since_row of at least "
            f"{state.retained_row:,}, or none",
            code="rows_not_retained",
        )
    start = max(last_change(state), state.retained_row) if since_row is None else since_row
    rows, needed = range(start, state.rows_seen), MIN_REFERENCE_ROWS[model.ordered]
    if len(rows) < needed:
        remedy = "send it more" + ", or give an earlier since_row" * (start > state.retained_row)
        if state.settings.retain_rows < needed:
            remedy = f"raise its retain_rows from {state.settings.retain_rows}, and send it more"
        raise InputError(
            f"a baseline needs at least {needed} rows, and the monitor retains {len(rows)} from "
            f"row {start:,} on; {remedy}",
            code="too_few_rows",
        )
    return latest_that_fit(rows, model)


def latest_that_fit(rows: range, model: Manifest) -> range:
    """As many of the latest of those rows as one request could hold."""
    return rows[-(MAX_BODY_CELLS // len(model.columns)) :]


def is_made_of(state: State, model: Manifest, rows: range, labels: Floats) -> bool:
    """Whether the monitor's baseline is of just those rows and labels already."""
    if model.settings.get("labelled_rows", 0) != np.sum(~np.isnan(labels)):
        return False
    return (state.rebased_since_row, model.settings.get("end_row")) == (rows.start, rows.stop)


def baseline_of_table(model: Manifest, table: pa.Table, own: Collection[str] = ()) -> Bundle:
    """A baseline of a user's table, such as a training set, with the columns of `model`.

    The columns that are some version's `own` are not left out, and so stay watched as that.
    """
    # Only windows of time would insist on the time column, and only a calendar needs it here.
    settings = MonitorSettings(model="", window_seconds=DAY if model.needs_times else None)
    intake = Intake.of(table, model, settings)
    extra = [name for name in intake.extra if name not in own]
    wider = model.model_copy(update={"left_out": (*model.left_out, *extra)})
    labels = keys_and_labels(intake.whole.table, model)[1]
    return new_baseline(wider, None, [intake.whole], labels)


def unwatched(model: Manifest, table: pa.Table, own: Collection[str] = ()) -> list[str]:
    """A warning of the columns of a new reference that its baseline leaves out."""
    if not (extra := [x for x in extra_columns(table.column_names, model) if x not in own]):
        return []
    return [
        f"the reference's columns {listed(extra)} are not watched, since the monitor's model lacks "
        "them; to add them, make a model with `osdre baseline`, and move to that"
    ]


def new_baseline(
    model: Manifest,
    rows: range | None,
    batches: Sequence[Batch],
    labels: Floats,
) -> Bundle:
    """A baseline of some batches, with the columns of `model` in their roles.

    `rows` are their numbers, if they are the monitor's own.
    """
    check_columns(model, batches)
    warnings = []
    whole = Batch.join(batches)
    retained = whole.table
    outcomes = [each.name for each in model.outcomes if _is_known(retained, each.name)]
    version = model.model_version if model.model_version in retained.column_names else None
    table = retained.select([*model.groups_as_given, *outcomes, *filter(None, [version])])
    if is_labelled := _are_enough(labels, retained, model):
        table = table.append_column(model.label, spelled_labels(labels, model))
    if model.time is not None:
        table = table.append_column(model.time, _times(whole, model))
    table, left_out = with_left_out(table, model)
    if series := _new_series(model, batches):
        warnings.append(
            f"the rows are read as ordered, since column {quoted(series)} moves like a time "
            "series; if they are independent, make a model with `osdre baseline --no-ordered` "
            "from the monitor's address, and move the monitor to that"
        )
    columns = ColumnOptions(
        ignore=left_out,
        model_version=version,
        categorical=of_kind(model, "categorical"),
        numeric=of_kind(model, "numeric"),
        text=of_kind(model, "text"),
        time=model.time,
        ordered=model.ordered or series is not None,
        by=model.by,
        outcome=outcomes,
        given=model.given,
        label=model.label if is_labelled else None,
        prediction=_predictions(model) if is_labelled else (),
    )
    prepared = prepare_baseline(marked_as_read_by(table, model), columns, seed=0)
    if empty := model.lists.keys() - prepared.manifest.lists.keys():
        # It would pass for a single number, and every later batch with a list would be refused.
        raise InputError(
            f"the list column {quoted(min(empty))} is empty in all those rows; send rows that "
            "have it, or give an earlier since_row",
            column=min(empty),
        )
    warnings += losses(model, retained, labels)
    manifest, diagnostics = prepared.manifest, prepared.manifest.diagnostics
    warnings += [*prepared.notices, *diagnostics.warnings]
    update = {
        # Labels go on being taken, though these rows had too few to learn from.
        **model.model_dump(
            include={"id", "label", "predictions", "outputs", "classes", "model_version"}
        ),
        "ordered_by": "rows" if model.declared_order is None else "user",
        # Retained times are converted, and later ones will not be.
        "time_unit": model.time_unit,
        "timezone": model.timezone,
        "settings": manifest.settings
        | ({"start_row": rows.start, "end_row": rows.stop} if rows else {})
        | ({"start_time": float(whole.times[0])} if rows else {})
        | ({"labelled_rows": int(np.sum(~np.isnan(labels)))} if model.predictions else {}),
        "diagnostics": diagnostics.model_copy(update={"warnings": tuple(warnings)}),
    }
    return Bundle.build(manifest.model_copy(update=update), b"", prepared.reference.arrays())


def losses(model: Manifest, retained: pa.Table, labels: Floats) -> list[str]:
    """What `model` estimates, and a baseline of those rows and labels would not."""
    found = []
    if lost := [each.name for each in model.outcomes if not _is_known(retained, each.name)]:
        found.append(
            f"too few retained rows came with {listed(lost)} for this baseline to estimate that; "
            "make one from a file of recent rows in which it is known"
        )
    if model.predictions and not _are_enough(labels, retained, model):
        found.append(
            "too few retained rows have labels for this baseline to estimate performance; rebase "
            "again when more have come"
        )
    return found


def _new_series(model: Manifest, batches: Sequence[Batch]) -> str | None:
    """A column that shows a time series, where the model's own rows passed for independent.

    The reverse is never decided: a short part of a series may well look independent.
    """
    sizes = [len(batch) for batch in batches]
    if model.ordered or model.declared_order is False or sum(sizes) < MIN_REFERENCE_ROWS[True]:
        return None
    table = marked_as_read_by(Batch.join(batches).table, model)
    # Each batch may have been sorted by itself, so its number is the first key.
    numbers = np.repeat(np.arange(len(sizes), dtype=float), sizes)[:, None]
    return Order(table, bind(table, model).values, model, numbers).dependent_column()


def last_change(state: State) -> int:
    """The first row of the traffic as it is now, so that a baseline does not mix two kinds."""
    if state.alerts.alarm:
        return state.alerts.alarm.change_row
    if state.rebased_since_row is not None and state.alerts.normal_row == state.baseline_row:
        # No alarm since the last rebase, so its rows still count. A repeated request is then safe.
        return state.rebased_since_row
    return state.alerts.normal_row


def check_columns(model: Manifest, batches: Sequence[Batch]) -> None:
    """Once the batches are stacked, a column that an earlier model lacked would seem missing."""
    for batch in reversed(batches):
        if absent := model.groups.keys() - set(batch.table.column_names):
            end = int(batch.numbers[-1]) + 1
            raise InputError(
                f"rows before {end:,} came under an earlier model, and lack {quoted(min(absent))}; "
                f"give a since_row of at least {end:,}",
                code="missing_column",
            )


def _times(retained: Batch, model: Manifest) -> pa.Array | pa.ChunkedArray:
    """If some rows came without a time, stand-ins that keep all in the order of their arrival."""
    table = retained.table
    if model.time in table.column_names and not table[model.time].null_count:
        return table[model.time]
    seconds = retained.times.astype(int) if model.needs_times else np.arange(len(table))
    return pa.array(seconds, pa.timestamp("s"))


def _is_known(retained: pa.Table, outcome: str) -> bool:
    try:
        return bool(np.isfinite(read_outcome(retained, outcome)[1]).sum() >= MIN_KNOWN_ROWS)
    except OsdreError:
        return False


def _are_enough(labels: Floats, retained: pa.Table, model: Manifest) -> bool:
    for name in model.predictions:
        labels = labels + np.where(retained[name].is_null(), np.nan, 0)
    known = labels[~np.isnan(labels)]
    return len(known) >= MIN_KNOWN_ROWS and len(np.unique(known)) >= (2 if model.classes else 3)


def _predictions(model: Manifest) -> list[str]:
    """As the option names them."""
    pairs = zip(model.classes[-len(model.predictions) :], model.predictions, strict=False)
    return [f"{label}={column}" for label, column in pairs] or list(model.predictions)
