"""The quick ways of working through a window give what the plain ones do."""

import numpy as np
import pytest

from osdre import arrays, baseline
from osdre.drift.features.components import clipped
from osdre.drift.features.scores import BoundedScores
from osdre.drift.online.filters import MEMORIES, Filters, Memory, moving_average
from osdre.tables.convert.scores import NormalScores

COLUMNS = {
    "normal": lambda x: x,
    "skewed": lambda x: np.exp(5 * x),
    "tied": np.rint,
    "gaps": lambda x: np.where(x > 0.5, np.nan, x),
    "far from 0": lambda x: 1e15 + x,
    "huge": lambda x: 1e300 * x,
    "tiny": lambda x: 1e-300 * x,
    "float32": lambda x: x.astype(np.float32),
}


@pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
def test_bounded_scores_are_the_normal_scores(column, rng):
    reference, window = column(rng.normal(size=(2000, 3))), column(3 * rng.normal(size=(9000, 3)))
    window[:4] = np.array([np.nan, np.inf, -np.inf, 0])[:, None]
    window[4:1004] = reference[:1000]
    expected = clipped(NormalScores.fit(reference)(window))
    np.testing.assert_allclose(BoundedScores(reference)(window), expected, atol=1e-6)


@pytest.mark.parametrize("shape", [(0, 3), (5, 0)])
def test_bounded_scores_of_nothing(shape, rng):
    assert BoundedScores(rng.normal(size=(100, shape[1])))(np.zeros(shape)).shape == shape


@pytest.mark.parametrize("rows", [1, 16, 17, 512, 513, 3000])
def test_filters_are_moving_averages(rows, rng):
    phi, before = rng.normal(size=(rows, 5)).astype(np.float32), rng.normal(size=(3, 5))
    statistics, memory = Filters(np.array([0, 2]), 5)(phi, np.zeros(rows), Memory(before))
    for i, length in enumerate(MEMORIES):
        means = moving_average(phi, length, before[i])
        norms = np.add.reduceat(means**2, [0, 2], axis=1).T
        np.testing.assert_allclose(statistics[2 * i : 2 * i + 2], norms, rtol=1e-4, atol=1e-6)
        np.testing.assert_allclose(memory.means[i], means[-1], atol=1e-5)


def test_the_size_of_blocks_changes_no_drift(rng, monkeypatch):
    reference, window = rng.normal(size=(2, 4000, 4))
    window[:, 1] = 0.6 * window[:, 0] + 0.8 * window[:, 1]
    window[:, 2] += 0.3
    found = []
    for size in 1, 2**30:
        monkeypatch.setattr(arrays, "_BLOCK_BYTES", size)
        found.append(baseline(reference).drift(window))
    small, whole = found
    assert small.kl_interval == pytest.approx(whole.kl_interval, rel=1e-4)
    assert small.p_value == pytest.approx(whole.p_value, rel=1e-3)
    assert small.blamed_rows[:5] == whole.blamed_rows[:5]
