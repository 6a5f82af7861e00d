"""A message's bytes → its record: from JSON, plain or in its usual wrappings, or from Avro."""

import base64
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from osdre.errors import InputError, OsdreError
from osdre.tables.read.formats.json import parse_body, parse_message

Record = dict[str, Any]
Avro = Callable[[int, bytes], object]
"""Gives the value of a framed message, from the id of its schema and its bytes."""

_FRAME_BYTES = 5
"""Confluent's framing: a zero byte, and then the schema's id in four."""
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_CONNECT = "org.apache.kafka.connect.data."


def decode(value: bytes | None, avro: Avro | None = None) -> Record | None:
    """A message's record. None for a tombstone, which deletes a key and is no row."""
    if value is None:
        return None
    is_framed = value[:1] == b"\0" and len(value) > _FRAME_BYTES
    try:
        found = _parse(value[_FRAME_BYTES:] if is_framed else value)
    except (ValueError, OsdreError):
        found = value
    if is_framed and not isinstance(found, dict):
        if avro is None:
            raise InputError(
                "it is not JSON, and has a schema's id; if it is Avro, give --schema-registry",
                code="needs_registry",
            )
        found = avro(int.from_bytes(value[1:_FRAME_BYTES]), value)
    if isinstance(found, dict) and found.keys() == {"schema", "payload"}:
        if found["payload"] is None:
            return None
        found = _from_connect(found["schema"], found["payload"])
    if not isinstance(found, dict):
        raise InputError("it is not a JSON object", code="not_a_record")
    return found


def _parse(content: bytes) -> Any:
    """The quick parser reads nearly all messages, and the lenient one is tried on the rest."""
    try:
        return parse_body(content)
    except (ValueError, OsdreError):
        return parse_message(content)


def _from_connect(schema: Any, payload: Any) -> Any:
    """The payload of Kafka Connect's envelope, whose schema says which numbers stand for what."""
    try:
        for field in (schema or {}).get("fields", ()):
            if (cell := payload.get(field["field"])) is not None:
                payload[field["field"]] = _logical_value(field, cell)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError("its payload does not fit its schema", code="unreadable_table") from error
    return payload


def _logical_value(field: dict[str, Any], cell: Any) -> Any:
    if field.get("type") == "struct" and isinstance(cell, dict):
        return _from_connect(field, cell)
    match field.get("name", "").removeprefix(_CONNECT):
        case "Date":
            return (_EPOCH + timedelta(days=cell)).date().isoformat()
        case "Timestamp":
            return (_EPOCH + timedelta(milliseconds=cell)).isoformat()
        case "Decimal" if isinstance(cell, str):
            unscaled = int.from_bytes(base64.b64decode(cell), signed=True)
            return f"{Decimal(unscaled).scaleb(-int(field['parameters']['scale']))}"
    return cell
