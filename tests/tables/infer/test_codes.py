import numpy as np
import pyarrow as pa
import pytest

from osdre.errors import InputError
from osdre.tables import as_table, bind, infer_schema, read_body, read_file

rng = np.random.default_rng(0)
FIVE_DIGITS = [str(n) for n in rng.choice(rng.integers(20_000, 90_000, 30), 500)]
AGES = [str(n) for n in rng.integers(18, 90, 500)]
FRACTIONS = [f"{x:.2f}" for x in rng.normal(size=500)]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("a", [*FIVE_DIGITS, *["85123A"] * 9, "POST", "M"]),
        ("a", [*FIVE_DIGITS, "C53637", "C53638", "C53639"]),
        ("a", [*FIVE_DIGITS, *["10001-2345"] * 4]),
        ("a", [*FIVE_DIGITS, *["AB-1234"] * 4]),
        ("route", [*AGES, "7A", "12B", "12C", "N29", "X5"]),
        ("StockCode", [*FIVE_DIGITS, "85123A"]),
        ("product_code", [*FIVE_DIGITS, "POST"]),
        ("diagnosis_code", ["250.01", "401.9"] * 50 + ["V45.81"]),
    ],
)
def test_codes_that_are_mostly_digits_are_categories(name, cells):
    csv = "\n".join([name, *cells]).encode()
    for table in (pa.table({name: cells}), read_body(csv, "text/csv")):
        schema, (notice,) = infer_schema(table)
        assert set(schema.columns[0].categories) == set(cells)
        assert f'"{name}" is read as categories' in notice
    only_digits = read_body(f"{name}\n{cells[0]}".encode(), "text/csv", schema)
    assert bind(only_digits, schema).values == schema.columns[0].categories.index(cells[0])


@pytest.mark.parametrize(
    "cells",
    [
        [*AGES, "abc"],
        [*AGES, *["unknown"] * 50],
        [*AGES, "4O", "12a", "x7"],
        [*AGES, *(f"{n}kg" for n in range(60, 90))],
        [*AGES, *(f"{n} yrs" for n in range(60, 90))],
        [*FIVE_DIGITS, "abc"],
        [*FIVE_DIGITS, "12a45"],
        [*FIVE_DIGITS, *(f"{n}K" for n in range(20, 60))],
        [*FRACTIONS, *(f"E0{n}" for n in range(9))],
    ],
)
def test_text_among_measurements_is_still_refused(cells):
    with pytest.raises(InputError, match="is not a number") as caught:
        infer_schema(pa.table({"a": cells}))
    assert (caught.value.column, caught.value.row) == ("a", 500)


def test_serial_numbers_are_left_out_but_a_sorted_catalogue_is_not():
    cells = [f"{'C' * (n % 20 == 0)}{n}" for n in range(536_000, 536_300) for _ in range(5)]
    schema, _ = infer_schema(pa.table({"invoice": cells, "product": cells}))
    assert (schema.names, schema.left_out) == (["product"], ("invoice",))


def test_a_shop_s_sales_need_no_options(data):
    table = read_file(data / "online_retail.parquet")
    schema, notices = infer_schema(table)
    assert schema.names == ["StockCode", "Description", "Quantity", "UnitPrice", "Country"]
    assert len(schema.columns[0].categories) == 4_070
    assert '"InvoiceNo" is left out: it looks like an identifier' in notices[0]
    assert 'codes such as "85123A"' in notices[1]
    assert not bind(table, schema).unseen
    assert infer_schema(table[:1_000])[0].left_out == ("InvoiceNo", "InvoiceDate")


BLOBS = [b"\xff\xd8\xff\xe0", b"\x89PNG", None] * 10


@pytest.mark.parametrize(
    "cells",
    [
        *(pa.array(BLOBS, kind) for kind in (pa.binary(), pa.large_binary(), pa.binary(4))),
        pa.array(BLOBS, pa.binary_view()),
        pa.array(BLOBS).dictionary_encode(),
        BLOBS,
        [*BLOBS[:-1], np.nan],
    ],
)
def test_a_binary_column_is_left_out_unless_it_is_asked_for(cells):
    table = as_table({"blob": cells, "x": rng.normal(size=30)})
    schema, (notice,) = infer_schema(table)
    assert (schema.names, "binary data" in notice) == (["x"], True)
    schema, _ = infer_schema(table, categorical=["blob"])
    assert len(schema.columns[0].categories) == 2
    assert not bind(table, schema).unseen


@pytest.mark.parametrize("words", [("bonn", "köln"), ("\x00\x01", "\x00\x02")])
def test_text_that_is_stored_as_bytes_is_text(words):
    schema, notices = infer_schema(pa.table({"a": [word.encode() for word in words] * 10}))
    assert (schema.columns[0].categories, notices) == (words, [])


def test_a_measurement_with_its_unit_is_not_quietly_read_as_categories():
    table = pa.table({"bill": [f"{30 + n / 2} mm" for n in range(40)] * 3, "ram": ["16 GB"] * 120})
    schema, (notice,) = infer_schema(table)
    assert [column.kind for column in schema.columns] == ["categorical"] * 2
    assert notice.startswith('column "bill" is read as categories: its cells have a unit')


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        *((name, [1, 2], "categorical") for name in ("VendorID", "shop_id", "id", "storeid")),
        ("RatecodeID", [1.0, 5.0, None, 99.0], "categorical"),
        ("zone_id", list(range(0, 280, 7)), "categorical"),
        ("shop_id", [1.5, 2.5], "numeric"),
        *((name, [1, 2, 3], "numeric") for name in ("amount_paid", "bid", "rooms")),
    ],
)
def test_whole_numbers_under_an_identifier_s_name_are_codes(name, values, kind):
    schema, _ = infer_schema(pa.table({name: values * 30}))
    assert schema.columns[0].kind == kind
