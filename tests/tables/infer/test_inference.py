import uuid

import numpy as np
import pyarrow as pa
import pytest

from osdre.errors import InputError
from osdre.tables import as_table, bind, infer_schema

ROWS = 2_000
rng = np.random.default_rng(0)
NOISE = rng.normal(size=ROWS)
EPOCHS = rng.integers(1_700_000_000, 1_710_000_000, ROWS)

ID_COLUMNS = {
    "counter": np.arange(ROWS),
    "counter as text": np.arange(ROWS).astype(str),
    "counter that restarts": np.arange(ROWS) % 500,
    "shuffled": rng.permutation(ROWS) + 5_000,
    "sampled": rng.choice(20 * ROWS, ROWS, replace=False),
    "customer_id": rng.integers(0, 10**9, ROWS),
    "snowflake": rng.integers(2**62, 2**63, ROWS),
    "order": [f"A-{i}" for i in range(ROWS)],
    "token": [uuid.UUID(bytes=rng.bytes(16)) for _ in range(ROWS)],
    "seconds": EPOCHS,
    "milliseconds": EPOCHS * 1_000,
    "rising": np.sort(EPOCHS + NOISE),
    "typed": EPOCHS.astype("datetime64[s]"),
    "day": EPOCHS.astype("datetime64[s]").astype("datetime64[D]"),
    "day first": ["31/01/2024", "01/02/2024"] * (ROWS // 2),
    "month name": ["31 Jan 2024", "Feb 1, 2024"] * (ROWS // 2),
    "order_date": rng.integers(45_000, 45_400, ROWS),
    "compact": rng.integers(20240101, 20240131, ROWS),
}
MEASUREMENTS = {
    "weight": rng.lognormal(12, 0.6, ROWS).round(),
    "price": rng.integers(50_000, 2_000_000, ROWS),
    "near 1e9": 1e9 + NOISE,
    "whole near 1.7e9": (1.7e9 + 3 * NOISE).round(),
    "sorted": np.sort(NOISE),
    "sorted whole": np.sort(rng.integers(0, 5 * ROWS, ROWS)),
    "hour": np.arange(ROWS) % 24,
    "response_time": rng.integers(1, 900, ROWS),
    "constant": np.ones(ROWS),
    "mostly zero": np.where(NOISE > 1.65, NOISE, 0),
    "store_id": rng.integers(0, 200, ROWS),
    "zone": [f"Zone {i}" for i in rng.integers(0, 250, ROWS)],
    "version": ["1.2.10", "1.3.0"] * (ROWS // 2),
}


@pytest.mark.parametrize("name", ID_COLUMNS)
def test_an_id_column_is_left_out_and_the_notice_says_how_to_keep_it(name):
    table = as_table({name: ID_COLUMNS[name], "x": NOISE})
    schema, (notice,) = infer_schema(table)
    assert (schema.names, schema.left_out) == (["x"], (name,))

    option = notice.split("keep it with --")[1].split()[0]
    schema, notices = infer_schema(table, **{option: [name]})
    assert (schema.names, notices) == ([name, "x"], [])
    assert not bind(table, schema).unseen


@pytest.mark.parametrize("name", MEASUREMENTS)
@pytest.mark.parametrize("rows", [50, ROWS])
def test_measurements_are_kept(name, rows):
    assert infer_schema(as_table({name: MEASUREMENTS[name][:rows]}))[1] == []


def test_categories_are_those_of_both_tables():
    schema, _ = infer_schema(pa.table({"c": ["a", "b"]}), pa.table({"C": ["c", "b", None]}))
    assert schema.columns[0].categories == ("b", "a", "c")


@pytest.mark.parametrize("cells", [["1", "2.5", "oops"], ["1", "2", "$3"]])
def test_text_among_numbers_is_refused(cells):
    with pytest.raises(InputError, match=r'"a", row 2: .*--categorical "a"'):
        infer_schema(pa.table({"a": cells}))
    with pytest.raises(InputError, match='in the target, column "a", row 2'):
        infer_schema(pa.table({"a": [1]}), pa.table({"a": cells}))
    assert infer_schema(pa.table({"a": cells}), categorical=["a"])[0].columns[0].categories


def test_amounts_do_not_become_categories():
    with pytest.raises(InputError, match="is not a number"):
        infer_schema(pa.table({"a": ["$1,200.50", "$3", "12%"]}))


@pytest.mark.parametrize("cells", [[None, None], [np.nan, np.nan], [" ", ""]])
def test_a_column_that_is_all_missing_is_kept_and_named(cells):
    schema, (notice,) = infer_schema(pa.table({"a": cells, "x": [1, 2]}))
    assert '"a" is all missing' in notice
    assert bind(pa.table({"a": [1.5], "x": [1]}), schema).unseen == {"a": ["1.5"]}


def test_the_time_column_orders_the_rows_and_is_not_modelled():
    schema, notices = infer_schema(as_table({"At": EPOCHS, "x": NOISE}), time="at")
    assert (schema.names, schema.time, schema.ordered, notices) == (["x"], "At", True, [])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ignore": ["z"]}, '--ignore names "z"'),
        ({"time": "z"}, '--time names "z"'),
        ({"numeric": ["a"], "categorical": ["A"]}, "choose one"),
        ({"ignore": ["a"]}, "left to model"),
    ],
)
def test_options_that_cannot_be_met(options, message):
    with pytest.raises(InputError, match=message):
        infer_schema(pa.table({"a": [1, 2]}), **options)
