"""An application's record → one line of JSON.

NumPy, pandas and pydantic are known by their objects' methods, so that none of them is imported.
"""

import dataclasses
import datetime
import enum
from collections.abc import Mapping, Sequence, Set
from decimal import Decimal
from typing import Any

import orjson

MAX_RECORD_BYTES = 2**20
_MAX_DEPTH = 64
_STAMP = b'{"osdre:sent_at":%.6f%b%b\n'
"""It dates a row, however late that arrives, unless the monitor has a time column."""


class BadRecordError(Exception):
    """A record that cannot be sent. The words quote nothing of it, since they go to a log."""


def encode(record: object, sent_at: float | None) -> bytes:
    """A line that ends with a newline, and has no other. NaN and infinities are missing values."""
    try:
        text = orjson.dumps(record, _simpler)
    except TypeError:
        text = orjson.dumps(_plain(record, _MAX_DEPTH))
    if not text.startswith(b"{"):
        raise BadRecordError(f"a {type(record).__name__} is no record; give a dict")
    if len(text) > MAX_RECORD_BYTES:
        raise _too_large()
    if sent_at is None:
        return text + b"\n"
    return _STAMP % (sent_at, b"" if text == b"{}" else b",", text[1:])


def _plain(value: Any, depth: int) -> Any:
    """The slow way, for what orjson refuses: odd keys, long integers and broken Unicode."""
    if depth == 0:
        raise BadRecordError(f"a record holds itself, or is over {_MAX_DEPTH} levels deep")
    if value is None or type(value) in (bool, float):
        return value
    if isinstance(value, enum.Enum):
        return _plain(value.value, depth - 1)
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, int):
        return value if value.bit_length() < 64 else str(value)
    if isinstance(value, dict):
        pairs = list(value.items())  # another thread may be changing it
        return {str(_plain(key, depth - 1)): _plain(each, depth - 1) for key, each in pairs}
    if isinstance(value, list):
        return [_plain(each, depth - 1) for each in value]
    return _plain(_simpler(value), depth - 1)


def _simpler(value: Any) -> Any:
    """A value that JSON has no form for, one step nearer to one."""
    library = type(value).__module__.partition(".")[0]
    if library == "numpy":
        return _of_numpy(value)
    if library == "pandas":
        return _of_pandas(value)
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if hasattr(value, "_asdict"):
        return value._asdict()
    if dataclasses.is_dataclass(value):
        names = [each.name for each in dataclasses.fields(value)]
        return {name: getattr(value, name) for name in names if not name.startswith("_")}
    if hasattr(value, "tolist"):  # tensors, for one
        return value.tolist()
    return _of_python(value)


def _of_python(value: Any) -> Any:
    match value:
        case Mapping():
            return dict(value)
        case bytes() | bytearray() | memoryview():
            return bytes(value).decode(errors="backslashreplace")
        case Set():
            return sorted(value, key=str)
        case Sequence():
            _check_length(len(value))
            return list(value)
        case datetime.date() | datetime.time():
            return value.isoformat()
        case datetime.timedelta():
            return value.total_seconds()
        case Decimal() if value.as_tuple().exponent == 0:  # an id, which a float might round
            return int(value)
        case _ if hasattr(value, "__float__"):
            return float(value)
        case _ if any("__str__" in vars(kind) for kind in type(value).__mro__[:-1]):
            return str(value)  # a UUID, a path or an address
    raise BadRecordError(f"a record holds a {type(value).__name__}, which has no form in JSON")


def _of_numpy(value: Any) -> Any:
    _check_length(value.size)
    # Of nanoseconds, and of the longest floats, `tolist` would not give Python's own type.
    kinds = {"M": "datetime64[us]", "m": "timedelta64[us]", "f": "float64"}
    return value.astype(kinds.get(value.dtype.kind, value.dtype)).tolist()


def _of_pandas(value: Any) -> Any:
    match type(value).__name__:
        case "NAType" | "NaTType":
            return None
        case "DataFrame" if len(value) == 1:
            return value.to_dict("records")[0]
        case "DataFrame":
            raise BadRecordError("a DataFrame is a record only if it has one row; log each alone")
        case "Series" if value.index.inferred_type == "string":
            return value.to_dict()
    return value.tolist() if hasattr(value, "tolist") else _of_python(value)


def _check_length(values: int) -> None:
    """Refuse a huge array before the time is spent to write it."""
    if values > MAX_RECORD_BYTES:
        raise _too_large()


def _too_large() -> BadRecordError:
    return BadRecordError(f"a record is over {MAX_RECORD_BYTES:,} bytes as JSON")
