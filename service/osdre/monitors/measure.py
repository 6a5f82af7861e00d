"""The record of a window that is closing."""

import numpy as np

from osdre.arrays import Bools, Floats
from osdre.drift.features.encoder import EncodedRows
from osdre.engines.engine import Engine
from osdre.monitors.observation import ClosedWindow
from osdre.monitors.periods import YEAR, Periods, as_datetime
from osdre.monitors.recent import Sample
from osdre.monitors.state import State
from osdre.monitors.windowing import Reason
from osdre.schemas.drift import ALPHA, MIN_WINDOW_ROWS
from osdre.schemas.monitors import Window
from osdre.tables import Rows

_OUTLYING_SPREADS = 10
"""Interquartile ranges from the median time. Steady traffic lies within one."""


def measure(
    engine: Engine,
    state: State,
    sample: Sample,
    reason: Reason,
    bound: Rows | None = None,
    encoded: EncodedRows | None = None,
) -> ClosedWindow:
    """A caller that has `bound` or `encoded` the sample need not have it done again."""
    times, count, time = sample.all_times, len(sample.all_times), engine.manifest.time
    period = None
    if periods := Periods.of(state.settings):
        period = periods.bounds(state.window.period)
        is_stray = periods.numbers(times) != state.window.period
        start, end = _part_of(period, times[~is_stray], state.closed_until, reason)
    else:
        is_stray = _strays(times) if time else np.zeros(count, bool)
        start, end = times[~is_stray].min(), times[~is_stray].max()
    window = Window(
        start_row=state.window_row,
        end_row=state.rows_seen,
        start_time=as_datetime(start),
        end_time=as_datetime(end),
        version=state.version,
        rows=count,
        kl=None,
        kl_interval=None,
        p_value=None,
        drifted=False,
        columns=[],
        warnings=[f"too few rows: drift needs {MIN_WINDOW_ROWS}, and these are {count}"],
    )
    rows = bound or sample.bound(engine.manifest)
    if count >= MIN_WINDOW_ROWS:
        drift, expected = engine.measure(rows, ALPHA, state.settings.min_kl, encoded)
        blamed = sample.numbers[drift.blamed_rows].tolist()
        sampled = len(rows) if len(rows) < count else None
        figures = {"blamed_rows": blamed, "rows": count, "sampled_rows": sampled}
        window = window.model_copy(update=dict(drift) | figures)
    else:
        expected = engine.expectations(rows)
    if len(rows) < count:
        window.warnings.append(
            f"measured on a sample of {len(rows):,} of these rows, to which counts of cells refer"
        )
    if strays := int(is_stray.sum()):
        window.warnings.append(f"{strays:,} of these rows came late, or from a wrong clock")
    if misdated := state.window.misdated:
        window.warnings.append(
            f"the {misdated:,} rows before these came from a wrong clock, and have windows of "
            "their own"
        )
    table = sample.batch.table
    is_dated = time and (periods or (time in table.column_names and not table[time].null_count))
    if time and not is_dated:
        window.warnings.append(f'rows came without "{time}", and are dated by their arrival')
    window.warnings.extend(state.trouble.warnings())
    own_times = sample.batch.times if is_dated else None
    return ClosedWindow(
        window, sample, rows, own_times, is_stray, period, reason, state.trouble, expected
    )


def _part_of(
    period: tuple[float, float], own: Floats, closed_until: float | None, reason: Reason
) -> tuple[float, float]:
    """Where several windows share a period, each begins where the one before it ended."""
    start, end = period
    if closed_until is not None and start < closed_until < end:
        start = closed_until
    return start, end if reason in ("later_row", "clock") else float(own.max(initial=start))


def _strays(times: Floats) -> Bools:
    """An outlying time that is in order lies across a gap in the traffic, unless it is absurd."""
    if times[-1] - times[0] < YEAR and (np.diff(times) >= 0).all():
        return np.zeros(len(times), bool)
    low, middle, high = np.quantile(times, [0.25, 0.5, 0.75], method="nearest")
    is_late = times < np.maximum.accumulate(times)
    is_early = times > np.minimum.accumulate(times[::-1])[::-1]
    distance = np.abs(times - middle)
    is_odd = np.where(times < middle, is_late, is_early) | (distance > YEAR)
    return np.asarray(is_odd & (distance > _OUTLYING_SPREADS * (high - low)))
