import numpy as np
import pandas as pd
import pytest
import torch

from osdre import example
from osdre.model.session import Session
from osdre_training import fit
from osdre_training.data.noise import Noise
from osdre_training.outliers.extent import Extent
from osdre_training.train.model import Model


def ledger(rows, rng):
    """Its columns have point masses at their low end, their high end and both, or none."""
    rare = rng.random((2, rows)) < 0.08
    return pd.DataFrame(
        {
            "gain": np.where(rare[0], rng.lognormal(8, 1, rows).round(), 0),
            "battery": np.where(rare[1], rng.uniform(0, 100, rows), 100),
            "stars": rng.integers(1, 6, rows),
            "share": rng.random(rows),
            "noise": rng.normal(size=rows),
            "fee": 0.0,
            "shop": rng.choice(list("abcdef"), rows),
        }
    )


@pytest.fixture(scope="module")
def books():
    return fit(
        ledger(1500, np.random.default_rng(0)), numeric=["stars", "fee"], steps=100, progress=False
    )


@pytest.mark.parametrize(
    ("column", "cell"),
    [("gain", -999), ("gain", -1), ("battery", 101), ("stars", 0), ("stars", 6), ("share", 1.2)],
)
def test_a_value_outside_its_range_is_unusual_and_takes_the_blame(books, rng, column, cell):
    scores = books.score(ledger(100, rng).assign(**{column: cell}), explain=True)
    assert scores.percentile.max() < 1
    assert (pd.DataFrame(scores.shares).idxmax(axis=1) == column).mean() > 0.95


@pytest.mark.parametrize("column", ["gain", "battery", "stars", "share", "noise", "fee"])
@pytest.mark.parametrize("sign", [-1, 1])
def test_further_out_is_more_unusual(books, rng, column, sign):
    cells = books.reference_rows().values[:, books.manifest.names.index(column)]
    beyond = sign * ((sign * cells).max() + (cells.std() or 1) * np.geomspace(1e-2, 1e13, 16))
    rows = pd.concat([ledger(1, rng)] * len(beyond)).assign(**{column: beyond})
    assert np.all(np.diff(books.score(rows).outlier_score) > 0)


@pytest.mark.parametrize("unit", [1e-6, 1e3, 1e9])
def test_one_below_a_point_mass_is_unusual_whatever_the_size_of_the_other_values(rng, unit):
    table = ledger(1100, rng)[["gain", "share", "noise"]]
    table["gain"] *= unit / 1e3
    model = fit(table[:1000], steps=20, progress=False)
    assert model.score(table[1000:].assign(gain=-1)).percentile.max() < 1


def test_one_wild_cell_does_not_hide_the_share_of_another(books, rng):
    rows, cells = ledger(50, rng), {"gain": -1, "noise": 100, "share": -999, "shop": "new"}
    together = books.score(rows.assign(**cells), explain=True).shares
    for column, cell in cells.items():
        alone = books.score(rows.assign(**{column: cell}), explain=True).shares[column]
        assert np.median(together[column]) > np.median(alone) / 2 > 2
    assert np.median(np.abs(together["stars"])) < 1


@pytest.mark.parametrize("ordered", [False, True])
def test_duplicated_rows_do_not_make_new_rows_unusual(rng, ordered):
    rows = np.tile(rng.normal(size=(250, 5)), (4, 1))
    model = fit(rows, ordered=ordered, steps=50, progress=False)
    percentile = model.score(rng.normal(size=(3000, 5))).percentile
    assert np.mean(percentile < 1) < 0.025
    assert np.mean(percentile < 50) == pytest.approx(0.5, abs=0.1)


def test_a_season_that_has_just_begun_does_not_fill_the_lowest_ranks(rng):
    table = ledger(1200, rng)[["share", "noise"]].assign(season=np.repeat([0.5, 1.5], [920, 280]))
    model = fit(table[:1000], numeric=["season"], ordered=True, steps=20, progress=False)
    assert model.score(table[:200].assign(share=5)).percentile.max() < 1
    # The season's rows are the reference's rarest 8%.
    assert np.mean(model.score(table[1000:]).percentile < 1) == pytest.approx(1 / 8, abs=0.07)


def test_a_column_that_only_rises_gets_a_notice(rng, caplog):
    table = ledger(200, rng)[["share", "noise"]]
    fit(table, steps=1, progress=False)
    assert "only rises" not in caplog.text
    fit(table.assign(total=table["share"].cumsum()), steps=1, progress=False)
    assert '"total" only rises' in caplog.text


def test_a_bound_that_is_rounded_to_float32_stays_ordinary(rng):
    table = pd.DataFrame({"rate": rng.choice([0.1, 0.7, 1.1], 500), "noise": rng.normal(size=500)})
    extent = Extent.fit(table.to_numpy())
    assert extent(table.to_numpy(np.float32)).excess.max() < 0.05


def test_new_rows_fall_under_a_percentile_as_often_as_it_says(books, rng):
    percentile = books.score(ledger(10_000, rng)).percentile
    assert np.mean(percentile < 1) == pytest.approx(0.01, abs=0.006)
    assert np.mean(percentile < 10) == pytest.approx(0.1, abs=0.02)


def test_a_gap_between_clusters_is_unusual(rng):
    """Normal scores close the gap, and in 20 columns one cell's density is easily outweighed."""
    rows = rng.normal(size=(1200, 20)) + 30 * rng.integers(2, size=(1200, 1))
    model = fit(rows[:1000], steps=30, progress=False)
    between = rows[1000:].copy()
    between[:, 0] = 15
    assert model.score(between).percentile.max() < 1


def test_a_new_category_is_unusual_although_the_distance_cannot_see_it(model, rng):
    rows = example.orders(200, rng).to_pandas().assign(channel="fax")
    assert model.score(rows).percentile.max() < 1


def test_a_long_tail_does_not_hide_a_missing_value(rng):
    table = pd.DataFrame(rng.lognormal(0, 1.5, (2200, 3))).add_prefix("x")
    model = fit(table[:2000], steps=1, progress=False)
    assert np.mean(model.score(table[2000:].assign(x0=np.nan)).percentile < 1) > 0.8


def test_without_numbers_it_is_the_density(mixed):
    scores = fit(mixed[["colour", "shop"]], steps=5, progress=False).score(mixed)
    np.testing.assert_array_equal(scores.outlier_score, -scores.log_density)


@pytest.mark.parametrize("rows", [60, 4000])
def test_awkward_columns_train_and_give_finite_scores(rng, rows):
    table = np.c_[
        rng.random((rows, 40)) < 2 / rows,
        rng.integers(3, size=rows) + 1e-3 * rng.normal(size=rows),
        np.where(rng.random(rows) < 0.01, 1e30, rng.normal(size=rows)),
        1e-200 * rng.normal(size=rows),
        np.full(rows, 1e15 + 0.25),
        np.r_[1.0, np.full(rows - 1, np.nan)],
    ]
    names = [f"x{i}" for i in range(table.shape[1])]
    model = fit(table, numeric=names, steps=5, progress=False)
    assert np.isfinite(model.score(np.r_[table, -1e5 * table]).outlier_score).all()


def test_a_bundle_restores_its_score_and_is_of_format_3(books):
    rows = books.reference_rows().values[:50]
    (from_graph,) = Session(books.graph).run(rows, ["outlier_score"])
    np.testing.assert_allclose(Model.of(books).outputs(rows)["outlier_score"], from_graph, 1e-3)
    assert books.manifest.format_version == 3


def test_the_noise_has_the_density_that_it_says():
    """Weighted by the base over the noise, its draws have the base's moments."""
    generator = torch.Generator().manual_seed(0)
    base = torch.randn(200_000, 4, generator=generator)
    noise = Noise(base[:1000, :3].cumsum(1))
    drawn = noise.of_base(base)
    weights = (-noise.log_ratio(drawn)).exp()
    assert drawn[:, 2].var() > 3
    np.testing.assert_allclose((drawn.T * weights) @ drawn / len(drawn), np.eye(4), atol=0.02)
