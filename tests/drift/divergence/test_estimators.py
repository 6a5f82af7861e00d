import numpy as np
import pytest
from scipy import integrate, stats

from osdre.drift.divergence import mixture, normal, remainder


def test_the_mixture_paths_left_out_terms_match_refitting(rng):
    x, t = rng.normal(0.3, size=(30, 4)), 0.4
    delta, n = x.mean(axis=0), len(x)
    residuals = x - delta
    inverse = np.linalg.inv((1 - t) * np.eye(4) + t * residuals.T @ residuals / n)
    leverage = np.einsum("ij,jk,ik->i", residuals, inverse, residuals)
    terms = mixture._left_out(delta @ inverse @ delta, residuals @ inverse @ delta, leverage, t, n)
    for i in range(n):
        rest = np.delete(x, i, axis=0)
        mixed = (1 - t) * np.eye(4) + t * np.cov(rest.T, ddof=0) * (n - 1) / n
        assert terms[i] == pytest.approx(rest.mean(axis=0) @ np.linalg.solve(mixed, x[i]))


def test_the_normals_left_out_densities_match_refitting(rng):
    x = rng.normal(size=(30, 3))
    x -= x.mean(axis=0)
    variances, axes = np.linalg.eigh(x.T @ x / 30)
    found = normal._left_out(x @ axes, variances, 1) - 1.5 * np.log(2 * np.pi)
    for i in range(30):
        rest = np.delete(x, i, axis=0)
        fitted = stats.multivariate_normal(rest.mean(axis=0), np.cov(rest.T, ddof=0) * 29 / 30)
        assert found[i] == pytest.approx(fitted.logpdf(x[i]))


@pytest.mark.parametrize("v", [1.02, 2, 50])
def test_the_remainders_damping_matches_quadrature(v):
    exact, _ = integrate.quad(lambda t: 2 * (1 - t) / (1 - t + t * v), 0, 1)
    assert remainder._damping(v) == pytest.approx(exact)


def test_fitted_normals_see_nothing_in_many_unchanged_columns(rng):
    normals = normal.Normals(rng.normal(size=(1000, 40)).astype(np.float32))
    found = [normals.kl(rng.normal(size=(250, 40)).astype(np.float32)).value for _ in range(8)]
    assert abs(np.mean(found)) < 0.05
