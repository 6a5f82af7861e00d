"""Whatever comes in, the result is usable rows or a one-line OsdreError."""

import io
import json
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import given, settings
from hypothesis import strategies as st

from osdre.errors import OsdreError
from osdre.tables import MEDIA_TYPES, as_table, bind, infer_schema, read_body, read_times

TABLE = pa.table({"a": [1.5, None, 3], "b": pa.array(["x", "y", "x"]).dictionary_encode()})
SCHEMA, _ = infer_schema(TABLE)
seeded = settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=150,
)

WORDS = ["a", "b", "B", "1", "0", "1,234", "1.5", "1e999", "nan", "NA", "2024-01-31", "1/2/2024"]
csv_texts = st.lists(st.sampled_from([*WORDS, *',,,;\t"\n\n\n\r é-'])).map("".join)
scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(WORDS)
scalars |= st.text(st.characters(), max_size=3)
keys = st.sampled_from(["a", "b", "A", "", "data", "columns", "\ud800"])
documents = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(keys, inner))
objects = scalars | st.binary() | st.dates() | st.datetimes() | st.timedeltas() | st.decimals()
objects |= st.uuids() | st.times() | st.complex_numbers()


@contextmanager
def refusal_or_success():
    try:
        yield
    except OsdreError as error:
        message = str(error)
    else:
        return
    assert b"\n" not in message.encode()


def use(read):
    with refusal_or_success():
        assert not np.isinf(bind(read(SCHEMA), SCHEMA).values).any()
    with refusal_or_success():
        table = read(None)
        assert not bind(table, infer_schema(table, table)[0]).unseen
    with refusal_or_success():
        assert np.isfinite(read_times(read(None), "a")).all()


def whole_bodies():
    arrow, parquet, npy = io.BytesIO(), io.BytesIO(), io.BytesIO()
    with pa.ipc.new_stream(arrow, TABLE.schema) as writer:
        writer.write_table(TABLE)
    pq.write_table(TABLE, parquet)
    np.save(npy, np.ones((3, 2)))
    texts = [
        json.dumps(TABLE.to_pylist()).encode(),
        b'{"a": 1.5}\n{"b": "x"}\n',
        b"a,b\n1.5,x\n,y\n",
    ]
    bodies = texts + [sink.getvalue() for sink in (arrow, parquet, npy)]
    return list(zip(MEDIA_TYPES, bodies, strict=True))


@seeded
@given(st.sampled_from(whole_bodies()), st.randoms(use_true_random=True))
def test_damaged_bodies(whole, random):
    media_type, body = whole[0], bytearray(whole[1])
    for _ in range(random.randint(1, 3)):
        body[random.randrange(len(body))] = random.randrange(256)
    use(lambda schema: read_body(bytes(body), media_type, schema))


@seeded
@given(st.sampled_from(["", "a,b\n", "a;b\n"]), csv_texts, st.sampled_from([None, ".", ","]))
def test_any_csv(header, rows, decimal):
    use(lambda schema: read_body((header + rows).encode(), "text/csv", schema, decimal=decimal))


@seeded
@given(documents)
def test_any_json(document):
    use(lambda schema: read_body(json.dumps(document).encode(), "application/json", schema))


@seeded
@given(st.lists(st.tuples(objects, objects), max_size=3), st.booleans())
def test_any_python_cells(rows, as_records):
    rows = [{"a": a, "b": b} for a, b in rows] if as_records else rows
    use(lambda schema: as_table(rows, schema))


@seeded
@given(st.sampled_from(["", "text/csv; charset=", "text/csv; charset*="]), st.text())
def test_any_content_type(start, rest):
    use(lambda schema: read_body(b"a,b\n1,x\n", start + rest, schema))
