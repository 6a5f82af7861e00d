import numpy as np
import pytest
from scipy.special import ndtr

from osdre_training.train.diagnostics import diagnose_density, diagnose_pair


def exact(kl, factor=1.0, rows=5000):
    """Log-ratios of two Gaussians at rows of each, times `factor`."""
    rng = np.random.default_rng(0)
    return tuple(factor * rng.normal(sign * kl, np.sqrt(2 * kl), rows) for sign in (-1, 1))


def test_figures_of_an_exact_model():
    found = diagnose_pair(exact(0.5), exact(0.5), rows=30_000)
    assert found.warnings == ()
    assert found.mean_log_ratio == pytest.approx(0.5, abs=3 * found.mean_log_ratio_error)
    assert found.auc == pytest.approx(ndtr(0.5**0.5), abs=0.02)
    assert found.overlap == pytest.approx(2 * ndtr(-0.5), abs=0.03)
    assert found.calibration_slope == pytest.approx(1, abs=0.1)
    assert found.log_normaliser == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize(
    ("training", "held_out", "rows", "words"),
    [
        (exact(50), exact(50), 30_000, "no overlap"),
        (exact(0), exact(0), 30_000, "no better than chance"),
        (exact(0.5, 3), exact(0.5, 3), 30_000, "miscalibrated"),
        (exact(0.5, 0.3), exact(0.5, 0.3), 30_000, "miscalibrated"),
        (exact(3), exact(0.5), 30_000, "overfits"),
        (exact(0.5), exact(0.5), 300, "only 300 rows"),
    ],
)
def test_each_fault_has_its_own_warning(training, held_out, rows, words):
    (warning,) = diagnose_pair(training, held_out, rows).warnings
    assert words in warning


def test_a_density_warns_of_its_normaliser_but_not_of_its_base():
    assert diagnose_density(exact(50), exact(50), 30_000, np.zeros(3), (0.1, 0.01)).warnings == ()
    (warning,) = diagnose_density(exact(0), exact(0), 30_000, np.zeros(3), (0.1, 2.0)).warnings
    assert "normaliser" in warning
