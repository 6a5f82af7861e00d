"""How labels meet their rows: in the same batch, before it, or long after."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from osdre.arrays import Floats, Ints
from osdre.engines.engine import Engine
from osdre.monitors.incidents import IncidentKeeper
from osdre.monitors.observation import ClosedWindow
from osdre.monitors.state import Changes, State
from osdre.monitors.waiting import Waiting
from osdre.schemas.monitors import Window
from osdre.tables import Schema
from osdre.tables.convert.labels import NO_ID, LabelIndex, id_keys, usable_labels

EarlyLabels = Callable[[Ints], LabelIndex]
"""Gives those that are waiting for rows with these keys."""


class LabelKeeper:
    """Keeps the `performance` of a `State`'s windows in step with their labels."""

    def __init__(
        self, state: State, changes: Changes, engine: Engine, incidents: IncidentKeeper
    ) -> None:
        self._state, self._changes, self._engine, self._incidents = (
            state,
            changes,
            engine,
            incidents,
        )

    def close(self, closed: ClosedWindow, early: EarlyLabels) -> None:
        """Give a window that is closing its performance, with the labels that are here already."""
        if not (expected := closed.expected):
            if self._engine.manifest.predictions:
                closed.window.warnings.append(
                    "performance is not estimated: these rows have no predictions, or the "
                    "baseline's had too few labels"
                )
            return
        schema, window, places = self._engine.manifest, closed.window, expected.places
        keys, labels = keys_and_labels(closed.sample.batch.table, schema)
        keys, labels = keys[places], labels[places]
        if self._state.has_early_labels:
            index = early(keys[~np.isin(keys, self._changes.used_labels)])
            labels = np.where(np.isnan(found := index(keys)), labels, found)
            self._changes.used_labels += index.keys.tolist()
        segments = self._engine.tallier.segments
        own = replace(expected, places=closed.sample.numbers[places] - window.start_row)
        strata = segments(closed.rows.values[places])
        waiting = Waiting(window.start_row, keys, own, labels, segments.names, strata)
        window.performance.update(expected.estimates())
        self._judge(window, waiting)
        if (named := keys[keys != NO_ID]).size:
            self._changes.waiting.append(waiting)
        if schema.id:
            window.warnings.extend(_id_warnings(named, len(keys)))

    def join(self, window: Window, waiting: Waiting, index: LabelIndex) -> None:
        """Give a stored window, and its rows, the labels that the index has for them."""
        np.copyto(waiting.labels, found := index(waiting.keys), where=~np.isnan(found))
        self._judge(window, waiting, is_late=True)
        if (last := self._state.last_window) and last.start_row == window.start_row:
            self._state.last_window = window

    def _judge(self, window: Window, waiting: Waiting, is_late: bool = False) -> None:
        state = self._state
        if np.isnan(waiting.labels).all():
            return
        window.performance.update(waiting.expected.realised(window.performance, waiting.labels))
        if window.start_row >= state.realised_row:
            figures = {name: each.realised for name, each in window.performance.items()}
            state.realised_row = window.start_row
            state.realised = {name: value for name, value in figures.items() if value is not None}
        incident = self._incidents.judge_labels(window, waiting)
        if is_late and incident and incident.id not in [each.id for each in window.incidents]:
            window.incidents.insert(0, incident)


def keys_and_labels(table: pa.Table, schema: Schema) -> tuple[Ints, Floats]:
    """Of rows as a monitor keeps them, which may lack either."""
    names, rows = table.column_names, len(table)
    keys = id_keys(table[schema.id]) if schema.id in names else np.full(rows, NO_ID)
    if schema.label in names and schema.predictions:
        return keys, usable_labels(table[schema.label], schema)[0]
    return keys, np.full(rows, np.nan)


def _id_warnings(keys: Ints, rows: int) -> list[str]:
    found = []
    if nameless := rows - len(keys):
        found.append(f"{nameless:,} of these rows have no id, so no later label can find them")
    if repeated := len(keys) - len(np.unique(keys)):
        found.append(f"{repeated:,} of these rows repeat an id, and share its label")
    return found
