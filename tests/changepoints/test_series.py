import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from osdre.changepoints.find import find_changepoints
from osdre.changepoints.series.fit import fit
from osdre.changepoints.series.likelihood import _PRIOR_ROWS, LEAST_VARIANCE, Likelihood
from osdre.changepoints.series.noise import SeriesNoise, recent_mean
from osdre.changepoints.series.partition import cheapest
from osdre.changepoints.series.shapes import WhitenedSpan

T = np.arange(600)


def searched(table, **options):
    return find_changepoints(table, ordered=True, for_report=False, **options)


def points(result):
    return [(point.row, point.kind) for point in result.changepoints]


def breaks(y, columns=1):
    return [(b.row, b.kind) for b in fit(y, np.arange(len(y), dtype=float), columns).breaks]


def near(row, margin):
    return pytest.approx(row, abs=margin)


def left_by(terms, z):
    basis = np.transpose(terms)
    return np.sum((z - basis @ np.linalg.lstsq(basis, z)[0]) ** 2)


@pytest.mark.parametrize(("step", "expected"), [(0, []), (5, [(350, "level")])])
@pytest.mark.parametrize(
    ("slope", "words"), [(0.01, "rises by about 6"), (-0.05, "falls by about 30")]
)
def test_a_trend_is_named_and_only_a_step_in_it_is_a_point(rng, slope, words, step, expected):
    result = searched({"x": slope * T + step * (T >= 350) + 0.5 * rng.normal(size=600)})
    assert points(result) == expected
    (warning,) = result.warnings
    assert warning.startswith('column "x" has a trend')
    assert words[:-1] in warning


def test_a_change_of_slope_is_one_point_and_names_its_column(rng):
    table = {"noise": rng.normal(size=600), "x": 0.1 * abs(T - 300) + 0.3 * rng.normal(size=600)}
    result = searched(table)
    assert points(result) == [(near(300, 1), "slope")]
    assert [column.name for column in result.changepoints[0].columns] == ["x"]
    assert result.changepoints[0].kl > 5


def test_a_short_table_blames_the_column_that_stepped_and_no_other(rng):
    wave = 2 * np.sin(T[:40] * 2 * np.pi / 7) + rng.normal(size=40)
    result = searched({"noise": rng.normal(size=40), "x": wave + 10 * (T[:40] >= 20)})
    ((column,),) = (point.columns for point in result.changepoints)
    assert (column.name, column.kl > 1) == ("x", True)
    assert not any("noise" in warning for warning in result.warnings)


def test_a_short_table_calls_only_a_dependent_column_slow(rng):
    assert searched({"shop": rng.choice(["a", "b"], 60)}).warnings == []
    (warning,) = searched({"shop": np.where(T[:100] // 10 % 2, "a", "b")}).warnings
    assert 'how slowly column "shop"' in warning


def test_fifteen_rows_are_enough(rng):
    noise = 0.2 * rng.normal(size=15)
    assert points(searched({"x": noise + 4 * (T[:15] >= 6)})) == [(6, "level")]
    assert breaks(noise + 2 * T[:15].clip(8)) == [(near(8, 1), "slope")]
    assert breaks(noise + T[:15]) == []


@pytest.mark.parametrize(("rows", "row"), [(15, 7), (20, 14), (100, 90), (300, 7)])
def test_a_step_without_noise_is_found_wherever_one_with_noise_is(rng, rows, row):
    step = 1.0 * (T[:rows] >= row)
    assert points(searched({"x": 5 + 3 * step})) == [(row, "level")]
    assert points(searched({"x": step * (20 + rng.normal(size=rows))})) == [(row, "level")]


def test_a_flag_that_comes_and_goes_has_no_points():
    assert points(searched({"night": 1.0 * (T[:72] % 24 < 10)})) == []


@pytest.mark.parametrize(
    "curve",
    [
        np.exp(T / 200),
        1 - np.exp(-T / 150),
        T + 0.1 * abs(T - 300),
        T + 5 * (T >= 300),
        np.sin(T / 15),
        T % 24,
        1.0 * (T % 35 < 25) + T / 5000,
    ],
    ids=["growth", "settling", "a slight bend", "a slight step", "a wave", "hours", "weekdays"],
)
def test_curves_cycles_and_what_is_small_beside_the_spread_are_no_points(rng, curve):
    assert points(searched({"x": curve + 0.002 * np.std(curve) * rng.normal(size=600)})) == []


def test_a_step_is_found_under_a_cycle_among_outliers_and_in_a_walk(rng):
    step, noise = 1.0 * (T >= 250), rng.normal(size=600)
    assert breaks(3 * step + 5 * np.sin(T / 4) + noise) == [(near(250, 1), "level")]
    assert breaks(3 * step + noise + 1e6 * (T % 97 < 2)) == [(near(250, 1), "level")]
    assert breaks(20 * step + noise.cumsum()) == [(250, "level")]


def test_modest_steps_in_one_column_of_many(rng):
    y = rng.normal(size=5000) + np.arange(5000) // 1000 % 2
    assert breaks(y, columns=20) == [(near(row, 30), "level") for row in range(1000, 5000, 1000)]


def test_steps_that_never_end_are_named_as_normal(rng):
    turns = np.searchsorted(rng.integers(10, 25, 60).cumsum(), T) % 2
    result = searched({"x": 20 * turns + rng.normal(size=600)})
    assert points(result) == []
    assert "steps so often" in result.warnings[0]


def test_a_sensor_that_sticks_or_gets_noisy(rng):
    noise = rng.normal(size=600)
    assert breaks(noise * (T < 400)) == [(400, "spread")]
    assert breaks(noise * np.where(T < 400, 1, 4)) == [(near(400, 3), "spread")]


def test_a_wild_stretch_hides_no_step(rng):
    y = rng.normal(size=600) + 5 * (T >= 400)
    y[100:120] = 1e15
    assert [row for row, _ in breaks(y)] == [100, 120, near(400, 1)]


@pytest.mark.parametrize("ramp", [1, 30])
def test_a_short_fault_among_slow_sensors(rng, ramp):
    fault = uniform_filter1d(1.0 * ((T >= 300) & (T < 420)), ramp)
    table = {
        "walk": rng.normal(size=600).cumsum(),
        "smooth": gaussian_filter1d(rng.normal(size=600), 60) + 0.002 * rng.normal(size=600),
        "flow": rng.normal(size=600) - 12 * fault,
        "current": rng.normal(size=600) + 6 * fault,
    }
    result = searched(table)
    assert points(result) == [(near(row, ramp // 6), "level") for row in (300, 420)]
    assert [column.name for column in result.changepoints[0].columns] == ["flow", "current"]


def test_a_trend_hides_no_change_of_another_sort(rng):
    table = {
        "total": T + rng.normal(size=600),
        "x": np.where(T < 450, rng.normal(size=600), np.nan),
        "shop": np.where(T < 150, rng.choice(["a", "b"], 600), "c"),
    }
    assert points(searched(table)) == [(150, "categories"), (450, "missing")]


def test_a_trend_that_goes_on_through_gaps_makes_no_step(rng):
    table = pd.DataFrame({"at": pd.date_range("2020-01-01", periods=600), "x": T / 10})
    table["x"] += rng.normal(size=600)
    assert points(searched(table.drop(range(200, 350)), time="at")) == []
    table.loc[rng.random(600) < 0.3, "x"] = np.nan
    assert points(searched(table, time="at")) == []
    table.loc[200:349, "x"] = np.nan
    assert [kind for _, kind in points(searched(table, time="at"))] == ["missing"] * 2


def test_a_ramp_is_one_point_if_brief_and_otherwise_two(rng):
    noise = 0.02 * rng.normal(size=600)
    assert breaks(noise + (T - 296).clip(0, 7) / 7) == [(near(300, 1), "level")]
    ends = [(near(row, 1), "slope") for row in (300, 330)]
    assert breaks(noise + (T - 300).clip(0, 30) / 30) == ends


def test_units_and_direction_do_not_matter(rng):
    y = rng.normal(size=200) + 5 * (T[:200] >= 60) + 0.4 * T[:200].clip(140)
    assert len(breaks(y)) == 2
    assert breaks(y) == breaks(-1e-200 * y) == breaks(1e30 * y) == breaks(y + 1e9)


@pytest.mark.parametrize("seed", range(12))
def test_any_series_gives_sound_points(seed):
    rng = np.random.default_rng(seed)
    runs = [
        rng.choice([0, 1, 7, np.nan, 1e-300, -1e38])
        + rng.choice([0, 0, 1, 1e9]) * T[:rows]
        + rng.choice([0, 0, 0.1]) * rng.normal(size=rows)
        for rows in rng.integers(4, 13, 4)
    ]
    y = np.concatenate(runs)
    found = searched({"x": y}, numeric=["x"]).changepoints
    assert (np.diff([0, *(point.row for point in found), len(y)]) >= 3).all()
    assert all(point.kind and 0 < point.p_value < 0.01 and np.isfinite(point.kl) for point in found)


@pytest.mark.parametrize("noise", [SeriesNoise(), SeriesNoise(0.8), SeriesNoise(0.95, 0.7)])
def test_shapes_leave_what_least_squares_does(rng, noise):
    y, t = rng.normal(size=40).cumsum(), T[:40]
    z, level, slope, step, bend = noise.whitened(np.array([y, t**0, t, t >= 17, (t - 17).clip(0)]))
    base = [level, *[noise.decay**t] * bool(noise.pull)]
    terms = [[step], [slope, step], [slope, bend], [slope, step, bend]]
    found = [shape.left[17] for shape in WhitenedSpan(y, noise).shapes()]
    assert found == pytest.approx([left_by(base + own, z) for own in terms], abs=1e-4)


@pytest.mark.parametrize("noise", [SeriesNoise(), SeriesNoise(0.8), SeriesNoise(0.95, 0.7)])
@pytest.mark.parametrize(("slope", "jump"), [(0, 0), (3, 0), (0, 30), (3, 30)])
def test_a_segment_costs_what_its_best_regression_does(rng, noise, slope, jump):
    y, t = (rng.normal(size=60) + slope * T[:60] + jump * (T[:60] >= 20)) / 10, T[:25]
    z = y - noise.pull * recent_mean(y, noise.decay)
    usual = np.sum(np.diff(z) ** 2) / 120 + LEAST_VARIANCE
    expected = min(
        (25 + _PRIOR_ROWS)
        * np.log((left_by([t**0, *own], z[20:45]) + _PRIOR_ROWS * usual) / (25 + _PRIOR_ROWS))
        + len(own) * np.log(60)
        for own in ([], [t], [noise.decay**t], [t, noise.decay**t])
    )
    cost = Likelihood(y, np.array([0, 20, 45, 60]), noise.decay).cost(1, 2, noise.pull)
    assert cost == pytest.approx(expected - _PRIOR_ROWS * np.log(usual), abs=0.01)


def test_the_partition_is_the_cheapest_of_all(rng):
    costs = rng.random((8, 8)) * np.subtract.outer(range(8), range(8)) ** 2
    ways = [[0, *(i for i in range(1, 7) if mask >> i & 1), 7] for mask in range(0, 128, 2)]
    assert cheapest(costs).tolist() == min(ways, key=lambda way: costs[way[:-1], way[1:]].sum())
