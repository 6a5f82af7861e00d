"""Whether an ordered reference has a cycle that is worth giving as a context."""

import numpy as np

from osdre.arrays import Floats
from osdre.stats.dependence import centred_ranks
from osdre.tables.convert.calendar import CALENDAR_PARTS, DAY, calendar_part
from osdre.tables.messages import quoted
from osdre.tables.schema import Schema

_CYCLE_DAYS = {"hour": 1, "weekday": 7, "month": 365}
_LEAST_TURNS, _MAX_COLUMNS = 2, 32
_CLEAR = 0.1
"""The share of a column's variance that comes back with each turn."""


def cycle_notices(values: Floats, schema: Schema, times: Floats | None) -> list[str]:
    scalars = [i for i in schema.positions("numeric") if schema.columns[i].part_of is None]
    for i in scalars[:_MAX_COLUMNS] if schema.ordered and not schema.given else ():
        ranks = centred_ranks(values[:, i])
        if not ranks.any():
            continue
        found = f"column {quoted(schema.columns[i].name)} has a cycle"
        hint = "drift within it is hard to see, unless you add --given"
        for part, days in _CYCLE_DAYS.items() if times is not None else ():
            assert times is not None
            if np.ptp(times) > _LEAST_TURNS * days * DAY and _recurs(ranks, part, times) > _CLEAR:
                return [f"{found} that follows the {part}; {hint} {part}"]
        if times is None and (period := _period(ranks)):
            return [f"{found} of about {period:,} rows; {hint} with the columns that drive it"]
    return []


def _recurs(ranks: Floats, part: str, times: Floats) -> float:
    """The covariance of a part's means in alternate turns, which a slow swing does not share."""
    codes, is_odd = calendar_part(part, times).astype(int), times // (_CYCLE_DAYS[part] * DAY) % 2
    size = CALENDAR_PARTS[part]
    cells = codes + size * is_odd.astype(int)
    sums, rows = (np.bincount(cells, each, 2 * size).reshape(2, -1) for each in (ranks, None))
    means = sums - rows * sums.sum(axis=1, keepdims=True) / rows.sum(axis=1, keepdims=True).clip(1)
    means /= rows.clip(1)
    return float(means.prod(axis=0) @ rows.sum(axis=0) / np.square(ranks).sum())


def _period(ranks: Floats) -> int:
    """A lag at which the autocorrelation, having turned negative, is high again and again."""
    spectrum = np.abs(np.fft.rfft(ranks, 2 * len(ranks))) ** 2
    correlation = np.fft.irfft(spectrum)[: len(ranks) // 2] / np.square(ranks).sum()
    start = int(np.argmax(correlation < 0))
    later = correlation[start : len(ranks) // 8]
    if not start or not len(later):
        return 0
    lag = start + int(later.argmax())
    return lag if correlation[[lag, 2 * lag, 3 * lag]].min() > 2 * _CLEAR else 0
