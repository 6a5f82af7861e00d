"""The record of a window that is closing."""

from osdre.drift.features.encoder import EncodedRows
from osdre.engine import Engine
from osdre.monitors.batch import Batch, as_datetime
from osdre.monitors.state import State
from osdre.schemas.drift import MIN_WINDOW_ROWS
from osdre.schemas.monitors import Window
from osdre.tables import Rows


def measure(
    engine: Engine, state: State, batch: Batch, bound: Rows | None, encoded: EncodedRows | None
) -> Window:
    """A caller that has `bound` or `encoded` the batch need not have it done again."""
    window = Window(
        start_row=state.window_row,
        end_row=state.rows_seen,
        start_time=as_datetime(batch.times.min()),
        end_time=as_datetime(batch.times.max()),
        version=state.version,
        rows=len(batch),
        kl=None,
        kl_interval=None,
        p_value=None,
        drifted=False,
        columns=[],
        warnings=[f"too few rows: drift needs {MIN_WINDOW_ROWS}, and these are {len(batch)}"],
    )
    if len(batch) >= MIN_WINDOW_ROWS:
        rows = bound or batch.bound(engine.manifest)
        drift = engine.drift(rows, min_kl=state.settings.min_kl, encoded=encoded)
        blamed = [state.window_row + row for row in drift.blamed_rows]
        window = window.model_copy(update=dict(drift) | {"blamed_rows": blamed})
    if strays := state.window.strays:
        window.warnings.append(f"{strays:,} of these rows came late, or from a wrong clock")
    if (time := engine.manifest.time) and (
        time not in batch.table.column_names or batch.table[time].null_count
    ):
        window.warnings.append(f'rows came without "{time}", and are dated by their arrival')
    return window
