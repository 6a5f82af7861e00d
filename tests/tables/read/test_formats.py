"""The same rows give the same matrix, whatever carried them."""

import io
import json
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from osdre.errors import InputError, UnreadableError, UnsupportedFormatError
from osdre.tables import Column, Schema, as_table, bind, infer_schema, read_body, read_file
from osdre.tables.convert.cells import MISSING

BIG = 2**63 - 1
SCHEMA = Schema(
    columns=(
        Column(name="x", kind="numeric"),
        Column(name="code", kind="categorical", categories=("1", str(BIG), str(BIG - 1))),
        Column(name="flag", kind="categorical", categories=("true", "false")),
        Column(name="word", kind="categorical", categories=("a", "b")),
    )
)
COLUMNS = {
    "x": [0.5, None, 3.0],
    "code": [1, BIG, BIG - 1],
    "flag": [True, False, None],
    "word": ["b", None, "a"],
}
EXPECTED = [[0.5, 0, 0, 1], [np.nan, 1, 1, np.nan], [3, 2, np.nan, 0]]
TABLE = pa.table(COLUMNS)
LISTS = [list(record.values()) for record in TABLE.to_pylist()]


def from_json(document, schema=SCHEMA):
    return read_body(json.dumps(document).encode(), "application/json", schema)


def from_arrow(table):
    sink = io.BytesIO()
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table, max_chunksize=2)
    return read_body(sink.getvalue(), "application/vnd.apache.arrow.stream")


def from_parquet(table):
    pq.write_table(table, sink := io.BytesIO(), row_group_size=2)
    return read_body(sink.getvalue(), "application/vnd.apache.parquet")


def from_npy(array, schema=SCHEMA):
    np.save(sink := io.BytesIO(), array)
    return read_body(sink.getvalue(), "application/x-npy", schema)


def from_csv(table):
    return read_body(pl.from_arrow(table).write_csv().encode(), "text/csv", SCHEMA)


CARRIERS = {
    "JSON records": lambda table: from_json(table.to_pylist()),
    "CSV": from_csv,
    "Arrow stream": from_arrow,
    "Parquet": from_parquet,
    "Polars": lambda table: as_table(pl.from_arrow(table)),
    "pandas objects": lambda table: as_table(pd.DataFrame(table.to_pydict(), dtype=object)),
    "dict": lambda table: as_table(table.to_pydict()),
}
OTHERS = {
    "JSON lists": lambda: from_json({"columns": list(COLUMNS), "data": LISTS}),
    "JSON lists without names": lambda: from_json({"data": LISTS}),
    "absent keys": lambda: from_json(
        [{key: cell for key, cell in row.items() if cell is not None} for row in TABLE.to_pylist()]
    ),
    "record batch": lambda: as_table(TABLE.to_batches()[0]),
    "object array": lambda: as_table(np.array(LISTS, dtype=object), SCHEMA),
    "text array": lambda: from_npy(np.array(LISTS, dtype=object).astype(str)),
    "nullable pandas": lambda: as_table(pd.DataFrame(COLUMNS, index=[7, 7, "z"]).convert_dtypes()),
    "pandas categoricals": lambda: as_table(pd.DataFrame(COLUMNS).astype("category")),
    "unlabelled pandas": lambda: as_table(pd.DataFrame(LISTS), SCHEMA),
    "Polars categoricals": lambda: from_arrow(
        pa.table(pl.DataFrame(COLUMNS).cast({"word": pl.Categorical}))
    ),
    "Arrow views": lambda: from_arrow(pa.table(pl.DataFrame(COLUMNS))),
}


@pytest.mark.parametrize("carry", CARRIERS.values(), ids=CARRIERS)
class TestEveryCarrier:
    def test_gives_the_same_matrix(self, carry):
        values = bind(carry(TABLE), SCHEMA).values
        assert_array_equal(values, EXPECTED)
        assert values.flags.c_contiguous

    def test_gives_the_same_schema(self, carry):
        options = {"categorical": ["code"]}
        assert infer_schema(carry(TABLE), **options) == infer_schema(TABLE, **options)

    def test_reads_the_same_text_as_missing(self, carry):
        cells = sorted(MISSING)
        table = pa.table({"other": ["kept"] * len(cells)} | dict.fromkeys(COLUMNS, cells))
        assert np.isnan(bind(carry(table), SCHEMA).values).all()

    def test_takes_no_rows(self, carry):
        assert bind(carry(TABLE.slice(0, 0)), SCHEMA).values.shape == (0, 4)


@pytest.mark.parametrize("make", OTHERS.values(), ids=OTHERS)
def test_other_forms(make):
    assert_array_equal(bind(make(), SCHEMA).values, EXPECTED)


def test_files(tmp_path):
    pq.write_table(TABLE, tmp_path / "rows.parquet")
    (tmp_path / "rows.jsonl").write_text("\n\n".join(map(json.dumps, TABLE.to_pylist())))
    np.save(tmp_path / "rows.npy", np.array(LISTS, dtype=object).astype(str))
    for path in tmp_path.iterdir():
        assert_array_equal(bind(as_table(path, SCHEMA), SCHEMA).values, EXPECTED)


def test_json_keeps_long_integers_and_takes_the_nan_that_python_writes():
    table = from_json([{"code": 10**30 + 1, "x": np.nan}], None)
    assert (table["code"].to_pylist(), np.isnan(table["x"])) == ([str(10**30 + 1)], True)


def test_a_broken_json_line_is_named(tmp_path):
    (tmp_path / "rows.jsonl").write_text('{"a": 1}\n{"a": \n')
    with pytest.raises(UnreadableError, match="line 2"):
        read_file(tmp_path / "rows.jsonl")


@pytest.mark.parametrize(
    ("label", "spellings"),
    [
        ("1", [1, 1.0, "1", "1.0", " 01 ", "1e0", Decimal("1.00"), np.float16(1)]),
        ("0", [0, -0.0, "-0"]),
        ("0.1", [0.1, "0.10", np.float32(0.1)]),
        ("Zürich", ["Zürich", "Zu\u0308rich"]),
        ("true", [True, "True", "TRUE", np.True_]),
        (str(10**20 + 1), [10**20 + 1, str(10**20 + 1), f"{10**20 + 1}.0"]),
        ("2024-01-31", [date(2024, 1, 31), datetime(2024, 1, 31), "2024-01-31T00:00:00Z"]),
    ],
)
def test_one_category_however_it_is_spelled(label, spellings):
    schema = Schema(columns=(Column(name="c", kind="categorical", categories=(label,)),))
    tables = [as_table({"c": spellings}), *(as_table({"c": [cell]}) for cell in spellings)]
    tables += [as_table(np.array([cell]), schema) for cell in spellings]
    tables += [from_json([{"c": c}]) for c in spellings if isinstance(c, int | float | str)]
    tables += [read_body(f"c\n{cell!s}\n".encode(), "text/csv", schema) for cell in spellings]
    assert not any(bind(table, schema).values.any() for table in tables)


def test_arrays_bind_by_position():
    assert as_table(np.zeros((3, 2), ">f4")).column_names == ["x0", "x1"]
    assert as_table(np.zeros(4)).shape == (4, 1)
    assert as_table(np.zeros(4), SCHEMA).shape == (1, 4)
    assert from_npy(np.zeros(3, [("a", "f8"), ("b", "S2")])).column_names == ["a", "b"]
    assert as_table(np.ma.masked_equal([1, 2], 2))["x0"].to_pylist() == [1, None]
    with pytest.raises(InputError, match="3 unnamed columns and the model has 4"):
        from_npy(np.zeros((2, 3)))
    with pytest.raises(InputError, match="reshape"):
        as_table(np.zeros((2, 2, 2)))


def test_a_pickle_is_never_loaded():
    with pytest.raises(UnreadableError, match="never unpickled"):
        from_npy(np.array([{}]))


def test_pandas_intervals_and_a_time_index():
    frame = pd.DataFrame({"band": pd.cut([1, 5], [0, 2, 9])})
    table = as_table(frame.set_axis(pd.date_range("2024-01-01", periods=2, name="at")))
    assert infer_schema(table, time="at")[0].columns[0].categories == ("(0, 2]", "(2, 9]")


def test_nested_json_matters_only_if_it_is_needed():
    records = [record | {"extra": {"a": [1]}} for record in TABLE.to_pylist()]
    assert_array_equal(bind(from_json(records), SCHEMA).values, EXPECTED)
    records[2]["x"] = [1]
    with pytest.raises(InputError, match='"x", row 2: a list or an object'):
        bind(from_json(records), SCHEMA)


def test_a_short_json_row_is_named():
    with pytest.raises(InputError, match="row 1 has 1 cells"):
        from_json({"data": [LISTS[0], [1]]})


@pytest.mark.parametrize("content_type", ["", "text/plain", "application/x-www-form-urlencoded"])
def test_other_content_types_are_refused(content_type):
    with pytest.raises(UnsupportedFormatError, match="text/csv"):
        read_body(b"a\n1\n", content_type)
