import collections
import dataclasses
import enum
import json
import types
import uuid
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from osdre.logger.encoding import BadRecordError, encode


class User(pydantic.BaseModel):
    age: int
    password: pydantic.SecretStr


@dataclasses.dataclass
class Point:
    x: object


class Colour(enum.Enum):
    RED = "red"


NOON = "2026-03-01T12:00:00"
VALUES = [
    (np.float32(0.5), 0.5),
    (np.float64(0.1), 0.1),
    (np.longdouble(2), 2),
    (np.int8(3), 3),
    (np.bool_(True), True),
    (np.str_("a"), "a"),
    (np.arange(6.0)[::2], [0, 2, 4]),
    (np.ma.array([1, 2], mask=[0, 1]), [1, None]),
    (np.datetime64(NOON, "ns"), NOON),
    (np.datetime64("NaT", "ns"), None),
    (np.timedelta64(1500, "ms"), 1.5),
    (pd.Timestamp(NOON, tz="Europe/Paris"), f"{NOON}+01:00"),
    (pd.Timedelta(minutes=1), 60),
    (pd.NA, None),
    (pd.NaT, None),
    (pd.Series([1.0, np.nan]), [1, None]),
    (float("nan"), None),
    (float("inf"), None),
    (Decimal("1.50"), 1.5),
    (Decimal("NaN"), None),
    (Decimal(2**60 + 1), 2**60 + 1),
    (2**80, str(2**80)),
    (datetime(2026, 3, 1, 12, tzinfo=UTC), f"{NOON}+00:00"),
    (date(2026, 3, 1), "2026-03-01"),
    (timedelta(seconds=2), 2),
    (uuid.UUID(int=1), "00000000-0000-0000-0000-000000000001"),
    (PurePosixPath("/a"), "/a"),
    (Colour.RED, "red"),
    ({"b", "a"}, ["a", "b"]),
    ((1, 2), [1, 2]),
    (b"caf\xc3\xa9 \xff", "café \\xff"),
    ("half \ud83d\n", "half ?\n"),
    ({1: "a", Colour.RED: "b", np.int64(2): "c"}, {"1": "a", "red": "b", "2": "c"}),
    (User(age=3, password="hunter2"), {"age": 3, "password": "**********"}),
    (Point(Decimal(1)), {"x": 1}),
]


@pytest.mark.parametrize("other_key", ["plain", 7])  # the fast way, and the slow one
def test_values_become_what_a_user_expects(other_key):
    for value, expected in VALUES:
        assert json.loads(encode({"x": value, other_key: 0}, None))["x"] == expected, repr(value)


def test_whatever_has_named_fields_is_a_record():
    pair = collections.namedtuple("Pair", "x")(1)
    others = types.MappingProxyType({"x": 1}), pd.Series({"x": 1}), pd.DataFrame({"x": [1]})
    for record in Point(1), pair, *others:
        assert json.loads(encode(record, 2.5)) == {"osdre:sent_at": 2.5, "x": 1}


def test_what_is_no_record_is_refused():
    cycle = {}
    cycle["a"] = cycle["b"] = [cycle, cycle]
    huge = [{"x": "a" * 2**20}, {"x": np.zeros(10**7)}, {"x": range(10**12)}]
    for record in None, "{}", [{}], cycle, {"x": object()}, {"x": iter([1])}, *huge:
        with pytest.raises(BadRecordError):
            encode(record, 0)


CELLS = st.none() | st.booleans() | st.integers(-(2**62), 2**62) | st.text()


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.dictionaries(st.text(), st.recursive(CELLS, st.lists, max_leaves=4), max_size=3))
def test_any_json_is_one_line_that_reads_back(record):
    (line,) = encode(record, 1).splitlines()
    assert json.loads(line) == {"osdre:sent_at": 1} | record
