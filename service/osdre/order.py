"""Whether a table's rows are ordered, where the user has not said."""

import numpy as np
import pyarrow as pa

from osdre.arrays import Bools, Floats, Ints, chosen
from osdre.errors import OsdreError
from osdre.stats.serial import Neighbours, dependent_column
from osdre.tables import Schema, bind
from osdre.tables.infer.caller import TRAINING
from osdre.tables.infer.column import infer_column
from osdre.tables.messages import quoted

HEAD_ROWS = 5000
"""So many rows show any dependence that matters."""
_LEAST_ROWS, _MOST_CELLS = 1000, 100_000
"""A wide table is judged on fewer rows."""
_ELEMENTS = 16
"""The elements of a list move together, so its first few speak for it."""
_FEW_ROWS = 50
"""Among more distinct rows, two seldom follow each other twice by chance."""
_MOST_LEVELS = 100
"""An ignored column with more values names events, such as invoices, which come in order."""

TIME_IMPLIES_ORDER = (
    "rows with a time column are ordered, whatever --no-ordered (ordered=False) says; to read "
    "them as independent, --ignore that column"
)


class Order:
    """The rows of a table, as evidence of their order."""

    def __init__(
        self, table: pa.Table, values: Floats, schema: Schema, keys: Floats | None = None
    ) -> None:
        """`values` are the table's, in the schema's columns. It may also be sorted by `keys`."""
        self._keys = values[:, :0] if keys is None else keys
        self._table, self._values, self._schema = table, values, schema
        self._columns = np.array([i for own in schema.groups.values() for i in own[:_ELEMENTS]])
        self._most = int(np.clip(_MOST_CELLS / len(self._columns), _LEAST_ROWS, HEAD_ROWS))

    def dependent_column(self) -> str | None:
        """One that shows the rows to be a time series: among the first, or else over them all."""
        for view in self.views():
            rows = view[~_are_replays(self._values[np.ix_(view, self._columns)])]
            if (found := dependent_column(self.among(rows))) is not None:
                return self.name(found)
        return None

    def views(self) -> list[Ints]:
        """The first rows; and, of more, a sample, which keeps their sort and their slow swings."""
        if len(self._values) <= self._most:
            return [np.arange(len(self._values))]
        return [np.arange(self._most), chosen(len(self._values), self._most)]

    def among(self, rows: Ints) -> Neighbours:
        values = self._values[np.ix_(rows, self._columns)].astype(float)
        return Neighbours(values, self._schema.numeric[self._columns], self._other_keys(rows))

    def name(self, column: int | None) -> str | None:
        """Of a column that `Neighbours` has found."""
        return None if column is None else self._schema.columns[self._columns[column]].group

    def _other_keys(self, rows: Ints) -> Floats:
        """Columns that are no features, such as a label, but that the table may be sorted by."""
        keys = [self._keys[rows]]
        for name, cells in zip(self._table.column_names, self._table.columns, strict=True):
            if name.strip() in self._schema.left_out:
                keys.append(_as_key(name.strip(), cells.take(rows)))
        return np.column_stack(keys)


def ordered_notice(column: str) -> str:
    return (
        f"the rows are read as ordered, since column {quoted(column)} moves like a time series; "
        "if they are independent, give --no-ordered (ordered=False)"
    )


def _are_replays(values: Floats) -> Bools:
    """The rows of stretches that copy earlier ones, as in a table that was appended to itself.

    A chance likeness of neighbours would count again in each copy.
    """
    weights = np.random.default_rng(0).random(values.shape[1])
    sums = (np.nan_to_num(values, nan=-1) * weights).sum(axis=1)
    _, firsts, inverse = np.unique(sums, return_index=True, return_inverse=True)
    originals = firsts[inverse]
    follows_on = np.r_[False, np.diff(originals) == 1] & (originals < np.arange(len(sums)))
    # Rows with few values repeat a pair by chance, and are then separate events.
    return np.asarray(follows_on & (len(firsts) > _FEW_ROWS))


def _as_key(name: str, cells: pa.ChunkedArray) -> Floats:
    """One column of values; or none, for a time, an identifier, text or what cannot be read."""
    none = np.empty((len(cells), 0))
    try:
        columns = infer_column(name, cells, None, TRAINING).columns
        if len(columns) != 1:
            return none
        values = bind(pa.table({name: cells}), Schema(columns=tuple(columns))).values
    except OsdreError:  # which may be why it is ignored
        return none
    return values if len(np.unique(values)) <= _MOST_LEVELS else none
