"""The fast path gives the long way's rows, or none."""

import io
import json

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from osdre.tables import Column, Schema, bind, read_body
from osdre.tables.read.fast_path import FastPathReader
from osdre.tables.read.formats.arrow import ARROW, write_arrow

JSON, NPY = "application/json", "application/x-npy"
A, B = (Column(name=name, kind="numeric") for name in "ab")
KIND = Column(name="b", kind="categorical", categories=("web", "1", "true", "2.5"))
SCHEMAS = [Schema(columns=columns) for columns in [(A,), (A, B), (A, KIND), (KIND,)]]

CELLS = st.sampled_from(
    [0, 1, 2, 2.5, 1.0, -7e30, 1e300, 2**70, None, True, False, "web", " web", "1", "NA", "x", []]
)
USUAL = st.sampled_from([0, 1, 2.5, None])
HEADERS = st.sampled_from([["a", "b"], ["b", "a"], [" A", "b", "c"], ["a"], ["a", "A", "b"]])


def agree(schema, body, content_type):
    """Whether the fast path was taken."""
    fast = FastPathReader(schema).read(body, content_type)
    if fast is not None:
        full = bind(read_body(body, content_type, schema), schema)
        np.testing.assert_array_equal(fast.values, full.values, strict=True)
        assert not full.unseen
    return fast is not None


@settings(derandomize=True, max_examples=600, deadline=None)
@given(st.sampled_from(SCHEMAS), HEADERS, st.lists(st.tuples(*[USUAL | CELLS] * 3), max_size=2))
def test_any_cells(schema, header, rows):
    rows = [row[: len(header)] for row in rows]
    records = [dict(zip(header, row, strict=True)) for row in rows]
    for document in (records, {"columns": header, "data": rows}, {"data": rows}, rows, *records):
        agree(schema, json.dumps(document).encode(), JSON)
    try:
        table = pa.Table.from_pylist(records)
    except (pa.ArrowException, OverflowError):
        return
    agree(schema, write_arrow(table), ARROW)


def test_usual_bodies_take_it():
    table = pa.table({"b": ["web", None, "1"], "id": ["p", "q", "r"], "a": [1, None, 3]})
    assert agree(SCHEMAS[2], write_arrow(table), ARROW)
    assert agree(SCHEMAS[2], json.dumps(table.to_pylist()).encode(), JSON)
    assert agree(SCHEMAS[2], b'{"data": [[0.5, true], [1, null]]}', JSON)
    mixed = pa.table({"a": np.float32([0.1]), "b": np.int32([2**24 + 1])})
    assert agree(SCHEMAS[1], write_arrow(mixed), ARROW)


@pytest.mark.parametrize(
    ("array", "is_taken"),
    [
        (np.array([[0.1, np.nan]]), True),
        (np.float32([[0.1, 2], [3, 4]]), True),
        (np.asfortranarray([[1.0, 2], [3, 4]]), False),
        (np.array([[1, 2]], ">f8"), False),
        (np.array([[1, np.inf]]), False),
        (np.ones((2, 3)), False),
        (np.ones(2), False),
    ],
)
def test_arrays(array, is_taken):
    np.save(file := io.BytesIO(), array)
    assert agree(SCHEMAS[1], file.getvalue(), NPY) == is_taken
    assert not agree(SCHEMAS[1], file.getvalue()[:-1], NPY)
