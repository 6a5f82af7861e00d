"""How labels meet their rows: in the same batch, before it, or long after."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from osdre.arrays import Floats, Ints
from osdre.checks.check import Check
from osdre.checks.events import ClosedWindow
from osdre.checks.waiting import Waiting
from osdre.engines.engine import Engine
from osdre.monitors.state import Changes, Past, State
from osdre.schemas.incidents import Incident
from osdre.schemas.monitors import Window
from osdre.tables import Schema
from osdre.tables.convert.labels import NO_ID, LabelIndex, id_keys, usable_labels


class LabelKeeper:
    """Keeps the `performance` of a `State`'s windows in step with their labels."""

    def __init__(
        self, state: State, changes: Changes, past: Past, checks: list[Check[Any]]
    ) -> None:
        self._state, self._changes, self._past, self._checks = state, changes, past, checks

    def close(self, closed: ClosedWindow, engine: Engine, earlier: Window | None) -> Waiting | None:
        """Give a window its performance, with the labels that are here already.

        Those include the labels of its `earlier` record, which join its rows again by id.
        """
        changes, schema, window = self._changes, engine.manifest, closed.window
        before = None
        if earlier and schema.id:
            row = earlier.start_row
            before = changes.waiting.pop(row, None) or self._past.waiting(row)
        if not (expected := closed.expected):
            if schema.predictions:
                window.warnings.append("performance is not known: these rows have no predictions")
            return None
        if not expected.metrics:
            window.warnings.append("performance is not estimated: the baseline had too few labels")
        keys, labels = keys_and_labels(closed.measured.table, schema)
        keys, labels = keys[expected.places], labels[expected.places]
        if before and earlier:
            found = LabelIndex(before.keys, before.labels)(keys)
            is_resent = closed.measured.numbers[expected.places] >= earlier.end_row
            np.copyto(labels, found, where=~np.isnan(found) & (np.isnan(labels) | ~is_resent))
        if self._state.has_early_labels:
            index = self._past.early_labels(keys[~np.isin(keys, changes.used_labels)])
            np.copyto(labels, found := index(keys), where=~np.isnan(found))
            changes.used_labels += index.keys.tolist()
        own = replace(expected, places=closed.measured.numbers[expected.places] - window.start_row)
        strata = engine.segments(closed.rows.values[expected.places])
        waiting = Waiting(window.start_row, keys, own, labels, engine.segments.names, strata)
        window.performance.update(expected.estimates())
        self._realise(window, waiting)
        if (named := keys[keys != NO_ID]).size:
            changes.waiting[window.start_row] = waiting
        if schema.id:
            window.warnings.extend(_id_warnings(named, len(keys)))
        return waiting

    def judge(self, window: Window, waiting: Waiting | None, is_live: bool) -> list[Incident]:
        """The open incidents that a window's labels show."""
        if waiting is None or np.isnan(waiting.labels).all():
            return []
        return [each for x in self._checks for each in x.on_labels(window, waiting, is_live)]

    def join(self, window: Window, waiting: Waiting, index: LabelIndex) -> None:
        """Give a stored window, and its rows, the labels that the index has for them."""
        state = self._state
        np.copyto(waiting.labels, found := index(waiting.keys), where=~np.isnan(found))
        self._realise(window, waiting)
        for incident in self.judge(window, waiting, window.end_row > state.replayed_row):
            if incident.id not in [each.id for each in window.incidents]:
                window.incidents.insert(0, incident)
        if (last := state.last_window) and last.start_row == window.start_row:
            state.last_window = window

    def _realise(self, window: Window, waiting: Waiting) -> None:
        state, start = self._state, window.start_time.timestamp()
        if np.isnan(waiting.labels).all():
            return
        window.performance.update(waiting.expected.realised(window.performance, waiting.labels))
        window.versions[:] = waiting.expected.realised_versions(window.versions, waiting.labels)
        if state.realised_at is None or start >= state.realised_at:
            figures = {name: each.realised for name, each in window.performance.items()}
            state.realised_at = start
            state.realised = {name: value for name, value in figures.items() if value is not None}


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
