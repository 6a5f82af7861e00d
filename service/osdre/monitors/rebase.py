"""A new baseline from a monitor's retained rows. Nothing here knows of SQL or HTTP."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from osdre.errors import InputError
from osdre.model.bundle import Bundle
from osdre.model.manifest import Manifest
from osdre.monitors.batch import Batch
from osdre.monitors.inherited_columns import of_kind, with_left_out
from osdre.monitors.state import State
from osdre.prepare import ColumnOptions, prepare_baseline
from osdre.schemas.drift import MIN_REFERENCE_ROWS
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
    start = max(_last_change(state), state.retained_row) if since_row is None else since_row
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
    return rows[-(MAX_BODY_CELLS // len(model.columns)) :]


def is_made_of(state: State, model: Manifest, rows: range) -> bool:
    """Whether the monitor's baseline is of just those rows already."""
    return (state.rebased_since_row, model.settings.get("end_row")) == (rows.start, rows.stop)


def new_baseline(model: Manifest, rows: range, batches: Sequence[Batch]) -> Bundle:
    """Of those rows, which `batches` hold, with the columns of `model` in their roles."""
    _check_columns(model, rows, batches)
    retained = Batch.join(batches).table
    table, warnings = retained.select(list(model.groups)), []
    if model.time is not None:
        table = table.append_column(model.time, _times(retained, model.time))
    table, left_out = with_left_out(table, model)
    columns = ColumnOptions(
        ignore=left_out,
        categorical=of_kind(model, "categorical"),
        numeric=of_kind(model, "numeric"),
        time=model.time,
        ordered=model.ordered,
        by=model.by,
    )
    prepared = prepare_baseline(table, columns, seed=0)
    if empty := model.lists.keys() - prepared.manifest.lists.keys():
        # It would pass for a single number, and every later batch with a list would be refused.
        raise InputError(
            f"the list column {quoted(min(empty))} is empty in all those rows; send rows that "
            "have it, or give an earlier since_row",
            column=min(empty),
        )
    if model.outcomes:
        warnings.append(
            "retained rows have no outcomes, so this baseline does not estimate "
            f"{listed([outcome.name for outcome in model.outcomes])}; for that, make one from a "
            "file of recent rows in which they are known"
        )
    manifest, diagnostics = prepared.manifest, prepared.manifest.diagnostics
    warnings += [*prepared.notices, *diagnostics.warnings]
    update = {
        "time_unit": model.time_unit,  # retained times are converted, and later ones will not be
        "settings": manifest.settings | {"start_row": rows.start, "end_row": rows.stop},
        "diagnostics": diagnostics.model_copy(update={"warnings": tuple(warnings)}),
    }
    return Bundle.build(manifest.model_copy(update=update), b"", prepared.reference.arrays())


def _last_change(state: State) -> int:
    """The first row of the traffic as it is now, so that a baseline does not mix two kinds."""
    if state.open_alarm:
        return state.open_alarm.change_row
    if state.rebased_since_row is not None and state.normal_row == state.baseline_row:
        # No alarm since the last rebase, so its rows still count. A repeated request is then safe.
        return state.rebased_since_row
    return state.normal_row


def _check_columns(model: Manifest, rows: range, batches: Sequence[Batch]) -> None:
    """Once the batches are stacked, a column that an earlier model lacked would seem missing."""
    end, wanted = rows.stop, model.groups.keys()
    for batch in reversed(batches):
        if absent := wanted - set(batch.table.column_names):
            raise InputError(
                f"rows before {end:,} came under an earlier model, and lack {quoted(min(absent))}; "
                f"give a since_row of at least {end:,}",
                code="missing_column",
            )
        end -= len(batch)


def _times(retained: pa.Table, name: str) -> pa.Array | pa.ChunkedArray:
    """If some rows came without a time, stand-ins that keep all in the order of their arrival."""
    if name in retained.column_names and not retained[name].null_count:
        return retained[name]
    return pa.array(np.arange(len(retained)), pa.timestamp("s"))
