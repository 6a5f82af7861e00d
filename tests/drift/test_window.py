"""Known answers, and the inputs that break other drift tools."""

import numpy as np
import pandas as pd
import pytest

import osdre
from benchmarks import shifts
from benchmarks.windows import autoregressive, drift_against
from osdre import OsdreError


def table(rows, seed):
    rng = np.random.default_rng(seed)
    base = rng.normal(size=rows)
    return pd.DataFrame(
        {
            "plain": rng.normal(size=rows),
            "twin": base + 0.2 * rng.normal(size=rows),
            "huge": 1e9 + base,
            "constant": 7.0,
            "sparse": np.where(rng.random(rows) < 0.95, 0, rng.exponential(100, rows)),
            "void": np.nan,
            "colour": rng.choice(["red", "green", "blue"], rows, p=[0.5, 0.3, 0.2]),
        }
    )


@pytest.fixture(scope="module")
def drift():
    return drift_against(table(20_000, seed=0))


@pytest.fixture
def window():
    return table(1000, seed=1)


@pytest.mark.parametrize("kl", [1, 20])
@pytest.mark.parametrize(
    "family", ["variance down", "correlation breaks", "skewed: log-normal, up"]
)
def test_kl_is_right_for_small_and_large_shifts(rng, family, kl):
    reference, shifted = shifts.shift(family, kl)
    result = drift_against(reference.sample(20_000, rng))(shifted.sample(1000, rng))
    assert result.kl == pytest.approx(kl, rel=0.15)
    assert result.kl_interval[0] < kl < result.kl_interval[1]
    assert result.drifted


def test_a_clustered_reference_does_not_inflate_kl(rng):
    reference, shifted = shifts.shift("clustered: weights", 1)
    result = drift_against(reference.sample(10_000, rng))(shifted.sample(1000, rng))
    assert result.kl == pytest.approx(1, rel=0.15)


@pytest.mark.parametrize("rows", [100, 1000])
def test_p_values_are_calibrated_on_awkward_columns(drift, rows):
    results = [drift(table(rows, seed)) for seed in range(100, 400)]
    assert 0.02 <= np.mean([result.p_value < 0.05 for result in results]) <= 0.08
    assert np.mean([result.kl for result in results]) < 0.03


def test_p_values_hold_on_declared_dependent_rows(rng):
    p = {100: [], 1000: []}
    for _ in range(4):  # the rate is a promise over references, each of which has its own luck
        drift = drift_against(autoregressive(20_000, 0.9, rng, columns=4), ordered=True)
        for rows, found in p.items():
            found += [drift(autoregressive(rows, 0.9, rng, columns=4)).p_value for _ in range(100)]
    assert all(np.mean(np.array(found) < 0.05) <= 0.08 for found in p.values())
    assert drift(autoregressive(1000, 0.9, rng, columns=4) + np.array([1.5, 0, 0, 0])).drifted


def test_an_interaction_that_moves_no_column_is_found(drift):
    pool = table(2500, seed=2)
    kept = np.where((pool.plain > 0) ^ (pool.colour == "red"), 1, 0.1)
    window = pool[np.random.default_rng(3).random(len(pool)) < kept]
    result = drift(window)
    assert result.drifted
    assert result.kl == pytest.approx(np.mean(kept / 0.55 * np.log(kept / 0.55)), rel=0.25)
    assert result.columns[0].kl < 0.02
    assert result.warnings[0].endswith('"plain" and "colour"')


def test_values_near_1e9_drift_like_values_near_0(drift, window):
    far = drift(window.assign(huge=window.huge + 1)).columns[0]
    assert (far.name, far.kl) == ("huge", pytest.approx(0.5, rel=0.2))


@pytest.mark.parametrize(
    ("column", "value", "share"),
    [
        ("plain", np.nan, 0.4),
        ("colour", None, 0.4),
        ("plain", np.nan, 1),
        ("constant", 7.01, 1),
        ("constant", 6, 0.1),
        ("void", 3, 0.2),
        ("colour", "mauve", 0.05),
    ],
)
def test_a_changed_column_comes_first(drift, window, column, value, share):
    window.loc[: share * len(window) - 1, column] = value
    result = drift(window)
    assert result.drifted
    assert result.columns[0].name == column
    assert result.columns[1].kl < 0.02
    assert np.isfinite(result.kl_interval).all()


def test_empty_columns_and_new_categories_are_named(drift, window):
    assert drift(window.assign(plain=np.nan, colour="mauve")).warnings[-3:] == [
        'column "plain" is all missing in the window',
        'column "void" is all missing in the reference and the window',
        'column "colour" has categories not in the reference: "mauve"',
    ]


@pytest.mark.parametrize("shift", [0, 1])
@pytest.mark.parametrize("column", ["plain", "twin", "constant", "sparse"])
def test_one_wild_value_hardly_moves_kl(drift, window, column, shift):
    window["plain"] += shift
    before = drift(window)
    window.loc[17, column] = 1e12
    assert drift(window).kl == pytest.approx(before.kl, abs=0.015)
    assert drift(window).drifted == before.drifted


def test_a_shift_too_small_to_matter_is_not_drift(drift):
    window = table(200_000, seed=4)
    result = drift(window.assign(plain=window.plain + 0.02))
    assert (result.rows, result.drifted) == (200_000, False)
    assert result.kl < 0.002


def test_no_overlap_is_finite_and_flagged(drift, window):
    result = drift(window.assign(plain=window.plain + 200))
    assert 10 < result.kl < np.inf
    assert "no overlap" in result.warnings[0]


def test_the_answer_depends_on_the_rows_alone(drift, window):
    window["plain"] *= 1.3
    assert drift(window) == drift(window)
    assert drift(window[::-1]).kl == pytest.approx(drift(window).kl, rel=1e-3)


@pytest.mark.parametrize("rows", [0, 1, 19])
def test_a_small_window_is_told_the_rows_needed(drift, window, rows):
    with pytest.raises(OsdreError, match="at least 20 rows"):
        drift(window[:rows])


def test_a_small_reference_is_told_the_rows_needed(window):
    with pytest.raises(OsdreError, match="at least 100 reference rows"):
        osdre.compare(table(60, seed=0), window)


@pytest.mark.parametrize("seed", range(12))
def test_any_shape_of_table_gives_a_sound_answer(seed):
    rng = np.random.default_rng(seed)
    pool = table(3000, seed)
    columns = rng.choice(pool.columns, rng.integers(1, 4), replace=False)
    drift = drift_against(pool[columns][: rng.integers(200, 600)], ordered=seed % 2 == 0)
    for window in (pool[-20:], pool[-2000:], pool.iloc[[-1] * 50]):
        result = drift(window)
        low, high = result.kl_interval
        assert 0 <= low <= result.kl <= high < np.inf
        assert 0 <= result.p_value <= 1
        kls = [column.kl for column in result.columns]
        assert kls == sorted(kls, reverse=True)


@pytest.mark.parametrize("columns", [30, 150])
def test_wide_tables(rng, columns):
    mixing = rng.normal(size=(5, columns))

    def draw(rows):
        return rng.normal(size=(rows, 5)) @ mixing / 2 + rng.normal(size=(rows, columns))

    drift = drift_against(draw(3000))
    assert sum(drift(draw(500)).p_value < 0.05 for _ in range(40)) <= 5
    result = drift(draw(500) + 1.5 * np.eye(columns)[7])
    assert (result.drifted, result.columns[0].name) == (True, "x7")


def test_adult_test_has_not_drifted_from_adult_train(data):
    assert not drift_against(data / "adult_train.csv")(data / "adult_test.csv").drifted


def test_rounding_to_float32_is_not_drift():
    drift = drift_against(table(3000, seed=0).drop(columns="huge").assign(constant=0.3))
    window = table(1000, seed=1).drop(columns="huge").assign(constant=0.3)
    rounded = window.astype({name: "float32" for name in window if name != "colour"})
    assert drift(rounded).kl == pytest.approx(drift(window).kl, abs=1e-3)


def products(rows, kinds, rng):
    sku = np.char.add("sku-", rng.integers(kinds, size=rows).astype(str))
    return pd.DataFrame({"sku": sku, "price": rng.normal(size=rows)})


@pytest.mark.parametrize(("kinds", "rows"), [(500, 5000), (100, 600)])
def test_many_categories_bring_no_false_drift(rng, kinds, rows):
    drifts = (drift_against(products(rows, kinds, rng)) for _ in range(24))
    assert sum(drift(products(5000, kinds, rng)).p_value < 0.05 for drift in drifts) <= 3


@pytest.mark.parametrize(
    ("label", "share", "kl"), [("new", 0.1, 0.5), ("new", 1, 9), ("sku-7", 0.3, 1)]
)
def test_drift_shows_among_many_categories(rng, label, share, kl):
    drift, window = drift_against(products(20_000, 1000, rng)), products(1000, 1000, rng)
    window.loc[: share * len(window) - 1, "sku"] = label
    result = drift(window)
    assert result.drifted
    assert result.kl > kl


def test_gaps_show_in_a_column_that_swings_with_the_seasons(rng):
    year = np.sin(np.linspace(0, 2 * np.pi, 4000))[:, None] + 0.2 * rng.normal(size=(4000, 2))
    week = year[1000:1200].copy()
    week[::5, 1] = np.nan
    result = drift_against(year, ordered=True)(week)
    assert (result.drifted, result.columns[0].name) == (True, "x1")
