"""The body of a request to a model, or of its response, in any of the three protocols → columns.

The content type is not read: KServe gives a response that of its request.
"""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from osdre.errors import InputError, TooLargeError
from osdre.http.events.envelopes import MAX_EVENT_BYTES
from osdre.http.v2.protocol import Input
from osdre.http.v2.tensors import cells_of
from osdre.tables.limits import check_body_shape
from osdre.tables.read.formats.json import parse_body

UNNAMED = ""
"""The name of the one column of a payload whose rows are lists, or single values."""
Columns = dict[str, list[Any]]

_GZIP = b"\x1f\x8b"
_BODIES = "instances", "predictions", "inputs", "outputs", "jsonData"


@dataclass(frozen=True)
class Payload:
    """The cells of each column, and what a body says beside them."""

    columns: Columns = field(default_factory=dict)
    """A model's error has none."""
    id: str | None = None
    version: str | None = None
    has_tensors: bool = False
    """Whether the names are those of tensors, of which one may be a whole matrix."""


def unfit(problem: str) -> InputError:
    """Its words are logged, so they name columns and counts, and no cells."""
    return InputError(problem, code="unfit_event")


def read_payload(data: bytes) -> Payload:
    return payload_of(*read_document(data))


def read_document(data: bytes) -> tuple[Any, bytes]:
    """A body's JSON, and the binary tensors after it. Loggers pass on no header that says where."""
    try:
        if data.startswith(_GZIP):  # KServe logs the bytes as they passed
            data = zlib.decompressobj(wbits=31).decompress(data, MAX_EVENT_BYTES + 1)
            if len(data) > MAX_EVENT_BYTES:
                raise TooLargeError(f"the event expands to over {MAX_EVENT_BYTES >> 20} MiB")
        end = len(data)
        if b'"binary_data_size"' in data:
            end = json.JSONDecoder().raw_decode(data.decode("latin-1"))[1]
        return parse_body(data[:end]), data[end:]
    except (RecursionError, ValueError, zlib.error):
        raise unfit("the event's data is not JSON; log a model's REST port, not gRPC") from None


def payload_of(document: Any, binary: bytes = b"") -> Payload:
    try:
        return _payload(document, binary)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        raise unfit(
            "the event's data is not a whole message of KServe's protocol v1 or v2, or of Seldon's"
        ) from None


def _payload(document: Any, binary: bytes) -> Payload:
    if not isinstance(document, dict):
        return Payload(_of_rows(document))
    id, version = (_text(document.get(name)) for name in ("id", "model_version"))
    content = next((document[name] for name in _BODIES if name in document), None)
    if content is None:
        return Payload(_of_other(document))
    if isinstance(content, list) and content and _is_tensor(content[0]):
        return Payload(_of_tensors(content, memoryview(binary)), id, version, has_tensors=True)
    if isinstance(content, dict):
        if not content.keys().isdisjoint(_BODIES):
            return _payload(content, binary)
        if all(isinstance(cells, list) for cells in content.values()):
            return Payload(content, id, version)
    return Payload(_of_rows(content if isinstance(content, list) else [content]), id, version)


def _of_other(document: dict[str, Any]) -> Columns:
    """Seldon's own forms, an error, or the one record of a server that has no protocol."""
    match document:
        case {"error": _} | {"status": {"status": "FAILURE" | 1}}:
            return {}
        case {"data": {"ndarray": list(rows)} as data}:
            return _of_matrix(rows, data.get("names"))
        case {"data": {"tensor": {"values": list(values)} as tensor} as data}:
            return _of_matrix(_shaped(values, tensor.get("shape") or [-1]), data.get("names"))
        case {"strData": str(text)}:
            return {UNNAMED: [text]}
        case {"data": dict()} | {"binData": _}:
            raise unfit("Seldon's tftensor and binData are not read; send ndarray or tensor")
    return _of_rows([document])


def _of_rows(rows: list[Any]) -> Columns:
    if not isinstance(rows, list):
        raise TypeError
    if not (rows and isinstance(rows[0], Mapping)):
        return {UNNAMED: rows}
    names = dict.fromkeys(chain.from_iterable(rows))
    check_body_shape(len(rows), len(names))
    return {name: [row.get(name) for row in rows] for name in names}


def _of_matrix(rows: list[Any], names: list[str] | None) -> Columns:
    if not (names and rows):
        return _of_rows(rows)
    if not isinstance(rows[0], list):
        rows = [[cell] for cell in rows] if len(names) == 1 else [rows]
    if set(map(len, rows)) != {len(names)}:
        raise unfit(f"the event has {len(names):,} names, and a row of another length")
    return {str(name): [row[i] for row in rows] for i, name in enumerate(names)}


def _is_tensor(entry: Any) -> bool:
    return isinstance(entry, dict) and entry.keys() >= {"name", "shape", "datatype"}


def _of_tensors(tensors: list[dict[str, Any]], binary: memoryview) -> Columns:
    """Numbers in JSON stay as they were written. As FP32, 0.1 would not be the reference's 0.1."""
    columns, start = {}, 0
    for tensor in tensors:
        if (cells := tensor.get("data")) is None:
            flat = {"shape": [int(np.prod(tensor["shape"]))]}
            own = Input.model_validate(tensor | flat)
            cells = cells_of(own, binary[start : (start := start + (own.binary_size or 0))])
            cells = cells.tolist()
        columns[str(tensor["name"])] = _shaped(cells, tensor["shape"] or [1])
    return columns


def _shaped(cells: list[Any], shape: list[int]) -> list[Any]:
    """A tensor's rows. Each is one value, or a flat list."""
    array = np.array(cells, object).reshape(shape)
    if not array.size:
        return []
    matrix = array.reshape(len(array), -1)
    rows: list[Any] = (matrix[:, 0] if matrix.shape[1] == 1 else matrix).tolist()
    return rows


def _text(value: object) -> str | None:
    return str(value) if isinstance(value, str | int) and value != "" else None
