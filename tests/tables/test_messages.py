import pickle

import pyarrow as pa
import pytest

from osdre.errors import OsdreError
from osdre.tables import Column, Schema, bind, read_body
from osdre.tables.messages import counting_from, within

SCHEMA = Schema(columns=[Column(name="a", kind="numeric")])


@pytest.mark.parametrize(
    ("body", "kind", "column", "row"),
    [
        (b"a,b\n1,2\nx,3", "text/csv", "a", 1),
        (b"a,b\n1,2\n3,4\n5", "text/csv", None, 2),
        (b'a,b\n1,2\n3,"4\n5,6', "text/csv", None, 1),
        (b"b,c\n1,2", "text/csv", "a", None),
        (b"[[1], [2, 3]]", "application/json", None, 1),
        (b"[1", "application/json", None, None),
    ],
)
def test_errors_carry_their_place(body, kind, column, row):
    with pytest.raises(OsdreError, match=r"^in the target, ") as caught, within("the target"):
        bind(read_body(body, kind, SCHEMA), SCHEMA)
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert (error.column, error.row, str(error)) == (column, row, str(caught.value))


def test_recounting_moves_the_row_and_nothing_that_merely_reads_like_one():
    with pytest.raises(OsdreError) as caught, counting_from(100), within("the target"):
        bind(pa.table({"a": ["1", "row 1"]}), SCHEMA)
    assert caught.value.row == 101
    assert str(caught.value).startswith('in the target, column "a", row 101: "row 1" is not')
