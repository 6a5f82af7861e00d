"""What `osdre init` finds in a table: its time column, and the rules that it has always kept."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import ibis
import numpy as np
import pyarrow as pa

from osdre.schemas.naming import MIN_NAMED_ROWS
from osdre.sql.cells import is_missing, simplified
from osdre.sql.fields import flat_columns
from osdre.sql.table import Fetch
from osdre.sql.times import ISO_TIME
from osdre.tables.convert.calendar import TIME_WORDS, YEAR_1980
from osdre.tables.convert.cells import TEXT, matches
from osdre.tables.infer.time_columns import among_numbers
from osdre.tables.names import words

_LOOKED_AT_ROWS = 2000
_NEARLY_ALL = 0.9
_MAX_VALUES = 12
_OF_KEYS = {"id", "uid", "uuid", "guid", "key", "number", "no"}
_OF_EVENTS = {"created", "event", "occurred", "ordered", "order", "timestamp", "ts", "time"}
_OF_LOADS = {"date", "day", "dt", "inserted", "ingested", "loaded", "received"}
_OF_OTHER_TIMES = {
    *("birth", "born", "dob", "signup", "since", "first", "last", "updated", "modified"),
    *("deleted", "due", "end", "expires", "expiry", "until", "to"),
}
"""Such a column changes with its row, or says nothing of when that came."""


class Suggestion(NamedTuple):
    """The column that dates a table's rows, others that might, and rules that hold so far."""

    time: str | None
    other_times: list[str]
    rules: list[dict[str, Any]]


def suggest(table: ibis.Table, dialect: str, fetch: Fetch) -> Suggestion:
    """It takes two queries: for a few rows, and for counts of all."""
    flat = flat_columns(table, dialect)
    columns = {name: simplified(x) for name, x in flat.items() if not x.type().is_map()}
    if not columns:
        return Suggestion(None, [], [])
    head = fetch(table.select(**columns).limit(_LOOKED_AT_ROWS))
    times = [name for name in columns if _holds_times(name, columns[name], head[name])]
    times.sort(key=lambda name: _time_rank(name, head[name]))
    if not 0 < len(times) < len(columns):
        return Suggestion(None, [], [])

    others = {name: column for name, column in columns.items() if name not in times}
    trials = [x for name in others for x in _trials(name, others[name], head[name], dialect)]
    counts = {f"count{i}": count for i, (_, count) in enumerate(trials)}
    (found,) = fetch(table.aggregate(**counts)).to_pylist() if counts and len(head) else [{}]
    rules: dict[str, dict[str, Any]] = {}
    for (rule, _), rows in zip(trials, found.values(), strict=False):
        if rows == 0:
            rules.setdefault(rule["column"], {}).update(rule)
    return Suggestion(times[0], times[1:], list(rules.values()))


def _holds_times(name: str, column: ibis.Column, cells: pa.ChunkedArray) -> bool:
    kind, present = column.type(), cells.drop_null().combine_chunks()
    if kind.is_timestamp() or kind.is_date():
        return True
    if not len(present):
        return False
    if kind.is_string():
        return bool(np.mean(matches(present.cast(TEXT), ISO_TIME)) > _NEARLY_ALL)
    if pa.types.is_integer(present.type) or pa.types.is_floating(present.type):
        values = np.asarray(present, float)
        is_named = not TIME_WORDS.isdisjoint(words(name))
        return is_named and bool(values.min() > YEAR_1980) and among_numbers(name, values)
    return False


def _time_rank(name: str, cells: pa.ChunkedArray) -> tuple[bool, ...]:
    """The best column is always filled, and is named for when its row's event happened."""
    named, has_gaps = set(words(name)), cells.null_count > (1 - _NEARLY_ALL) * len(cells)
    return has_gaps, bool(named & _OF_OTHER_TIMES), not named & _OF_EVENTS, not named & _OF_LOADS


def _trials(
    name: str, column: ibis.Column, cells: pa.ChunkedArray, dialect: str
) -> Iterator[tuple[dict[str, Any], ibis.Value]]:
    """The rules that a column's first cells keep, each with a count of the rows that break it."""
    kind, present = column.type(), cells.drop_null()
    distinct = [] if kind.is_array() else present.unique().to_pylist()
    is_gap = is_missing(column, dialect)
    if not cells.null_count:
        yield {"column": name, "max_missing": 0}, is_gap.ifelse(1, 0).sum()
    is_key = len(distinct) == len(present) > _MAX_VALUES and not _OF_KEYS.isdisjoint(words(name))
    if is_key and (kind.is_integer() or kind.is_string()):
        yield {"column": name, "unique": True}, column.count() - column.nunique()
    elif kind.is_numeric() and len(present):
        yield {"column": name, "min": 0}, (column < 0).ifelse(1, 0).sum()
    elif kind.is_string() and (values := _few_values(present)):
        is_other = ~is_gap & ~column.isin(values)
        yield {"column": name, "values": values}, is_other.ifelse(1, 0).sum()


def _few_values(cells: pa.ChunkedArray) -> list[str]:
    """A column's values, if they are few and each is common. A rare one may be personal."""
    counts = Counter(str(cell) for cell in cells.to_pylist())
    is_closed = len(counts) <= _MAX_VALUES and min(counts.values(), default=0) >= MIN_NAMED_ROWS
    return sorted(filter(str.strip, counts)) if is_closed else []
