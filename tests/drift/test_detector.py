import numpy as np
import pytest

from benchmarks.windows import autoregressive
from osdre.drift.baseline import Baseline
from osdre.drift.online.blame import blame
from osdre.drift.online.detector import Detector
from osdre.drift.online.filters import MEMORIES, Filters, Memory
from osdre.drift.online.thresholds import Thresholds
from osdre.tables import as_table, infer_schema


def fitted(values, log_ratio=None, **options):
    schema, _ = infer_schema(as_table(values), **options)
    baseline = Baseline.fit(values, schema)
    return schema, baseline, Detector.fit(baseline, log_ratio and log_ratio(baseline.values))


def scores(baseline, detector, values, log_ratio=None):
    return detector.read(detector.signals(baseline, values, log_ratio), None).scores


def test_filters_follow_their_recursions_across_batches(rng):
    phi, gains, filters = rng.normal(size=(50, 3)), rng.normal(size=50), Filters(np.array([0, 2]))
    first, memory = filters(phi[:20], gains[:20], Memory.empty(3))
    found = np.hstack([first, filters(phi[20:], gains[20:], memory)[0]])
    means, cusum = np.zeros((3, 3)), 0
    for row in range(50):
        means += (phi[row] - means) / MEMORIES[:, None]
        cusum = max(cusum + gains[row], 0)
        norms = np.c_[(means[:, :2] ** 2).sum(axis=1), means[:, 2] ** 2]
        np.testing.assert_allclose(found[:, row], [*norms.ravel(), cusum], atol=1e-12)


def test_thresholds_of_exponential_scores_are_logarithms(rng):
    thresholds = Thresholds.fit([rng.exponential(size=100_000)])
    for rows in (100, 10_000, 1_000_000):
        assert thresholds.at(rows) == pytest.approx(np.log(rows), rel=0.1)


@pytest.mark.parametrize(("phi", "shift"), [(0, 0), (0, 0.02), (0.9, 0)])
def test_false_alarms_come_at_about_the_rate_asked_for(rng, phi, shift):
    _, baseline, detector = fitted(autoregressive(6000, phi, rng, 3), ordered=phi > 0)
    found = scores(baseline, detector, autoregressive(100_000, phi, rng, 3) + shift)
    peaks = np.maximum.reduceat(found, np.flatnonzero(found <= detector.thresholds.calm))
    assert 50 <= np.sum(peaks > detector.thresholds.at(1000)) <= 200


def test_a_pair_models_cusum_is_quicker_on_its_own_drift(rng):
    def log_ratio(values):
        return 0.4 * values[:, 0] - 0.08

    reference = rng.normal(size=(3000, 8))
    (_, baseline, alone), (*_, paired) = fitted(reference), fitted(reference, log_ratio)
    delays = np.zeros(2)
    for values in rng.normal(0.4 * np.eye(8)[0], size=(20, 2000, 8)):
        for i, (detector, ratio) in enumerate([(alone, None), (paired, log_ratio(values))]):
            over = scores(baseline, detector, values, ratio) > detector.thresholds.at(1e5)
            delays[i] += np.argmax([*over, True])
    assert delays[1] < 0.75 * delays[0]


def test_a_constant_table_alarms_only_when_it_moves():
    _, baseline, detector = fitted(np.full((500, 2), 7.5))
    found = scores(baseline, detector, np.r_[np.full((500, 2), 7.5), np.full((20, 2), 9.0)])
    assert 500 <= np.argmax(found > detector.thresholds.at(1e5)) < 510


def test_blame_names_a_moved_a_missing_and_a_pair_of_columns(rng):
    schema, baseline, _ = fitted(rng.normal(size=(2000, 6)))
    moved, missing, paired = rng.normal(size=(3, 80, 6))
    moved[:, 4] += 1
    missing[::2, 2] = np.nan
    paired[:, 3] = paired[:, 1]
    named = [[c.name for c in blame(baseline, schema, rows)] for rows in (moved, missing, paired)]
    assert named == [["x4"], ["x2"], ["x1", "x3"]]
