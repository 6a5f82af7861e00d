import numpy as np
import pyarrow as pa
import pytest

from osdre.errors import InputError
from osdre.tables.convert.outcomes import read_outcome


@pytest.mark.parametrize(
    ("cells", "label", "values"),
    [
        ([1, 0, None], None, [1, 0, np.nan]),
        (["0.5", " 2 ", "NA"], None, [0.5, 2, np.nan]),
        ([True, False, None], "true", [1, 0, np.nan]),
        ([False, False], "true", [0, 0]),
        (["No", "no"], "true", [0, 0]),
        (["yes", "No", "NO", ""], "yes", [1, 0, 0, np.nan]),
        ([">50K", "<=50K"], ">50K", [1, 0]),
    ],
)
def test_numbers_and_two_labels(cells, label, values):
    outcome, found = read_outcome(pa.table({"Won ": cells}), "won")
    assert (outcome.name, outcome.label) == ("Won", label)
    np.testing.assert_array_equal(found, values)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ({"won": ["a", "b", "c"]}, 'neither numeric nor binary: it has the labels "a", "b", "c"'),
        ({"won": [[1], [2]]}, "neither numeric nor binary: it holds lists"),
        ({"won": pa.array([1], pa.timestamp("s"))}, "neither numeric nor binary: it holds times"),
        ({"won": ["1", "2", "oops"]}, 'row 2: "oops" is not a number'),
        ({"lost": [1]}, 'no column "won"'),
    ],
)
def test_refusals(column, message):
    with pytest.raises(InputError, match=message):
        read_outcome(pa.table(column), "won")
