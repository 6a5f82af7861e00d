import numpy as np
import pytest
from scipy.special import expit

from osdre.stats.linear import Moments
from osdre.stats.regression import LOGISTIC, Regression


def test_moments_without_a_part_are_those_of_the_rest(rng):
    rows = rng.lognormal(size=(200, 4))
    found, rest = Moments.of(rows) - Moments.of(rows[:70]), Moments.of(rows[70:])
    np.testing.assert_allclose(found.mean, rest.mean)
    np.testing.assert_allclose(found.covariance, rest.covariance)


def test_a_regression_keeps_the_term_that_matters_and_drops_most_others(rng):
    x = rng.normal(size=(20, 1, 4000)).astype(np.float32)
    response = 1.0 * (rng.random(4000) < expit(1.5 * x[7, 0] - 1))
    fit = Regression.flat(LOGISTIC, response).with_terms(list(x))
    coefficients = dict(zip(fit.terms, fit.coefficients, strict=True))
    assert (coefficients[-1], coefficients[7]) == pytest.approx((-1, 1.5), abs=0.15)
    assert len(coefficients) <= 4
