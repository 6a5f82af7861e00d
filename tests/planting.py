"""A backtest's single trials, and the same faults in a file, for them to be compared with."""

from unittest.mock import patch

import pyarrow as pa

from osdre.monitors import backtest
from osdre.monitors.intake import Intake
from osdre.monitors.planting.trials import generator_for, sensitivity
from osdre.schemas.monitors import MonitorSettings
from osdre.tables import as_table


def trials_of(model, table, settings):
    """A backtest with planted faults, and the trials that it has counted."""
    trials = []

    def noted(given, schema):
        trials.extend(given)
        return sensitivity(trials, schema)

    with patch.object(backtest, "sensitivity", noted):
        return model.backtest(table, plant_faults=True, **settings), trials


def is_caught_in_file(trial, model, table, settings, plain):
    """Whether a plain backtest of a sorted table, with a trial's fault in it, has a new incident.

    `plain` is the backtest of the untouched table.
    """
    rows = Intake.of(as_table(table), model.manifest, MonitorSettings(model="")).whole.table
    first, last = trial.windows[0], trial.windows[-1]
    parts = [rows[: first.start_row]]
    for window in trial.windows:
        own = rows[window.start_row : window.end_row]
        broken = trial.fault.put(own, generator_for(window))
        parts.append(broken.table if broken else own)
    end_row = sum(map(len, parts))
    parts.append(rows[last.end_row : last.end_row + 3 * last.rows])
    result = model.backtest(pa.concat_tables(parts), **settings)

    def kinds(incidents, end_row):
        own = (x for x in incidents if x.column == trial.fault.column and not x.muted)
        return {each.kind for each in own if first.start_row <= each.start_row < end_row}

    return bool(kinds(result.incidents, end_row) - kinds(plain.incidents, last.end_row))
