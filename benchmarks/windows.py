"""Window drift as `Model.drift` computes it, less the network, which it does not use."""

import numpy as np
from scipy.signal import lfilter

from osdre.drift.baseline import Baseline
from osdre.drift.reweighting.view import Standard
from osdre.drift.window import window_drift
from osdre.tables import as_table, bind, infer_schema


def drift_against(reference, seed=0, **options):
    """A function from a window to its drift."""
    table = as_table(reference)
    schema, _ = infer_schema(table, **options)
    baseline = Baseline.fit(bind(table, schema).values, schema, seed)
    return lambda window: window_drift(baseline, schema, bind(as_table(window, schema), schema))


def autoregressive(rows, phi, rng, columns=10):
    """Stationary AR(1) columns of unit variance."""
    noise = rng.normal(size=(rows, columns)) * np.sqrt(1 - phi**2)
    return lfilter([1], [1, -phi], noise, axis=0, zi=phi * rng.normal(size=(1, columns)))[0]


def standard_of(reference, seed=0):
    """A reference ready for weights, a function from a table to its values, and the rows kept."""
    schema, _ = infer_schema(as_table(reference))

    def values(table):
        return bind(as_table(table, schema), schema).values

    baseline = Baseline.fit(values(reference), schema, seed)
    return Standard(baseline), values, baseline.rows_among(values(reference), seed)
