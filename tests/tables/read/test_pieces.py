import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from osdre import OsdreError, example
from osdre.tables import Column, Schema, bind, read_file
from osdre.tables.read import folders, pieces
from osdre.tables.read.files import Dialect
from osdre.tables.read.sources import FileName, Stored


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 1000)
    monkeypatch.setattr(folders, "PIECE_CELLS", 125)


@pytest.fixture
def frame(rng):
    frame = example.orders(500, rng).to_pandas()
    return frame.assign(note=rng.choice(["", 'two\nlines, "quoted"'], 500))


def values(path, schema, **options):
    source = Stored(FileName(path, Dialect(**options)), schema)
    parts = list(source.each(lambda table: bind(table, schema).values))
    assert len(parts) > 5
    return np.concatenate(parts)


WRITERS = {
    "rows.csv": lambda frame, path: frame.to_csv(path, index=False),
    "rows.csv.gz": lambda frame, path: frame.to_csv(path, sep=";", decimal=","),
    "titled.csv": lambda frame, path: path.write_text(
        "\ufeffOrders\r\n\r\n" + frame.to_csv(index=False, lineterminator="\r\n"), "utf-8"
    ),
    "inches.csv": lambda frame, path: path.write_text(
        frame.to_csv(index=False).replace(",\n", ',5" nail\n')
    ),
    "rows.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "rows.parquet": lambda frame, path: frame.to_parquet(path),
    "rows.feather": lambda frame, path: frame.to_feather(path),
    "rows.csv.zip": lambda frame, path: frame.to_csv(path, index=False),
    "days": lambda frame, path: frame.to_parquet(path, partition_cols=["items"]),
}


@pytest.mark.parametrize("name", WRITERS)
def test_pieces_are_the_rows_of_the_whole_file(model, frame, tmp_path, name):
    WRITERS[name](frame, path := tmp_path / name)
    whole = bind(read_file(path, model.manifest), model.manifest).values
    np.testing.assert_array_equal(values(path, model.manifest), whole)


def test_an_array_and_another_encoding(model, frame, tmp_path, rng):
    np.save(tmp_path / "rows.npy", array := rng.normal(size=(501, 2)))
    schema = Schema(columns=[Column(name=name, kind="numeric") for name in "ab"])
    np.testing.assert_array_equal(values(tmp_path / "rows.npy", schema), array)
    np.save(tmp_path / "rows.npy", np.asfortranarray(array))
    np.testing.assert_array_equal(values(tmp_path / "rows.npy", schema), array)

    frame.to_csv(path := tmp_path / "rows.csv", encoding="utf-16")
    assert len(values(path, model.manifest, encoding="utf-16")) == 500
    with pytest.raises(OsdreError, match="--encoding"):
        values(path, model.manifest)


def test_errors_count_from_the_start_of_the_file(model, frame, tmp_path):
    spoiled = frame.astype({"amount": object})
    spoiled.loc[444, "amount"] = "abc"
    for name, tail, place in [("rows.csv", "1,2\n", "row 500"), ("rows.jsonl", "{\n", "line 501")]:
        WRITERS[name](spoiled, path := tmp_path / name)
        with pytest.raises(OsdreError, match='"amount", row 444:'):
            values(path, model.manifest)
        WRITERS[name](frame, path)
        path.write_text(path.read_text() + tail)
        with pytest.raises(OsdreError, match=place):
            values(path, model.manifest)


def test_a_decimal_mark_holds_across_pieces(tmp_path):
    schema = Schema(columns=[Column(name=name, kind="numeric") for name in "ab"])
    path, doubtful = tmp_path / "rows.csv", "12;1.234\n" * 1000
    path.write_text("a;b\n1,5;7\n" + doubtful)
    assert (values(path, schema)[1:] == [12, 1234]).all()
    path.write_text("a;b\n1.5;7\n" + doubtful)
    assert (values(path, schema)[1:] == [12, 1.234]).all()
    path.write_text("a;b\n" + doubtful + "1,5;7\n")
    with pytest.raises(OsdreError, match="--decimal"):
        values(path, schema)
    assert (values(path, schema, decimal=",")[:-1] == [12, 1234]).all()


def test_a_key_may_first_appear_in_a_later_piece(tmp_path):
    schema = Schema(columns=[Column(name=name, kind="numeric") for name in "ab"])
    (path := tmp_path / "rows.jsonl").write_text('{"a": 1}\n' * 1000 + '{"a": 1, "b": 2}\n')
    assert np.isnan(values(path, schema)[:, 1]).sum() == 1000
    path.write_text('{"a": 1}\n' * 1000)
    assert np.isnan(values(path, schema)[:, 1]).all()
    path.write_text('{"c": 1}\n' * 1000)
    with pytest.raises(OsdreError, match='no column "a", "b"'):
        values(path, schema)


@pytest.mark.parametrize("rows", [500, 501, 510])
def test_a_row_of_sums_is_found_whatever_the_last_piece_holds(rng, tmp_path, monkeypatch, rows):
    monkeypatch.setattr(folders, "PIECE_CELLS", 200)
    values = rng.normal(size=(rows, 2))
    table = pa.table(list(np.vstack([values, values.sum(axis=0)]).T), names=["a", "b"])
    pq.write_table(table, path := tmp_path / "rows.parquet")
    with pytest.raises(OsdreError, match=f"^row {rows} holds the totals"):
        list(Stored(FileName(path), None).pieces())
