import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from osdre.errors import TooLargeError, UnreadableError
from osdre.tables import as_table, bind, infer_schema, limits, read_body, read_file
from osdre.tables.convert.coercion import coerce
from osdre.tables.read.bodies import weight

ARROW, PARQUET = "application/vnd.apache.arrow.stream", "application/vnd.apache.parquet"


def arrow(table):
    sink = io.BytesIO()
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return sink.getvalue()


def parquet(table, **options):
    pq.write_table(table, sink := io.BytesIO(), compression="zstd", **options)
    return sink.getvalue()


def npy(table):
    np.save(sink := io.BytesIO(), np.column_stack(table.columns))
    return sink.getvalue()


WRITERS = {
    "application/json": lambda table: json.dumps(table.to_pylist()).encode(),
    "text/csv": lambda table: table.to_pandas().to_csv(index=False).encode(),
    "application/x-npy": npy,
    ARROW: arrow,
    PARQUET: parquet,
}


@pytest.mark.parametrize("media_type", WRITERS)
@pytest.mark.parametrize(
    ("limit", "size"), [("MAX_BODY_ROWS", 20), ("MAX_BODY_CELLS", 60), ("MAX_COLUMNS", 3)]
)
def test_the_shape_of_a_body(monkeypatch, media_type, limit, size):
    body = WRITERS[media_type](as_table(np.ones((20, 3))))
    monkeypatch.setattr(limits, limit, size)
    assert read_body(body, media_type).shape == (20, 3)
    monkeypatch.setattr(limits, limit, size - 1)
    with pytest.raises(TooLargeError, match=f"the limit is {size - 1};"):
        read_body(body, media_type)


@pytest.mark.parametrize("media_type", ["application/json", "application/x-ndjson"])
def test_records_that_share_no_keys_are_refused_before_they_fill_a_table(monkeypatch, media_type):
    lines = [json.dumps({f"x{i}": 1}) for i in range(20)]
    body = f"[{','.join(lines)}]" if media_type == "application/json" else "\n".join(lines)
    monkeypatch.setattr(limits, "MAX_BODY_CELLS", 399)
    monkeypatch.delattr("osdre.tables.read.formats.records.to_column")
    with pytest.raises(TooLargeError, match="400 cells"):
        read_body(body.encode(), media_type)


def test_a_file_has_no_limit_on_rows(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "MAX_BODY_ROWS", 1)
    (tmp_path / "a.csv").write_text("a\n1\n2\n")
    assert read_file(tmp_path / "a.csv").num_rows == 2


REPEATED = pa.table({"a": ["x" * 1_000] * 2_000})
CODED = pa.table({"a": REPEATED["a"].dictionary_encode()})
DELTA = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}


@pytest.mark.parametrize(
    ("media_type", "body"),
    [
        (ARROW, arrow(REPEATED)),
        (ARROW, arrow(CODED)),
        (PARQUET, parquet(REPEATED)),
        (PARQUET, parquet(REPEATED, use_dictionary=False)),
        (PARQUET, parquet(REPEATED, **DELTA)),
    ],
    ids=["Arrow", "Arrow dictionary", "Parquet dictionary", "Parquet", "Parquet prefixes"],
)
def test_a_small_body_that_expands(monkeypatch, media_type, body):
    assert read_body(body, media_type).num_rows == 2_000
    monkeypatch.setattr(limits, "MAX_EXPANDED_BYTES", 1_000_000)
    with pytest.raises(TooLargeError, match="once expanded"):
        read_body(body, media_type)


@pytest.mark.parametrize("opening", [b"[", b'{"a":', b"[[],"])
def test_deep_json(opening):
    with pytest.raises(TooLargeError, match="nested"):
        read_body(opening * 100_000, "application/json")


def test_an_array_that_claims_more_than_it_holds():
    with pytest.raises(UnreadableError, match="cut short"):
        read_body(npy(as_table(np.ones((20, 3))))[:-8], "application/x-npy")


def test_too_many_categories():
    table = pa.table({"a": np.arange(limits.MAX_CATEGORIES + 1)})
    with pytest.raises(TooLargeError, match='--ignore "a"'):
        infer_schema(table, categorical=["a"])


def test_an_embedding_fits():
    values = np.random.default_rng(0).normal(size=(3, 4_096))
    schema, _ = infer_schema(table := as_table(values))
    body = WRITERS["text/csv"](table)
    assert (bind(read_body(body, "text/csv", schema), schema).values == values).all()


@pytest.mark.parametrize("media_type", sorted(WRITERS.keys() - {"application/x-npy"}))
def test_a_long_cell_is_refused_only_in_a_column_that_is_read(media_type):
    table = pa.table({"x": [1.5, 2.5], "note": ["a", "b" * (limits.MAX_CELL_BYTES + 1)]})
    body = WRITERS[media_type](table)
    both, one = (infer_schema(table[:1], ignore=ignore)[0] for ignore in ([], ["note"]))
    assert len(bind(read_body(body, media_type, one), one)) == 2
    for use in bind, coerce:
        with pytest.raises(TooLargeError, match=r'^column "note", row 1: the cell has 1,048,577'):
            use(read_body(body, media_type, both), both)


@pytest.mark.parametrize("media_type", [ARROW, PARQUET])
@pytest.mark.parametrize("nesting", ["struct", "list"])
def test_repeated_text_counts_at_any_depth(monkeypatch, media_type, nesting):
    cells = CODED["a"].chunk(0)
    nested = {
        "struct": pa.StructArray.from_arrays([cells], ["b"]),
        "list": pa.ListArray.from_arrays([0, len(cells)], cells),
    }
    monkeypatch.setattr(limits, "MAX_EXPANDED_BYTES", 1_000_000)
    with pytest.raises(TooLargeError, match="once expanded"):
        read_body(WRITERS[media_type](pa.table({"a": nested[nesting]})), media_type)


def test_repeated_text_is_not_written_out_for_a_model():
    schema, _ = infer_schema(REPEATED)
    table = read_body(parquet(REPEATED), PARQUET, schema)
    for each in table, coerce(table, schema)[0]:
        assert each.nbytes < REPEATED.nbytes / 100
        assert not bind(each, schema).values.any()


def test_a_compressed_body_weighs_what_its_text_does():
    bodies = {ARROW: arrow(REPEATED), PARQUET: parquet(REPEATED, use_dictionary=False)}
    for media_type, body in bodies.items():
        assert weight(body, media_type) > REPEATED.nbytes / 5 > len(body)


@pytest.mark.parametrize(("media_type", "write"), [(ARROW, arrow), (PARQUET, parquet)])
def test_the_text_that_a_model_reads_is_limited_however_it_is_packed(
    monkeypatch, media_type, write
):
    monkeypatch.setattr(limits, "MAX_BODY_TEXT_BYTES", 10_000)
    schema, _ = infer_schema(pa.table({"shop": ["a", "b"]}))
    repeated = pa.array(["x" * 200] * 100).dictionary_encode()
    unread = pa.table({"shop": ["a"] * 100, "note": repeated})
    assert len(read_body(write(unread), media_type, schema)) == 100
    with pytest.raises(TooLargeError, match="20,000 bytes of text"):
        read_body(write(pa.table({"Shop": repeated})), media_type, schema)
