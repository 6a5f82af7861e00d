"""Words such as `NA`, which may be a gap or a category."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import osdre
from osdre.profiles.batch import Batch, kept_table
from osdre.tables import Column, Schema, as_table, bind, infer_schema, read_body
from osdre.tables.read import pieces
from osdre.tables.read.formats.arrow import ARROW, write_arrow
from osdre.tables.read.sources import FileName, Stored

NAN = np.nan


def csv(cells, schema=None):
    text = "region,x\n" + "".join(f"{cell},1\n" for cell in cells)
    return read_body(text.encode(), "text/csv", schema)


def knowing(*categories):
    return Schema(columns=[Column(name="region", kind="categorical", categories=categories)])


def test_a_region_that_becomes_null_is_drift(rng, tmp_path):
    regions = rng.choice(["NA", "EU", "APAC"], 1000, p=[0.4, 0.4, 0.2])
    frame = pd.DataFrame({"region": regions, "x": rng.normal(size=1000)})
    frame[:600].to_parquet(tmp_path / "past.parquet")
    frame[600:].to_csv(tmp_path / "same.csv", index=False)
    frame[600:].replace("NA", None).to_parquet(tmp_path / "broken.parquet")
    model = osdre.baseline(tmp_path / "past.parquet")
    assert not model.drift(tmp_path / "same.csv").drifted
    assert model.drift(tmp_path / "broken.parquet").kl > 0.5


@pytest.mark.parametrize("word", ["NA", "None", "null", "N/A", "?", "nan"])
def test_text_is_text_where_a_format_has_a_null(word):
    cells = [word, word, "mild", None]
    tables = [
        as_table(pd.DataFrame({"region": cells})),
        as_table(pd.DataFrame({"region": cells}, dtype="category")),
        as_table({"region": [word, word, "mild", pd.NA]}),
        read_body(json.dumps([{"region": cell} for cell in cells]).encode(), "application/json"),
    ]
    for table in tables:
        schema, _ = infer_schema(table)
        assert schema.columns[0].categories == (word, "mild")
        np.testing.assert_array_equal(bind(table, schema).values[:, 0], [0, 0, 1, NAN])


@pytest.mark.parametrize(
    ("others", "is_code"),
    [
        (["EU", "AS"], True),
        (["EMEA", "APAC", "Other"], True),
        (["NO", "SE"], True),
        (["1", "2.5"], False),
        (["red", "green"], False),
        (["M", "F"], False),
        (["YES", "NO"], False),
        (["TRUE", "FALSE"], False),
    ],
)
def test_na_in_csv_is_a_code_only_among_codes(others, is_code):
    assert csv(["NA", "", "NULL", *others])["region"][:3].to_pylist() == [
        "NA" if is_code else None,
        None,
        None,
    ]


def test_the_pieces_of_a_file_agree_that_na_is_a_code(tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 100)
    (tmp_path / "a.csv").write_text("region,x\n" + "EU,1\n" * 100 + "US,1\n" * 9 + "NA,1\n" * 100)
    parts = list(Stored(FileName(tmp_path / "a.csv"), None).pieces())
    assert len(parts) > 5
    assert sum(part["region"].null_count for part in parts) == 0


@pytest.mark.parametrize(("schema", "code"), [(knowing("EU", "NA"), 1), (knowing("EU"), NAN)])
def test_later_rows_follow_the_model_also_once_sent_on_and_stored(schema, code):
    sent_on = read_body(write_arrow(csv(["NA"], schema)), ARROW)
    for table in csv(["NA"], schema), sent_on, pa.table({"region": ["NA"]}):
        rows = bind(table, schema)
        kept = kept_table(table, rows.values, schema, None, {})
        stored = Batch.unpack(Batch(kept, np.zeros(1), np.arange(1)).pack())
        for each in rows, stored.bound(schema):
            np.testing.assert_array_equal(each.values, [[code]])
            assert not each.unseen


def test_a_word_for_a_gap_among_numbers_is_missing_in_every_format():
    table = pa.table({"a": ["1.5", "NA", "None", "2"]})
    for each in table, pa.table({"a": table["a"].dictionary_encode()}):
        values = bind(each, infer_schema(table)[0]).values
        np.testing.assert_array_equal(values[:, 0], [1.5, NAN, NAN, 2])


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ("a\n1\n\n\n2\n3\n", [1, None, None, 2, 3]),
        ("a\n\n1\n2\n\n", [None, 1, 2, None]),
        ("a\n1\n2\n\n", [1, 2]),
        ("a\n\n1\n\n2\n\n", [1, 2]),
    ],
)
def test_blank_lines_in_a_lone_column_are_its_missing_cells(text, cells, end):
    assert read_body(text.replace("\n", end).encode(), "text/csv")["a"].to_pylist() == cells


def test_a_word_is_a_new_category_unless_the_reference_had_words_for_its_gaps():
    later = pa.table({"region": ["None"], "x": [1]})
    typed = pa.table({"region": ["red", None], "x": [1, 2]})
    for reference in typed, csv(["red", ""]):
        schema, _ = infer_schema(reference)
        assert bind(later, schema).unseen == {"region": ["None"]}
        assert np.isnan(bind(csv(["None"], schema), schema).values[0, 0])
    assert np.isnan(bind(later, infer_schema(csv(["red", "?"]))[0]).values[0, 0])
