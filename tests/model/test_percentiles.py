import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from osdre import example
from osdre.engines.engine import Engine
from osdre.model.bundle import Bundle
from osdre.model.percentiles import Percentiles
from osdre.tables import Rows
from osdre_training import fit

NOISE = 3e-7
"""Relative. The most by which a row's score has been seen to differ between batches."""


def jitter(values, rng):
    return np.float32(values * (1 + rng.uniform(-NOISE, NOISE, len(values))))


def share_at_or_above(reference, values):
    return 100 * np.sort(-reference).searchsorted(-values, "right") / len(reference)


def test_it_is_the_share_of_reference_rows_at_or_above():
    percentiles = Percentiles.fit(-np.float32([-2, 0, -7, -2, 3]), columns=1)
    asked = -np.float32([3, -1e30, -2, -7.001, 0, -7, -2.001, -1, 1e30])
    assert percentiles(asked).tolist() == [100, 0, 60, 0, 80, 20, 20, 60, 100]
    assert percentiles(asked[:0]).shape == (0,)


@pytest.mark.parametrize("level", [-0.5, -45, 3000])
def test_noise_flips_no_tie_however_near_the_next(rng, level):
    for gap in np.geomspace(1e-8, 1e-2, 300):
        values = -np.repeat([level, level + gap * abs(level)], 20)
        percentiles = Percentiles.fit(jitter(values, rng), columns=5)
        got = percentiles(jitter(values, rng))
        assert {*got[:20]} in ([{50}] if gap > 1e-3 else [{50}, {100}])
        assert {*got[20:]} == {100}


def test_a_nearly_flat_density_is_not_one_tie(rng):
    values = np.float32(rng.normal(-3, 0.02, 50_000))
    got = Percentiles.fit(values, columns=2)(values)
    assert_allclose(got, share_at_or_above(values, values), atol=0.5)


def test_a_model_ranks_rows_among_its_reference(rng):
    engine = Engine(Bundle.load(example.BUNDLE))
    engine.warm_up()
    assert "percentiles" in vars(engine)
    reference = engine.bundle.left_out_scores()
    fresh = engine.score(engine.bind(example.orders(10_000, rng)))
    assert_allclose(fresh.percentile, share_at_or_above(reference, fresh.outlier_score), atol=0.1)
    assert np.mean(fresh.percentile < 1) == pytest.approx(0.01, abs=0.005)
    assert np.mean(fresh.percentile < 5) == pytest.approx(0.05, abs=0.01)
    assert engine.score(engine.bind([{**example.ROW, "amount": 1e12}])).percentile == [0]


def test_a_discrete_row_counts_all_its_copies_in_any_batch(rng):
    table = (rng.random((1000, 9)) < np.linspace(0.03, 0.2, 9)).astype(float)
    engine = Engine(fit(table, steps=20, progress=False))
    values = engine.reference.values
    distinct, which = np.unique(values, axis=0, return_inverse=True)
    score = engine.score(Rows(distinct)).outlier_score[which]
    among = engine.score(Rows(values)).percentile
    # Left out of their own fit, kinds of row that are nearly as likely may change places.
    assert np.all(among >= share_at_or_above(score, score) - 1e-4)
    # One that came once or twice may then be new, and so more unusual than any that was seen.
    left_out = np.where(np.bincount(which)[which] <= 2, np.inf, score)
    assert np.all(among <= share_at_or_above(left_out, score - 0.5) + 0.3)
    assert np.mean(among == 100) > 0.25
    for size in (1, 3, 7):
        batches = [Rows(values[start : start + size]) for start in range(0, len(values), size)]
        assert_array_equal(np.concatenate([engine.score(b).percentile for b in batches]), among)


def test_new_rows_of_a_long_tailed_column_are_not_unusual(rng):
    shares = 1 / np.arange(1, 3001)
    shop = np.char.add("shop ", rng.choice(3000, 15_000, p=shares / shares.sum()).astype(str))
    table = pd.DataFrame({"shop": shop, "size": rng.normal(size=len(shop))})
    reference, new = table[:5000], table[5000:]
    model = fit(reference, categorical=["shop"], steps=1, progress=False)
    assert np.mean(~new.shop.isin(reference.shop)) > 0.1
    percentile = model.score(new).percentile
    assert np.mean(percentile < 1) == pytest.approx(0.01, abs=0.004)
    assert np.mean(percentile < 10) == pytest.approx(0.1, abs=0.02)
    # New shops do not crowd out a wild row of a common one.
    assert model.score([{"shop": "shop 0", "size": 6}]).percentile < 1
