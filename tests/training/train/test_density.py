import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree
from scipy.stats import lognorm, multivariate_normal

from osdre.model.session import Session
from osdre_training import fit
from osdre_training.sampling.sample import sample


def test_a_skewed_column_integrates_to_one_in_its_own_units(score):
    truth = lognorm(0.5, scale=300)
    bundle = fit(truth.rvs((3000, 1), random_state=0), steps=100, progress=False)
    grid = np.linspace(-1000, 6000, 20_001)
    assert np.trapezoid(np.exp(score(bundle, grid[:, None], "log_density")), grid) == pytest.approx(
        1, abs=0.02
    )
    rows = truth.rvs(1000, random_state=1)
    assert np.abs(score(bundle, rows[:, None], "log_density") - truth.logpdf(rows)).mean() < 0.15


def test_two_dependent_columns_integrate_to_one(score):
    truth = multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]])
    bundle = fit(truth.rvs(3000, random_state=0), steps=250, progress=False)
    axis, step = np.linspace(-7, 7, 351, retstep=True)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    assert np.exp(score(bundle, grid, "log_density")).sum() * step**2 == pytest.approx(1, abs=0.04)
    rows = truth.rvs(1000, random_state=1)
    assert np.abs(score(bundle, rows, "log_density") - truth.logpdf(rows)).mean() < 0.25


def test_a_thin_ring_is_resolved(score):
    rng = np.random.default_rng(0)
    angle = rng.uniform(0, 2 * np.pi, (4000, 1))
    circle = np.c_[np.cos(angle), np.sin(angle)]
    bundle = fit(circle * rng.normal(1, 0.04, angle.shape), steps=600, progress=False)
    on, beside = (score(bundle, radius * circle, "log_density").mean() for radius in (1, 0.85))
    assert on == pytest.approx(-np.log(2 * np.pi * 0.04 * np.sqrt(2 * np.pi)), abs=0.5)
    assert beside < on - 2
    drawn = np.column_stack(sample(bundle, 500, "ode").columns)
    assert np.median(np.abs(np.hypot(*drawn.T) - 1)) == pytest.approx(0.04, abs=0.025)
    assert np.median(KDTree(drawn).query(drawn, [2])[0]) > 0.01, "draws gather on ripples"


def test_categories_and_gaps_take_their_share_of_the_mass(mixed):
    bundle = fit(mixed[["price", "shop"]], steps=100, progress=False)
    session, grid = Session(bundle.graph), np.linspace(-5, 200, 40_001)
    present = missing = 0
    for code in [0, 1, 2, -1, np.nan]:
        rows = np.c_[np.r_[np.nan, grid], np.full(len(grid) + 1, code)]
        density = np.exp(session.run(rows, ["log_density"])[0])
        missing += density[0]
        present += np.trapezoid(density[1:], grid)
    assert present + missing == pytest.approx(1, abs=0.03)
    assert missing == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize(
    "change",
    [{"size": 1e12}, {"size": None}, {"colour": "green"}, {"constant": 7.1}, {"empty": "x"}],
    ids=str,
)
def test_what_the_reference_never_showed_stands_out(score, density, mixed, change):
    usual = score(density, mixed, "log_density")
    assert np.median(score(density, mixed.assign(**change), "log_density")) < np.quantile(
        usual, 0.01
    )


def test_values_near_a_billion_do_as_well_as_near_zero(score):
    rows = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 500)
    near, far = (
        score(fit(x, numeric=["x0", "x1"], steps=50, progress=False), x, "log_density")
        for x in (rows, rows + 1e9)
    )
    assert np.abs(near - far).mean() < 0.1


def test_a_penguin_of_the_wrong_species_is_unusual(score, data):
    penguins = pd.read_csv(data / "penguins.csv").dropna()
    bundle = fit(data / "penguins.csv", progress=False)
    swapped = penguins.assign(species=np.where(penguins.species == "Gentoo", "Adelie", "Gentoo"))
    real, wrong = (score(bundle, table, "log_density") for table in (penguins, swapped))
    assert (wrong < real - 2).mean() > 0.95
