import gzip
import os

import pytest

from osdre.errors import InputError, UnreadableError, UnsupportedFormatError
from osdre.tables import Column, Schema, bind, infer_schema, read_body, read_file

SCHEMA = Schema(
    columns=(
        Column(name="price", kind="numeric"),
        Column(name="city", kind="categorical", categories=("Oslo", "Zürich")),
        Column(name="rooms", kind="numeric"),
    )
)
CLEAN = "price,city,rooms\n1250.5,Oslo,2\n,Zürich,3\n-0.25,Oslo,1\n"
SEMICOLONS = CLEAN.replace(",", ";")
VARIANTS = {
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1250.5", '"1250,5"').replace("-0.25", '"-0,25"'),
    "thousands": CLEAN.replace("1250.5", '"1,250.5"'),
    "German thousands": SEMICOLONS.replace(".", ",").replace("1250", "1.250"),
    "French thousands": SEMICOLONS.replace(".", ",").replace("1250", "1\u202f250"),
    "typeset minus": CLEAN.replace("-", "−"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n,,,,\n"),
    "title": "Flats\n\n" + CLEAN,
    "padded title": "Flats,,\n,,\n" + CLEAN,
    "title with a comma": "Flats, by city\n" + SEMICOLONS,
    "separator hint": "sep=;\n" + SEMICOLONS,
    "NA": CLEAN.replace("\n,", "\nNA,"),
    "spaces": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": CLEAN.replace("rooms", "rooms,"),
    "trailing separators in the rows": CLEAN.replace("\n", ",\n").replace("rooms,", "rooms"),
}


def read(text, schema=None, **options):
    return read_body(text.encode(), "text/csv", schema, **options)


@pytest.mark.parametrize("schema", [SCHEMA, None], ids=["model", "training"])
@pytest.mark.parametrize("text", VARIANTS.values(), ids=VARIANTS)
def test_untidy_files_give_the_clean_result(text, schema):
    assert read(text, schema).to_pydict() == {
        "price": [1250.5, None, -0.25],
        "city": ["Oslo", "Zürich", "Oslo"],
        "rooms": [2, 3, 1],
    }


def test_a_comma_that_could_mean_either_needs_the_option():
    text = "price;city;rooms\n7;Oslo;1\n1,234;Oslo;2\n"
    for use in (lambda table: bind(table, SCHEMA), infer_schema):
        with pytest.raises(InputError, match=r'"price", row 1: "1,234".*--decimal'):
            use(read(text))
    assert read(text, decimal=",")["price"].to_pylist() == [7, 1.234]
    assert read(text, decimal=".")["price"].to_pylist() == [7, 1234]


def test_another_column_settles_the_decimal_mark():
    assert read("a;b;c\n1,234;0,5;1.234\n").to_pylist() == [{"a": 1.234, "b": 0.5, "c": 1234}]


def test_an_error_among_decimal_commas_names_the_bad_cell():
    with pytest.raises(InputError, match='"price", row 2: "abc"'):
        bind(read("price;city;rooms\n1,5;Oslo;1\n2,5;Oslo;1\nabc;Oslo;1\n", SCHEMA), SCHEMA)


def test_one_column_of_decimal_commas_is_not_split():
    assert read("a\n1,5\n2,25\n3,5\n", decimal=",")["a"].to_pylist() == [1.5, 2.25, 3.5]


def test_quoted_cells_keep_their_text():
    table = read('"a\nb",<script>\n"x,\n""y""",=SUM(A1)\n')
    assert table.to_pylist() == [{"a\nb": 'x,\n"y"', "<script>": "=SUM(A1)"}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n3\n4,5\n", "row 1 .* has 1 cells and the header has 2"),
        ("a;b\n1;2\n3;4;5\n", "row 1 .* has 3 cells"),
        ("a,b\n1,2\n \n3,4\n5\n", "row 2 "),
        ('a,b\n1,x\n2,"y\n3,z\n', "row 1 opens a quote"),
        ('a,b\n1,"x\n2,"y\n3,z\n', "row 0 opens a quote"),
        ("1.5,2\n3.5,4\n", "looks like data"),
        ("39,Oslo\n50,Bern\n", "looks like data"),
        ("\n,,\n", "empty"),
    ],
)
def test_no_row_is_lost_in_silence(text, message):
    with pytest.raises(UnreadableError, match=message):
        read(text)


def test_a_row_of_missing_values_is_a_row():
    assert read("a,b\n1,2\nNA,NA\n").num_rows == 2
    assert read('a\n1\n""\n2\n')["a"].to_pylist() == [1, None, 2]


def test_a_header_alone_is_a_table_of_no_rows():
    assert bind(read("price,city,rooms", SCHEMA), SCHEMA).values.shape == (0, 3)


def test_the_index_that_pandas_writes_is_left_out():
    schema, notices = infer_schema(read(",a\n0,1.5\n1,2.5\n"))
    assert schema.names == ["a"]
    assert "index" in notices[0]


def test_a_repeated_name_matters_only_if_it_is_needed():
    assert len(bind(read("price,city,rooms,x,x\n1,Oslo,2,3,4\n"), SCHEMA)) == 1
    with pytest.raises(InputError, match="rename or remove"):
        infer_schema(read("a,a\n1,2\n"))


def test_another_encoding_is_an_option_and_never_a_guess(tmp_path):
    path = tmp_path / "flats.csv"
    path.write_text(CLEAN, encoding="cp1252")
    with pytest.raises(UnreadableError, match=r"line 3 .*--encoding"):
        read_file(path)
    assert read_file(path, encoding="cp1252") == read(CLEAN)
    assert read_body(CLEAN.encode("utf-16"), 'Text/CSV; charset="UTF-16"') == read(CLEAN)
    with pytest.raises(UnsupportedFormatError, match="not a known encoding"):
        read_file(path, encoding="klingon")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_its_mark_is_not_taken_for_utf_8(encoding):
    with pytest.raises(UnreadableError, match="--encoding"):
        read_body("a,b\n1,x\n2,y\n".encode(encoding), "text/csv")


def test_a_compressed_file(tmp_path):
    path = tmp_path / "flats.CSV.gz"
    path.write_bytes(gzip.compress(CLEAN.encode()))
    assert read_file(path) == read(CLEAN)


def test_a_pipe():
    out, into = os.pipe()
    os.write(into, CLEAN.encode())
    os.close(into)
    assert read_file(f"/dev/fd/{out}") == read(CLEAN)
    os.close(out)


def test_paths_that_are_not_tables(tmp_path):
    for path, words in (tmp_path, "has no Parquet"), (tmp_path / "absent.csv", "cannot be opened"):
        with pytest.raises(UnreadableError, match=words):
            read_file(path)
    with pytest.raises(UnsupportedFormatError, match="save the table as CSV"):
        read_file(tmp_path / "book.xls")


@pytest.mark.parametrize("separator", "\t,;")
@pytest.mark.parametrize("cell", ["x" * 150_000, '"' + "a, b;\n" * 400_000 + '"'], ids=len)
def test_a_long_cell_in_the_first_rows_is_read(separator, cell):
    rows = [["a", "note", "b"], ["1", cell, "2"], ["3", "x", "4"]]
    table = read("".join(separator.join(row) + "\n" for row in rows))
    assert table.to_pydict() == {"a": [1, 3], "note": [cell.strip('"\n'), "x"], "b": [2, 4]}


@pytest.mark.parametrize("text", ["a;b\n950;x\n1.234;y\n", "a\tb\n950\t31.01.2024\n1.234\t\n"])
def test_a_point_that_could_mark_thousands_needs_the_option(text):
    with pytest.raises(InputError, match=r'"a", row 1: "1.234".*--decimal'):
        read(text)
    assert read(text, decimal=",")["a"].to_pylist() == [950, 1234]
    assert read(text, decimal=".")["a"].to_pylist() == [950, 1.234]
    assert read(text.replace("950", "0.95"))["a"].to_pylist() == [0.95, 1.234]
