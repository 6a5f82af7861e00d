"""Messages as producers and connectors really write them."""

import base64
import io
import json
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import fastavro
import pytest

from osdre.kafka.avro import AvroReader
from osdre.kafka.decoding import decode
from tests.streams import refusal

ROW = {"amount": 42.5, "country": "DE"}
AVRO = {
    "type": "record",
    "name": "order",
    "fields": [
        {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {
            "name": "amount",
            "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        },
        {"name": "country", "type": ["null", "string"]},
    ],
}


def as_json(value):
    return json.dumps(value).encode()


def framed(schema_id, payload):
    return b"\0" + schema_id.to_bytes(4) + payload


@contextmanager
def registry(status=200):
    """A schema registry on loopback that has schema 7, and gives the credentials that it got."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.headers["Authorization"])
            code = status if self.path.partition("?")[0] == "/schemas/ids/7" else 404
            found = {"schema": json.dumps(AVRO)}
            body = as_json(found if code == 200 else {"error_code": code, "message": "no"})
            self.send_response(code)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://me:secret@127.0.0.1:{server.server_port}", seen
        server.shutdown()


@pytest.mark.parametrize(
    "value",
    [
        as_json(ROW),
        framed(123, as_json(ROW)),
        as_json({"schema": None, "payload": ROW}),
        as_json({"schema": {"type": "struct", "fields": [{"field": "amount"}]}, "payload": ROW}),
    ],
)
def test_json_is_read_in_each_wrapping(value):
    assert decode(value) == ROW


@pytest.mark.parametrize("value", [None, as_json({"schema": None, "payload": None})])
def test_a_tombstone_is_no_row_and_no_fault(value):
    assert decode(value) is None


def test_connects_dates_and_decimals_are_what_its_schema_says():
    kinds = {"day": "Date", "at": "Timestamp", "amount": "Decimal"}
    fields = [
        {
            "field": name,
            "name": f"org.apache.kafka.connect.data.{kind}",
            "parameters": {"scale": "2"},
        }
        for name, kind in kinds.items()
    ]
    amount = base64.b64encode((-4250).to_bytes(2, signed=True)).decode()
    payload = {"day": 19_723, "at": 1_704_067_201_000, "amount": amount}
    assert decode(as_json({"schema": {"fields": fields}, "payload": payload})) == {
        "day": "2024-01-01",
        "at": "2024-01-01T00:00:01+00:00",
        "amount": "-42.50",
    }


def test_avro_is_read_with_its_registry():
    row = {"at": datetime(2024, 1, 1, tzinfo=UTC), "amount": Decimal("42.50"), "country": None}
    fastavro.schemaless_writer(written := io.BytesIO(), AVRO, row)
    message = framed(7, written.getvalue())
    with refusal("needs_registry"):
        decode(message)
    with registry() as (url, seen):
        avro = AvroReader(url)
        expected = {"at": "2024-01-01T00:00:00+00:00", "amount": "42.50", "country": None}
        assert [decode(message, avro) for _ in range(3)] == [expected] * 3
        assert seen == [f"Basic {base64.b64encode(b'me:secret').decode()}"]
        with refusal("unreadable_table"):
            decode(message[:8], avro)
        with refusal("unsupported_format"):
            decode(framed(8, written.getvalue()), avro)


def test_a_registry_that_refuses_is_no_fault_of_the_message():
    with registry(401) as (url, _), refusal("unreachable") as caught:
        decode(framed(7, b"\2"), AvroReader(url))
    assert ("401" in str(caught.value), "secret" in str(caught.value)) == (True, False)


def test_half_an_emoji_does_not_cost_the_message():
    assert decode(rb'{"amount": 1, "note": "\ud83d"}') == {"amount": 1, "note": "\ud83d"}
