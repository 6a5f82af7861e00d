import numpy as np
import pyarrow as pa
import pytest

from osdre.tables import Column, Schema, as_table, bind
from osdre.tables.convert.coercion import Faults, coerce, coerce_times

NAN = np.nan
NUMBER = [Column(name="a", kind="numeric")]
LABEL = [Column(name="a", kind="categorical", categories=("x", "true"))]
LIST = [Column(name=f"a[{i}]", kind="numeric", part_of="a") for i in range(2)]


@pytest.mark.parametrize(
    ("columns", "cells", "values", "bad"),
    [
        (NUMBER, ["1 000", "NA", "1,5", "1e99", "-.5"], [1000, NAN, NAN, NAN, -0.5], [2, 3]),
        (NUMBER, [1.0, np.inf, NAN], [1, NAN, NAN], [1]),
        (NUMBER, [1, True, [2], None], [1, NAN, NAN, NAN], [1, 2]),
        (NUMBER, pa.array([{"b": 1}, None]), [NAN, NAN], [0]),
        (NUMBER, pa.array([2**62], pa.timestamp("s")), [NAN], [0]),
        (LABEL, ["x", {"b": 1}, True], [0, NAN, 1], [1]),
        (LIST, [[1, 2], [1], None, [1, "b"], [3, None]], [1, 2, *[NAN] * 6, 3, NAN], [1, 3]),
        (LIST, [[1, 2], {"b": 1}, [[1, 2], 3], [np.inf, 1]], [1, 2, *[NAN] * 6], [1, 2, 3]),
        (LIST, ["[1, 2]", "b", "[1 ... 2]", ""], [1, 2, *[NAN] * 6], [1, 2]),
        (LIST, pa.array([[[1], [2]], None]), [NAN] * 4, [0]),
        (LIST, [1.0, 2.0], [NAN] * 4, [0, 1]),
    ],
)
def test_only_the_bad_cells_become_missing(columns, cells, values, bad):
    schema = Schema(columns=columns)
    table, faults = coerce(as_table({"A ": cells}), schema)
    np.testing.assert_array_equal(bind(table, schema).values.ravel(), values)
    assert np.flatnonzero(faults.bad["a"].mask).tolist() == bad
    assert faults.bad["a"].text(bad[0])


@pytest.mark.parametrize("columns", [NUMBER, LABEL, LIST])
@pytest.mark.parametrize("rows", [0, 2])
def test_an_absent_column_is_missing(columns, rows):
    schema = Schema(columns=columns)
    table, faults = coerce(pa.table({"b": [1] * rows}), schema)
    assert np.isnan(bind(table, schema).values).sum() == rows * len(columns)
    assert (faults.absent, faults.bad) == (["a"], {})


@pytest.mark.parametrize(
    ("cells", "unit", "day_first", "seconds"),
    [
        (["1970-01-02", "x", None, "1970-02-30"], None, None, [86_400, NAN, NAN, NAN]),
        ([1e9, "x", np.inf, {"b": 1}, 1e30], None, None, [1e9, NAN, NAN, NAN, NAN]),
        (["02/01/1970", "01/13/1970"], None, True, [86_400, NAN]),
        (["02/01/1970", "01/01/1970", "99/99/1970"], None, None, [NAN, 0, NAN]),
        ([25_570, 1e9], "days", None, [86_400, NAN]),
        ([197_001, 197_013], "months", None, [0, NAN]),
        (pa.array([1, None], pa.timestamp("s")), None, None, [1, NAN]),
    ],
)
def test_only_the_bad_times_become_missing(cells, unit, day_first, seconds):
    times = coerce_times(as_table({"t": cells}), "t", unit, day_first, faults := Faults())
    np.testing.assert_array_equal(times.seconds, seconds)
    np.testing.assert_array_equal(faults.bad["t"].mask, np.isnan(seconds))
