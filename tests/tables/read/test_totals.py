import numpy as np
import pandas as pd
import pytest

from osdre.errors import InputError
from osdre.tables import Column, Schema, as_table, read_body, read_file


@pytest.fixture
def sales(rng):
    shops = rng.choice(["north", "south"], 60)
    return pd.DataFrame({"shop": shops, "units": rng.integers(1, 9, 60), "price": rng.random(60)})


def ending(frame, *cells):
    return pd.concat([frame, pd.DataFrame([cells], columns=frame.columns)], ignore_index=True)


def assert_refused(read, row=60):
    with pytest.raises(InputError, match=f"row {row} .*total.* of the rows above") as caught:
        read()
    assert (caught.value.code, caught.value.row) == ("total_row", row)


@pytest.mark.parametrize("label", ["Total", "TOTAL:", "Grand Total", "Summe", "Yhteensä", None])
def test_a_row_of_sums_is_refused_however_the_table_comes(sales, tmp_path, label):
    frame = ending(sales, label, sales.units.sum(), round(sales.price.sum(), 3))
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_parquet(tmp_path / "a.parquet")
    assert_refused(lambda: as_table(frame))
    assert_refused(lambda: read_file(tmp_path / "a.csv"))
    assert_refused(lambda: read_file(tmp_path / "a.parquet"))
    assert_refused(lambda: read_body(frame.to_csv(index=False).encode() + b"\n,,\n", "text/csv"))


def test_other_kinds_of_summary(sales):
    assert_refused(lambda: as_table(ending(sales, "Total", np.nan, np.nan)))
    assert_refused(lambda: as_table(ending(sales, "Average", sales.units.mean(), 0.5)))
    assert_refused(lambda: as_table(ending(sales, "Total (all pages)", 10_000, 0.5)))
    assert_refused(lambda: read_body(b"day,n\n2024-01-01,5\n2024-01-02,7\nTotal,1", "text/csv"), 2)
    units = sales[["units"]][:5].copy()
    units.loc["Total"] = units.sum()
    assert_refused(lambda: as_table(units), 5)


def test_an_ordinary_row_may_be_called_total(sales):
    assert len(as_table(ending(sales, "Total", 2, 0.9))) == 61
    assert len(as_table(ending(sales[:5], "Average", np.nan, 0.9))) == 6
    assert len(as_table(ending(ending(sales, "Total", 2, 0.9), "Total", np.nan, 0.9))) == 62
    known = Schema(columns=[Column(name="shop", kind="categorical", categories=["Total"])])
    assert len(as_table(ending(sales, "Total", np.nan, 0.9), known)) == 61


def test_a_sum_by_chance_is_no_total():
    assert len(as_table({"a": [0] * 30 + [1, 1], "b": [0] * 32})) == 32
    assert len(as_table({"a": [1] * 30 + [30]})) == 31


def test_columns_that_the_model_does_not_read_do_not_make_a_total(sales):
    model = Schema(columns=[Column(name=name, kind="numeric") for name in ("units", "price")])
    noted = sales.assign(note=["x"] * 59 + ["all"], coupon=["a"] * 59 + [None])
    assert len(as_table(noted, model)) == 60
    assert_refused(lambda: as_table(ending(sales, "Total", np.nan, 0.9), model))
