"""The columns within whose values a monitor counts its metrics, where the user has named none.

A fault in a few rows is lost among all the others. It stands out within a value whose rows are
alike, such as one carrier's distances. So a monitor watches the categorical columns that tell most
about the rest. Noise tells nothing, and an id has no value that is common.
"""

from typing import cast

import numpy as np
from scipy.special import rel_entr

from osdre.arrays import Floats, Ints, sampled
from osdre.drift.features.segments import Segments
from osdre.model.manifest import Manifest
from osdre.stats.evidence import bonferroni_threshold, chi_square

WATCHED = "watched"
"""Among the settings of a basis: the columns that the basis before it had chosen."""
MAX_WATCHED_VALUES = 16
"""Of one column. Each is forecast for every hour of the week, though nobody has asked for it."""
_MAX_WATCHED_COLUMNS = 3
_LEAST_NATS = 0.02
"""About what a correlation of 0.2 tells. With less, a value's rows are much like all others."""
_MAX_RARE_SHARE = 0.75
"""A column with more of its rows outside the values that could be watched is like an id."""
_JUDGED_ROWS, _MAX_TARGETS, _NUMBER_LEVELS = 5000, 128, 8
"""These bound the work of choosing: its rows, the columns told about, and a number's bins."""


def watched_columns(reference: Floats, schema: Manifest) -> list[str]:
    """The columns whose values are a monitor's strata: the `by` columns, or else a few of its own.

    Those that an earlier basis had chosen keep their places, and so their history.
    """
    if schema.by:
        return list(schema.by)
    earlier = cast(list[str], schema.settings.get(WATCHED, []))
    told = _information(sampled(reference, _JUDGED_ROWS), schema)
    worthy = [name for name in told if told[name] >= _LEAST_NATS and name not in earlier]
    worthy.sort(key=lambda name: -told[name])
    return [*earlier, *worthy][:_MAX_WATCHED_COLUMNS]


def _information(values: Floats, schema: Manifest) -> dict[str, float]:
    """For each categorical column, the sum of its mutual information with each other column.

    A column is left out if most of its rows have rare values.
    """
    names = [schema.columns[position].name for position in schema.positions("categorical")]
    if not names:
        return {}
    segments = Segments(values, schema, MAX_WATCHED_VALUES, names)
    levels, candidates = {}, []
    for name, own in zip(names, segments(values), strict=True):
        levels[name] = own - own.min()
        if np.mean(own == segments.others[name]) <= _MAX_RARE_SHARE:
            candidates.append(name)
    for position in schema.positions("numeric"):
        if schema.columns[position].part_of is None:
            levels[schema.columns[position].name] = _number_levels(values[:, position])

    targets = [name for name in schema.groups if name in levels][:_MAX_TARGETS]
    bar = bonferroni_threshold(len(candidates) * len(targets))
    return {
        name: sum(_clear_nats(levels[name], levels[x], bar) for x in targets if x != name)
        for name in candidates[:_MAX_TARGETS]
    }


def _number_levels(cells: Floats) -> Ints:
    """Bins of about equal shares, and a last one for the gaps."""
    is_gap = np.isnan(cells)
    if is_gap.all():
        return np.zeros(len(cells), int)
    shares = np.arange(1, _NUMBER_LEVELS) / _NUMBER_LEVELS
    cuts = np.quantile(cells[~is_gap], shares, method="lower")
    return np.where(is_gap, _NUMBER_LEVELS, cuts.searchsorted(cells))


def _clear_nats(ours: Ints, theirs: Ints, bar: float) -> float:
    """The mutual information of two columns' levels, less its bias. It is 0 if it may be chance."""
    shape = ours.max() + 1, theirs.max() + 1
    table = np.bincount(ours * shape[1] + theirs, minlength=shape[0] * shape[1]).reshape(shape)
    down, across = table.sum(axis=1), table.sum(axis=0)
    freedom = np.float64((np.count_nonzero(down) - 1) * (np.count_nonzero(across) - 1))
    g_statistic = 2 * rel_entr(table, np.outer(down, across) / len(ours)).sum()
    if not freedom or chi_square(g_statistic / freedom, np.asarray(freedom)) < bar:
        return 0
    return float(g_statistic - freedom) / (2 * len(ours))
