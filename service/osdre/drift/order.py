"""A check that rows which are treated as independent look it."""

import numpy as np
from scipy.stats import rankdata

from osdre.arrays import Floats
from osdre.tables.schema import Schema

DEPENDENT = 0.15
"""From this correlation between neighbours on, p-values for independent rows are clearly off."""
_ROWS_CHECKED, _CELLS_CHECKED = 20_000, 5_000_000
_MIN_PAIRS = 9


def undeclared_order(values: Floats, schema: Schema) -> list[str]:
    """A warning if rows that were not declared as ordered resemble their neighbours."""
    if schema.ordered:
        return []
    values = values[: min(_ROWS_CHECKED, _CELLS_CHECKED // values.shape[1])]
    ranks = rankdata(np.nan_to_num(values, nan=-np.inf), axis=0)
    ranks -= ranks.mean(axis=0)
    correlation = supported_correlation(ranks, ranks[1:] * ranks[:-1])
    worst = int(np.abs(correlation).argmax())
    if abs(correlation[worst]) < max(DEPENDENT, 5 / np.sqrt(len(values))):
        return []
    return [
        f'neighbouring rows depend on each other (column "{schema.columns[worst].group}" has '
        f"autocorrelation {correlation[worst]:.2f}); unless the file is merely sorted, train with "
        "--ordered or --time, or expect false alarms"
    ]


def supported_correlation(series: Floats, products: Floats) -> Floats:
    """Of centred series, from their neighbours' products. It is 0 if it rests on a few pairs.

    In a column that is nearly constant, two odd cells that meet by luck would give about 0.5.
    """
    total = products.sum(axis=0)
    supported = total**2 > _MIN_PAIRS * (products**2).sum(axis=0)
    return np.asarray(supported * total / ((series**2).sum(axis=0) + 1e-9))
