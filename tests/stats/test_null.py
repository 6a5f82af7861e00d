import numpy as np
import pytest

from osdre.stats.null import NullDistribution


def test_levels_of_exponential_draws_are_logarithms(rng):
    null = NullDistribution(rng.exponential(size=100_000))
    for p_value in (0.5, 1e-2, 1e-4, 1e-6):
        assert null.level(p_value) == pytest.approx(-np.log(p_value), rel=0.1)
        assert null.p_value(null.level(p_value)) == pytest.approx(p_value, rel=0.01)


@pytest.mark.parametrize("draws", [20, 300])
def test_p_values_beyond_the_draws_hold_on_average(rng, draws):
    nulls = (NullDistribution(rng.exponential(1.5, draws)) for _ in range(2000))
    chance = np.mean([np.exp(-null.level(0.002) / 1.5) for null in nulls])
    assert 0.0005 < chance < 0.003


def test_draws_that_never_vary_still_give_finite_levels():
    null = NullDistribution(np.zeros(50))
    assert null.p_value(0) == 1
    assert 5 < null.level(1e-6) < np.inf
