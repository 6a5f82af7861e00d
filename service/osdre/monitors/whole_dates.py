"""Dates with no time of day, on the clock of a monitor's zone."""

import numpy as np
import pyarrow as pa

from osdre.arrays import Floats
from osdre.profiles.periods import Periods
from osdre.tables.convert.calendar import DAY
from osdre.tables.convert.cells import is_text, share_matching, simplify
from osdre.tables.names import is_among, locate_one


def in_own_days(table: pa.Table, name: str, seconds: Floats, timezone: str) -> Floats:
    """The times of a column, with each date moved into that day of a zone.

    A date is read as midnight in UTC, which to the west is still the day before.
    """
    if timezone == "UTC" or (seconds % DAY > 0).any() or not is_among(name, table.column_names):
        return seconds
    cells = table.column(locate_one(name, table.column_names))
    if is_text(cells):
        are_dates = share_matching(simplify(name, cells), r"[^:]*[-/. ][^:]*") == 1
    else:
        are_dates = pa.types.is_date(cells.type)
    if not are_dates:
        return seconds
    days, places = np.unique(np.nan_to_num(seconds) // DAY, return_inverse=True)
    starts = np.array([Periods(DAY, timezone).bounds(day)[0] for day in days.tolist()])
    return np.asarray(np.maximum(seconds, starts[places]))
