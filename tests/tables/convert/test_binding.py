import json

import numpy as np
import pyarrow as pa
import pytest

from osdre.errors import InputError
from osdre.tables import UNSEEN, Column, Schema, as_table, bind, read_body

SCHEMA = Schema(
    columns=(
        Column(name="age", kind="numeric"),
        Column(name="Job", kind="categorical", categories=("cook", "nurse")),
    )
)


def test_columns_are_found_by_name_in_any_order_and_case():
    table = pa.table({"extra": [[1]], " JOB ": ["nurse"], "Age": [39]})
    assert bind(table, SCHEMA).values.tolist() == [[39, 1]]


def test_an_absent_column_is_named():
    with pytest.raises(InputError, match='no column "Job"'):
        bind(pa.table({"age": [1]}), SCHEMA)


def test_names_that_collide_are_refused():
    with pytest.raises(InputError, match='"age", "AGE" could each be "age"'):
        bind(as_table([{"age": 1, "Job": "cook"}, {"AGE": 2, "Job": "cook"}]), SCHEMA)


def test_a_model_may_tell_names_apart_by_case():
    schema = Schema(columns=(Column(name="t", kind="numeric"), Column(name="T", kind="numeric")))
    assert bind(pa.table({"T": [2], "t": [1]}), schema).values.tolist() == [[1, 2]]
    with pytest.raises(InputError, match='no column "T"'):
        bind(pa.table({"t": [1]}), schema)


def test_new_categories_are_coded_and_named():
    rows = bind(pa.table({"age": [1] * 4, "Job": ["actor", "pilot", "pilot", "cook"]}), SCHEMA)
    assert rows.values[:, 1].tolist() == [UNSEEN, UNSEEN, UNSEEN, 0]
    assert rows.unseen == {"Job": ["pilot", "actor"]}


def test_a_flag_may_come_as_one_and_zero():
    schema = Schema(columns=(Column(name="a", kind="categorical", categories=("true", "false")),))
    assert bind(as_table(np.array([1.0, 0.0]), schema), schema).values.tolist() == [[0], [1]]


def test_columns_that_are_all_missing():
    assert np.isnan(bind(pa.table({"age": [None], "Job": [np.nan]}), SCHEMA).values).all()


@pytest.mark.parametrize("cell", ["abc", "0x10", True, np.inf, "-Infinity", 1e39, 10**400])
def test_what_is_not_a_usable_number_is_refused_with_column_and_row(cell):
    records = [{"age": 1.5, "Job": "cook"}, {"age": cell, "Job": "cook"}]
    for table in (
        read_body(json.dumps(records).encode(), "application/json"),
        read_body(f"age,Job\n1,cook\n{cell},cook\n".encode(), "text/csv", SCHEMA),
    ):
        with pytest.raises(InputError, match='column "age", row 1: '):
            bind(table, SCHEMA)


def test_large_values_keep_their_precision():
    table = read_body(b"age,Job\n1000000000.25,cook\n1e12,cook\n", "text/csv", SCHEMA)
    assert bind(table, SCHEMA).values[:, 0].tolist() == [1e9 + 0.25, 1e12]


def test_chunks_whose_dictionaries_arrow_cannot_join():
    halves = [[f"{letter}{n}" for n in range(100)] + [None] for letter in "ab"]
    indices = pa.array(range(101), pa.int8())
    chunks = [pa.DictionaryArray.from_arrays(indices, half) for half in halves]
    names = [name for half in halves for name in half if name]
    schema = Schema(columns=[Column(name="a", kind="categorical", categories=names)])
    codes = bind(pa.table({"a": pa.chunked_array(chunks)}), schema).values[:, 0]
    np.testing.assert_array_equal(codes, np.r_[0:100, np.nan, 100:200, np.nan])


@pytest.mark.parametrize("chunks", [1, 3])
@pytest.mark.parametrize("rows", [6, 6000])
def test_a_dictionary_gives_what_its_text_does(rng, rows, chunks):
    words = ["cook", " nurse", "NA", None, "pilot", "", *(f"unused {i}" for i in range(122))]
    indices = pa.array(np.arange(rows) % 6, pa.int8(), mask=rng.random(rows) < 0.1)
    coded = pa.DictionaryArray.from_arrays(indices, words)
    tables = (
        pa.table({"age": np.zeros(rows * chunks), "Job": pa.chunked_array([cells] * chunks)})[1:]
        for cells in (coded, coded.dictionary_decode())
    )
    found, expected = (bind(table, SCHEMA, by_column=True) for table in tables)
    np.testing.assert_array_equal(found.values, expected.values)
    assert found.unseen == expected.unseen == {"Job": ["pilot"]}


def test_long_text_is_coded_in_slices_with_the_same_result(monkeypatch):
    schema = Schema(columns=[Column(name="a", kind="categorical", categories=["x", "y"])])
    table = pa.table({"a": ["y", "new", None, "x", "newer", "newer", "y"] * 9})
    whole = bind(table, schema)
    monkeypatch.setattr("osdre.tables.convert.binding._SLICE_BYTES", 40)
    np.testing.assert_array_equal((sliced := bind(table, schema)).values, whole.values)
    assert sliced.unseen == whole.unseen == {"a": ["newer", "new"]}
