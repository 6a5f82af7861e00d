"""The time zone of a time column, by its IANA name."""

import re
from functools import cache
from zoneinfo import available_timezones

import pyarrow as pa

from osdre.tables.convert.cells import is_text, share_matching, simplify
from osdre.tables.names import is_among, locate_one

_WHOLE_HOURS = re.compile(r"([+-]\d\d)(?::?00)?")
_IN_UTC = r"(?i).*\d ?(?:z|(?:utc|gmt)(?:\+00:?(?:00)?)?|\+00:?(?:00)?)"


def is_time_zone(name: str) -> bool:
    return name == "UTC" or name in _time_zones()


def zone_of(table: pa.Table, name: str) -> str | None:
    """The zone that a column's type names, or UTC for text that says so in every cell.

    Another offset in text names no zone: -05:00 may be New York's winter, or Lima's whole year.
    """
    if not is_among(name, table.column_names):
        return None
    column = table.column(locate_one(name, table.column_names))
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if pa.types.is_timestamp(kind):
        return _iana_name(kind.tz) if kind.tz else None
    if not (is_text(column) or kind == pa.string_view()) or column.null_count == len(column):
        return None
    is_in_utc = share_matching(simplify(name, column).drop_null(), _IN_UTC) == 1
    return "UTC" if is_in_utc else None


def _iana_name(zone: str) -> str | None:
    """Arrow's name of a zone may be a fixed offset. IANA has those of whole hours."""
    if offset := _WHOLE_HOURS.fullmatch(zone):
        hours = int(offset[1])
        zone = f"Etc/GMT{-hours:+}" if hours else "UTC"  # their signs are POSIX's: west is plus
    return zone if is_time_zone(zone) else None


@cache
def _time_zones() -> set[str]:
    return available_timezones() - {"localtime"}  # which replicas need not agree on
