"""Window drift as `Model.drift` computes it, with the parts in reach."""

import numpy as np
from scipy.signal import lfilter

from osdre.drift.baseline import Baseline, sample_rows
from osdre.drift.divergence.ratio import DensityRatio
from osdre.drift.window import compare, window_drift
from osdre.tables import as_table, bind, infer_schema
from osdre.tables.convert.text.vocabulary import Vocabulary


def baseline_of(reference, seed=0, **options):
    """A baseline, a function from a table to its rows, and the places of the rows that it kept."""
    schema, _ = infer_schema(as_table(reference), **options)

    def rows(table):
        return bind(as_table(table, schema), schema)

    bound = rows(reference)
    sample = sample_rows(bound.values, schema.ordered, np.random.default_rng(seed))
    words = {name: Vocabulary.of(texts.take(sample)) for name, texts in bound.texts.items()}
    baseline = Baseline(bound.values[sample], schema, words=words)
    return baseline, rows, sample[baseline.kept]


def drift_against(reference, seed=0, **options):
    """A function from a window to its drift."""
    baseline, bound, _ = baseline_of(reference, seed, **options)
    return lambda window: window_drift(compare(baseline, rows := bound(window)), rows)


def ratio_of(baseline, values):
    return DensityRatio(baseline.design, baseline.encoder(values))


def autoregressive(rows, phi, rng, columns=10):
    """Stationary AR(1) columns of unit variance."""
    noise = rng.normal(size=(rows, columns)) * np.sqrt(1 - phi**2)
    return lfilter([1], [1, -phi], noise, axis=0, zi=phi * rng.normal(size=(1, columns)))[0]
