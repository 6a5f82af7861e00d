"""Which versions of the watched model a monitor has met, and which columns each of them sends."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from osdre.model.manifest import Manifest
from osdre.model.mismatches import extra_columns
from osdre.model.versions import MAX_OWN_COLUMNS, MAX_VERSIONS, Versions, own_columns
from osdre.schemas.drift import MIN_WINDOW_ROWS
from osdre.tables import Schema

_SETTLING_ROWS = 1000
"""The columns that a version has brought by then are its own. Later ones have been added."""
_MAX_KNOWN = 2 * MAX_VERSIONS
_STRAGGLERS = 0.1
"""Of the rows that a version used to have. So few may still come after it has been withdrawn."""
_MISSED_ROWS = 10
"""By chance, so many rows fail to come less than once in 20,000 times."""


class KnownVersion(BaseModel):
    """What one version has sent."""

    rows: int = 0
    columns: list[str] = []
    """Those in which it has had a value."""
    last_row: int = 0
    share: float = 0
    """Of the latest window in which it was serving."""
    missed_rows: float = 0
    """Those that it would have had since, at that share."""


class VersionBook(BaseModel):
    """The versions that a monitor has met lately, the oldest first. It always keeps the first."""

    known: dict[str, KnownVersion] = {}

    def note_reference(self, model: Manifest) -> None:
        """The versions of a reference have sent its columns."""
        for value, lacks in model.versions.items():
            own = self.known.setdefault(value, KnownVersion(rows=_SETTLING_ROWS))
            own.columns = sorted({*own.columns, *(x for x in model.groups if x not in lacks)})

    def note_rows(
        self, versions: Versions, cells: Mapping[str, pa.Array], schema: Schema, row: int
    ) -> None:
        """Note a batch that begins at a `row`. Its `cells` are null where they are missing."""
        filled = {name: np.asarray(column.is_valid()) for name, column in cells.items()}
        by_arrival = sorted(versions, key=lambda pair: pair[1].argmax() * (len(self.known) > 0))
        for value, rows in by_arrival:
            own, places = self.known.setdefault(value, KnownVersion()), np.flatnonzero(rows)
            first = places[: max(_SETTLING_ROWS - own.rows, 0)]
            unsent = sorted(filled.keys() - own.columns)
            sent = [x for x in unsent if x in schema.groups and filled[x][places].any()]
            brought = Counter({x: filled[x][first].sum() for x in unsent if x not in schema.groups})
            room = max(MAX_OWN_COLUMNS - len(set(own.columns) - schema.groups.keys()), 0)
            sent += [name for name, count in brought.most_common(room) if count]
            own.columns = sorted([*own.columns, *sent])
            own.rows, own.last_row = own.rows + len(places), row
        later = sorted(list(self.known)[1:], key=lambda value: -self.known[value].last_row)
        for value in later[_MAX_KNOWN:]:
            del self.known[value]

    def note_window(self, counts: Mapping[str, int]) -> None:
        """Note the rows of each version in the latest window."""
        total = sum(counts.values())
        for value, own in self.known.items():
            rows, due = counts.get(value, 0), own.share * total
            if rows >= MIN_WINDOW_ROWS or rows > _STRAGGLERS * due:
                own.share, own.missed_rows = rows / total, 0
            else:
                own.missed_rows += due

    def is_serving(self, value: str) -> bool:
        """False once a version has been rolled back or replaced."""
        return value in self.known and self.known[value].missed_rows < _MISSED_ROWS

    def lacks(self, value: str, schema: Schema) -> list[str]:
        """The model's inputs that a version has never sent, though another has."""
        if value not in self.known:
            return []
        unsent = schema.groups.keys() - self.known[value].columns - set(schema.answers)
        return sorted(name for name in unsent if self._differ_in(name))

    def adds(self, value: str, schema: Schema) -> list[str]:
        """The columns that a version has brought, which the model and another version lack."""
        columns = self.known[value].columns if value in self.known else []
        return [name for name in extra_columns(columns, schema) if self._differ_in(name)]

    def added(self, schema: Schema) -> set[str]:
        """The columns that any version `adds`."""
        return {name for value in self.known for name in self.adds(value, schema)}

    def unshared(self, model: Manifest) -> frozenset[str]:
        """The model's columns that are some version's own. A few rows cannot make one so."""
        common = (value for value, own in self.known.items() if own.rows >= MIN_WINDOW_ROWS)
        return own_columns(model, (self.lacks(value, model) for value in common))

    def told(self, versions: Versions, schema: Schema) -> Versions:
        """Some rows' versions, with what is known of them."""
        lacks = {value: self.lacks(value, schema) for value in versions.values}
        oldest = next((value for value in self.known if value in versions.values), None)
        return replace(versions, lacks=lacks, oldest=oldest)

    def _differ_in(self, column: str) -> bool:
        """The very first rows may be a canary's, and cannot say that no version differs."""
        if sum(own.rows for own in self.known.values()) < MIN_WINDOW_ROWS:
            return True
        return len({column in own.columns for own in self.known.values()}) > 1
