import numpy as np
import pytest

from benchmarks.windows import autoregressive, baseline_of
from osdre.drift.comparison import Comparison
from osdre.drift.online.detector import Detector, unsupported_rate
from osdre.drift.online.filters import MEMORIES, Filters, Memory


def fitted(values, log_ratio=None, **options):
    baseline, _, kept = baseline_of(values, **options)
    return baseline, Detector(baseline, log_ratio and log_ratio(values[kept]))


def scores(baseline, detector, values, log_ratio=None):
    return detector.read(baseline.encoder(values).phi, log_ratio, None).scores


def alarms(baseline, detector, values, apart):
    found = scores(baseline, detector, values)
    peaks = np.maximum.reduceat(found, np.flatnonzero(found <= detector.calm))
    return np.sum(peaks > detector.threshold(apart))


def test_filters_follow_their_recursions_across_batches(rng):
    phi, gains = rng.normal(size=(50, 3)), rng.normal(size=50)
    filters = Filters(np.array([0, 2]), 3)
    first, memory = filters(phi[:20], gains[:20], Memory.empty(3))
    found = np.hstack([first, filters(phi[20:], gains[20:], memory)[0]])
    means, cusum = np.zeros((3, 3)), 0
    for row in range(50):
        means += (phi[row] - means) / MEMORIES[:, None]
        cusum = max(cusum + gains[row], 0)
        norms = np.c_[(means[:, :2] ** 2).sum(axis=1), means[:, 2] ** 2]
        np.testing.assert_allclose(found[:, row], [*norms.ravel(), cusum], atol=1e-12)


@pytest.mark.parametrize(("phi", "shift"), [(0, 0), (0, 0.02), (0.9, 0)])
def test_false_alarms_come_at_about_the_rate_asked_for(rng, phi, shift):
    baseline, detector = fitted(autoregressive(6000, phi, rng, 3), ordered=phi > 0)
    stream = autoregressive(100_000, phi, rng, 3) + shift
    assert 50 <= alarms(baseline, detector, stream, 1000) <= 200


def test_a_short_ordered_reference_alarms_no_more_often_than_asked(rng):
    count = 0
    for _ in range(15):  # the rate is a promise over references
        baseline, detector = fitted(autoregressive(4000, 0.9, rng, 3), ordered=True)
        count += alarms(baseline, detector, autoregressive(20_000, 0.9, rng, 3), 10_000)
    assert count <= 1.5 * 15 * 20_000 / 10_000
    assert "one in 8,000 rows" in unsupported_rate(baseline, 10_000)[0]
    assert not unsupported_rate(baseline, 5000)


def test_a_pair_models_cusum_is_quicker_on_its_own_drift(rng):
    def log_ratio(values):
        return 0.4 * values[:, 0] - 0.08

    reference = rng.normal(size=(3000, 8))
    (baseline, alone), (_, paired) = fitted(reference), fitted(reference, log_ratio)
    delays = np.zeros(2)
    for values in rng.normal(0.4 * np.eye(8)[0], size=(20, 2000, 8)):
        for i, (detector, ratio) in enumerate([(alone, None), (paired, log_ratio(values))]):
            over = scores(baseline, detector, values, ratio) > detector.threshold(1e5)
            delays[i] += np.argmax([*over, True])
    assert delays[1] < 0.75 * delays[0]


def test_a_constant_table_alarms_only_when_it_moves():
    baseline, detector = fitted(np.full((500, 2), 7.5))
    found = scores(baseline, detector, np.r_[np.full((500, 2), 7.5), np.full((20, 2), 9.0)])
    assert 500 <= np.argmax(found > detector.threshold(1e5)) < 510


def test_blame_names_a_moved_a_missing_and_a_pair_of_columns(rng):
    baseline, _ = fitted(rng.normal(size=(2000, 6)))
    moved, missing, paired = rng.normal(size=(3, 80, 6))
    moved[:, 4] += 1
    missing[::2, 2] = np.nan
    paired[:, 3] = paired[:, 1]
    compared = (Comparison(baseline, baseline.encoder(x), True) for x in (moved, missing, paired))
    named = [[column.name for column in each.moved()] for each in compared]
    assert named == [["x4"], ["x2"], ["x1", "x3"]]
