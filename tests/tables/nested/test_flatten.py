"""Nested fields are the same columns, whatever a table comes from."""

import json

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import osdre
from osdre import OsdreError
from osdre.model.mismatches import extra_columns
from osdre.tables import as_source, as_table, bind, read_body
from osdre.tables.nested.reference import flatten_reference
from osdre.tables.read import pieces, samples
from osdre.tables.read.formats import json as json_format
from tests.tables.nested.records import COLUMNS, records

ROLES = {"time": "meta.at", "id": "meta.id"}


@pytest.fixture(scope="module")
def model():
    return osdre.baseline(records(0), **ROLES)


def values(table, model):
    schema = model.manifest
    return np.vstack([bind(piece, schema).values for piece in as_source(table, schema).pieces()])


def arrow(rows):
    """With structs, and a map."""
    keys = dict.fromkeys(key for row in rows for key in row)
    types = {"clicks": pa.map_(pa.string(), pa.int64())}
    return pa.table({key: pa.array([x.get(key) for x in rows], types.get(key)) for key in keys})


def written(rows, path):
    frame = pd.DataFrame(rows)
    match path.name:
        case "rows.json":
            path.write_text(json.dumps(rows))
        case "rows.jsonl":
            path.write_text("\n".join(map(json.dumps, rows)))
        case "columns.json":
            frame.to_json(path)
        case "rows.parquet":
            pq.write_table(arrow(rows), path)
        case "pandas.csv":
            frame.to_csv(path, index=False)
        case "warehouse.csv":
            frame.map(lambda x: json.dumps(x) if isinstance(x, dict | list) else x).to_csv(
                path, index=False
            )
        case "parts":  # the structs of the first have no `tier`
            path.mkdir()
            pq.write_table(arrow(rows[:1]).append_column("coupon", pa.nulls(1)), path / "0.parquet")
            pq.write_table(arrow(rows[1:]), path / "1.parquet")
    return path


FILES = "rows.json rows.jsonl columns.json rows.parquet pandas.csv warehouse.csv parts".split()  # noqa: SIM905
OBJECTS = {
    "records": lambda rows: rows,
    "pandas": pd.DataFrame,
    "arrow": arrow,
    "slices": lambda rows: pa.concat_tables([arrow(rows)[:7], arrow(rows)[7:]]),
    "polars": lambda rows: pl.from_dicts(rows, infer_schema_length=None),
    "duckdb": lambda rows: duckdb.from_arrow(arrow(rows)),
}


@pytest.mark.parametrize("form", [*FILES, *OBJECTS])
def test_every_form_gives_the_same_columns_and_values(model, tmp_path, form):
    rows = records(1, 200)
    rows.sort(key=lambda row: "coupon" in row or not row["user"] or "tier" in row["user"])
    table = OBJECTS[form](rows) if form in OBJECTS else written(rows, tmp_path / form)
    np.testing.assert_array_equal(values(table, model), values(rows, model))
    assert extra_columns(as_table(table, model.manifest).column_names, model.manifest) == []
    assert set(osdre.baseline(table, **ROLES).manifest.groups) == COLUMNS


def test_the_values_are_those_of_the_fields(model):
    rows = records(2, 50)
    flat = as_table(rows, model.manifest).to_pydict()
    assert flat["user.age"] == [row["user"] and row["user"]["age"] for row in rows]
    assert flat["order.items.length"] == [len(row["order"]["items"]) for row in rows]
    assert flat["order.vector"] == [row["order"]["vector"] for row in rows]
    assert flat["clicks.n_keys"] == [len(row["clicks"]) for row in rows]
    assert flat["sizes.length"] == [len(row["sizes"]) for row in rows]


def test_a_field_that_is_multiplied_is_named(model):
    assert not model.drift(records(1)).drifted
    drift = model.drift(records(1, total=100))
    assert (drift.drifted, drift.columns[0].name) == (True, "order.total")


def test_a_record_is_the_same_alone_as_beside_others(model):
    rows, schema = [*records(3, 30), {"tags": ["new"]}, {"order": {}}], model.manifest
    together = values(rows, model)
    for row, expected in zip(rows, together, strict=True):
        body = read_body(json.dumps(row).encode(), "application/json", schema)
        for alone in row, [row], body:
            np.testing.assert_array_equal(values(alone, model), [expected])


def test_a_header_must_have_each_column_and_records_must_have_some(model):
    table = arrow(records(3, 30))
    with pytest.raises(OsdreError, match='no column "coupon"'):
        values(table.drop_columns("coupon"), model)
    users = pa.array([{"age": 30, "tier": "gold"}] * 30)
    with pytest.raises(OsdreError, match=r'no column "user\.address\.country"'):
        values(table.drop_columns("user").append_column("user", users), model)
    for rows in [{"hello": 1}], [{}]:
        with pytest.raises(OsdreError, match='no column "shop"'):
            values(rows, model)


def test_a_dotted_name_is_the_nested_field(model):
    rows = [{"user.age": 20}, {"user": {"age": 30}}, {"user.age": 40, "user": {"age": 40}}]
    assert as_table(rows, model.manifest)["user.age"].to_pylist() == [20, 30, 40]
    with pytest.raises(OsdreError, match=r'"user\.age", row 3: it has one value as a nested'):
        as_table([*rows, {"user.age": 1, "user": {"age": 2}}], model.manifest)


def test_objects_lists_and_single_values_may_share_a_column():
    rows = [{"x": {"a": 1}}, {"x": "guest"}, {"x": ["p", "q"]}, {"x": None}]
    assert flatten_reference(as_table(rows)).to_pydict() == {
        "x": [None, "guest", None, None],
        "x.length": [None, None, 2, None],
        "x.a": [1, None, None, None],
    }


def test_pythons_own_values_are_read_within_objects():
    cell = {
        "nat": pd.NaT, "na": pd.NA, "f": np.float32(0.5), "i": np.int64(2), "big": 2**70,
        "at": pd.Timestamp("2024-01-31 09:30"), "inf": float("inf"), "flag": np.True_, 7: {1, 2},
    }  # fmt: skip
    (row,) = flatten_reference(as_table([{"x": cell}])).to_pylist()
    assert list(row.values()) == [
        *(None, None, 0.5, 2, str(2**70), "2024-01-31 09:30:00", float("inf"), True),
        [1, 2],
    ]


@pytest.mark.parametrize(
    ("keys", "columns"),
    [
        (lambda rng, row: [rng.bytes(4).hex(), "source"], ["n_keys", "source"]),
        (lambda rng, row: [f"SKU-{n}" for n in rng.integers(100, 130, 3)], ["n_keys"]),
        (lambda rng, row: ["2024-01-30", "2024-01-31"], ["n_keys"]),
        (lambda rng, row: [], ["n_keys"]),
        (lambda rng, row: ["0", "1", *["sha256"] * (row == 9)], ["0", "1", "sha256"]),
        (lambda rng, row: [f"f{n}" for n in range(100, 300)], [f"f{n}" for n in range(100, 300)]),
    ],
)
def test_keys_that_are_data_make_no_columns(rng, keys, columns):
    rows = [{"m": dict.fromkeys(keys(rng, row), 1)} for row in range(200)]
    assert flatten_reference(as_table(rows)).column_names == [f"m.{name}" for name in columns]


def test_ever_new_keys_in_a_plain_object_are_not_refused(model):
    rows = [{"user": {"age": 30, f"k{i}": 1}} for i in range(9000)]
    assert as_table(rows, model.manifest).num_columns < 50


def test_options_take_paths_and_parents():
    rows = records(0)

    def features(**options):
        return set(osdre.baseline(rows, **ROLES, **options).manifest.groups)

    user = {name for name in COLUMNS if name.startswith("user.")}
    assert features(only="user") == user
    assert features(only=["user", "tags"], ignore="user.address") == {
        *("user.age", "user.tier", "tags.length")
    }
    assert features(ignore=["user", "clicks"], by="user.tier") == (
        COLUMNS - user - {"clicks.n_keys"} | {"user.tier"}
    )
    with pytest.raises(OsdreError, match=r'names "user\.aeg", which is not a column'):
        features(by="user.aeg")


def test_a_model_that_left_an_object_out_says_nothing_of_its_fields():
    """As every model of an earlier release did."""
    old = osdre.baseline(records(0), ignore=["meta", "user", "order", "tags", "sizes", "clicks"])
    assert list(old.manifest.groups) == ["shop", "coupon"]
    drift = old.drift(records(1, total=100))
    assert (drift.drifted, drift.warnings) == (False, [])
    assert extra_columns(["order.total", "other.total"], old.manifest) == ["other.total"]


def test_rules_take_paths(model):
    rows = records(1)
    rows[3]["clicks"]["test"] = -1
    rules = [{"column": x, "min": 0} for x in ("order.total", "clicks.test", "user.tpyo")]
    rules += [{"column": "user", "max_missing": 0}, {"column": "meta.id", "unique": True}]
    broken = {each.column: each.rows for each in model.drift(rows, rules=rules).broken_rules}
    no_user = sum(row["user"] is None for row in rows)
    assert broken == {"clicks.test": 1, "user.tpyo": len(rows), "user": no_user}


def test_a_file_in_pieces_has_the_columns_of_its_sample(monkeypatch, tmp_path):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 20_000)
    monkeypatch.setattr(json_format, "_SLICE_LINES", 2)
    monkeypatch.setattr(samples, "MAX_ROWS", 300)
    rows = records(0, 500)
    rows[7]["user"], rows[8]["tags"] = "guest", [{"a": 1}]
    path = written(rows, tmp_path / "rows.jsonl")
    model = osdre.baseline(path, time="meta.at", id="meta.id", seed=1)
    assert set(model.manifest.groups) - {"user"} == COLUMNS
    np.testing.assert_array_equal(values(path, model), values(rows, model))


def test_nesting_and_fields_have_limits():
    deep = 1
    for _ in range(70):
        deep = {"a": deep}
    with pytest.raises(OsdreError, match="more than 64 levels"):
        flatten_reference(as_table([{"x": deep}]))
    with pytest.raises(OsdreError, match="the limit is 8,192"):
        flatten_reference(as_table([{"x": dict.fromkeys(map("f{}".format, range(9000)), 1)}]))
