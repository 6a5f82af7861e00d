import numpy as np
import pytest

from osdre.checks.forecast.threshold import AdaptiveThreshold
from osdre.checks.freshness.gaps import Gaps
from osdre.profiles.repeats import repeated


@pytest.mark.parametrize("windows", [25, 100])
def test_the_threshold_is_passed_about_as_often_as_asked(rng, windows):
    adaptive, passed = AdaptiveThreshold.empty(1), []
    for score in 1.5 + rng.exponential(0.6, 6000):
        threshold = adaptive.level(windows)
        passed.append(score > threshold)
        adaptive.add_draw(score, threshold, passed[-1])
    assert 0.5 < np.mean(passed) * windows < 1.3


@pytest.mark.parametrize("windows", [100, 10_000])
def test_a_long_fault_hardly_moves_the_threshold(rng, windows):
    adaptive = AdaptiveThreshold.empty(1)
    for score in rng.exponential(1, 300):
        adaptive.add_draw(score, np.inf, False)
    before = adaptive.level(windows)
    for _ in range(1500):
        adaptive.add_draw(1000, adaptive.level(windows), True)
    assert before / 1.5 < adaptive.level(windows) < 1.5 * before


def test_rows_of_an_earlier_window_are_known_when_they_come_again(rng):
    first, second = rng.normal(size=(2, 1000, 3))
    calm, recent = repeated(first, None, np.zeros(0, np.uint64))
    again, _ = repeated(np.r_[second, first[:500]], None, recent)
    assert not calm.any()
    assert (again[:1000].mean(), again[1000:].mean()) == pytest.approx((0, 1), abs=0.05)


def test_a_gap_is_usual_once_it_has_come_twice_and_is_forgotten_in_four_weeks():
    gaps, usual = Gaps(), []
    for day, gap in enumerate([10, 10, 500, 10, 400, *[10] * 28]):
        gaps.add(gap, day * 86400, is_normal=False)
        usual.append(gaps.usual)
    assert (usual[:5], usual[-1]) == ([0, 10, 10, 10, 400], 10)
