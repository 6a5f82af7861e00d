"""What a result is of, and how it was made, for its report to say."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from osdre.tables.messages import without_secrets
from osdre.tables.read.sources import FileName, Source

_LIBRARIES = {
    "pandas": "pandas",
    "polars": "Polars",
    "pyarrow": "PyArrow",
    "numpy": "NumPy",
    "pyspark": "Spark",
    "duckdb": "DuckDB",
}


@dataclass(frozen=True)
class Scope:
    """The tables behind a result, the options, and what was left out. Any part may be unknown."""

    table: str | None = None
    """The name or the kind of the table that was judged."""
    period: str | None = None
    reference: str | None = None
    reference_rows: int | None = None
    reference_period: str | None = None
    options: Mapping[str, object] = field(default_factory=dict)
    left_out: Sequence[str] = ()
    """The columns that were not judged."""
    notices: Sequence[str] = ()
    """What was decided for the user."""


def table_name(table: object) -> str | None:
    """A file's address without its secrets, or else the kind of table, if that is known."""
    if isinstance(table, FileName):
        table = table.address
    if isinstance(table, str | os.PathLike):
        return "standard input" if table == "-" else without_secrets(os.fspath(table))
    if isinstance(table, Source):
        return None
    kind = type(table)
    library = _LIBRARIES.get(kind.__module__.partition(".")[0].lstrip("_"))
    return f"a {library} {kind.__name__}" if library else f"a table of type {kind.__name__}"


def period_in_words(first: float, last: float, timezone: str | None) -> str | None:
    """Of two times in seconds since 1970. None if a calendar has no place for one of them."""
    zone = ZoneInfo(timezone) if timezone else UTC
    try:
        start, end = (datetime.fromtimestamp(time, zone) for time in (first, last))
    except (OverflowError, OSError, ValueError):
        return None
    return f"{start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} ({zone})"
