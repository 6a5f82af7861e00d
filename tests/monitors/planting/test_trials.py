"""A backtest with planted faults: its trials are those of real backtests, and cost little."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import osdre
from benchmarks.performance import ROLES, classified
from osdre.monitors.judging import Judge
from osdre.monitors.planting import trials as planting
from osdre.profiles import profiler
from osdre.tables.read import folders, samples
from tests.planting import is_caught_in_file, trials_of

DAILY = {"window_seconds": 86400}


def orders(days, rows, seed=0):
    """With about so many `rows` a day."""
    rng, count = np.random.default_rng(seed), days * rows
    seconds = np.sort(rng.integers(days * 86400, size=count))
    return pd.DataFrame(
        {
            "at": pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, unit="s"),
            "shop": rng.choice(["north", "south", "east"], count, p=[0.5, 0.3, 0.2]),
            "price": rng.lognormal(3, 0.5, count).round(2),
        }
    )


@pytest.fixture(scope="module")
def model():
    return osdre.baseline(orders(14, 200, seed=1), time="at")


@pytest.fixture(scope="module")
def month():
    return orders(30, 300)


@pytest.fixture
def two_trials(monkeypatch):
    monkeypatch.setattr(planting, "MOST_TRIALS", 2)


def counts(result):
    return {(x.column, x.fault): (x.caught, x.tried) for x in result.sensitivity}


def test_it_says_what_would_be_caught_and_leaves_the_rest_as_it_was(model, month, two_trials):
    plain, result = (model.backtest(month, plant_faults=x, **DAILY) for x in (False, True))
    assert plain.sensitivity == []
    assert result.model_copy(update={"sensitivity": []}) == plain
    assert result == model.backtest(month, plant_faults=True, **DAILY)

    found = counts(result)
    assert list(dict.fromkeys(column for column, _ in found)) == ["shop", "price", None]
    assert found["price", "× 100 in 10% of rows"] == found[None, "10% of rows repeated"] == (2, 2)
    assert found["price", "20% from other rows"] == (0, 2)  # no other column tells of it


@pytest.mark.parametrize(
    ("days", "rows", "settings"),
    [
        (26, 100, DAILY),
        (17, 200, {"window_seconds": 12 * 3600}),
        (36, 100, {"window_rows": 100}),
        (26, 100, {"window_rows": 500, **DAILY}),
    ],
)
def test_a_trial_gives_what_a_backtest_of_the_broken_file_does(
    model, monkeypatch, days, rows, settings
):
    """In such small windows many faults are borderline, so that any difference would show."""
    monkeypatch.setattr(planting, "MOST_TRIALS", 1)
    table = orders(days, rows)
    plain, trials = trials_of(model, table, settings)
    assert {trial.is_caught for trial in trials} == {True, False}
    for trial in trials:
        assert trial.is_caught == is_caught_in_file(trial, model, table, settings, plain), trial[0]


def test_trials_are_spread_over_the_days_after_learning(model, monkeypatch):
    faults = planting.usual_faults
    monkeypatch.setattr(planting, "usual_faults", lambda *given: faults(*given)[:1])
    _, trials = trials_of(model, orders(63, 50), DAILY)
    days = np.array([trial.windows[0].start_time.timetuple().tm_yday for trial in trials])
    assert ((days - 23) // 4).tolist() == list(range(10))


def test_in_short_windows_a_fault_lasts_for_a_day_or_until_it_is_caught(model, monkeypatch):
    monkeypatch.setattr(planting, "MOST_TRIALS", 1)
    judged, judge = [], Judge.judge

    def noted(self, closed, *more):
        judged.append("new south" in closed.profile.sample.table["shop"].to_pylist())
        judge(self, closed, *more)

    monkeypatch.setattr(Judge, "judge", noted)
    _, trials = trials_of(model, orders(14, 1200), {"window_seconds": 4 * 3600})
    assert {len(trial.windows) for trial in trials} == {6}
    assert [trial.is_caught for trial in trials if "renamed" in trial.fault.name] == [True]
    assert sum(judged) == 1


def test_a_fault_lasts_for_no_more_windows_than_may_be_kept(model, monkeypatch):
    monkeypatch.setattr(planting, "MOST_TRIALS", 1)
    monkeypatch.setattr(planting, "_KEPT_CELLS", 250)  # a window has 100
    _, trials = trials_of(model, orders(14, 200), {"window_seconds": 6 * 3600})
    assert {len(trial.windows) for trial in trials} == {2}


def test_a_muted_incident_catches_nothing(model, month, two_trials):
    found = counts(model.backtest(month, plant_faults=True, mute=[{"column": "price"}], **DAILY))
    assert {caught for (column, _), (caught, _) in found.items() if column == "price"} == {0}
    assert found["shop", "5% missing"] == (2, 2)


def test_an_incident_that_the_history_has_anyway_catches_nothing(model, monkeypatch):
    monkeypatch.setattr(planting, "_spread", lambda stretches: stretches[-1:])
    table = orders(30, 300)
    table.loc[(table["at"].dt.day == 29) & (table.index % 2 == 0), "price"] = np.nan
    result = model.backtest(table, plant_faults=True, **DAILY)
    assert [(each.column, each.start_time.day) for each in result.incidents] == [("price", 29)]
    assert counts(result)["price", "5% missing"] == counts(result)["price", "20% from other rows"]
    assert counts(result)["price", "5% missing"] == (0, 1)


def test_a_fault_that_would_change_nothing_is_not_tried(month, two_trials):
    table = month.assign(price=month.index % 4)
    found = counts(
        osdre.baseline(table[:3000], time="at").backtest(table, plant_faults=True, **DAILY)
    )
    assert ("price", "5% missing") in found
    assert not [fault for _, fault in found if "rounded" in fault]


@pytest.mark.parametrize("days", [0, 10])
def test_a_history_that_is_too_short_is_said_to_be(model, caplog, days):
    assert model.backtest(orders(10, 50)[: 50 * days], plant_faults=True, **DAILY).sensitivity == []
    assert "no faults were planted: this history ends before a monitor has learned" in caplog.text


def test_the_work_is_bounded_and_every_column_comes_first(model, month, monkeypatch, caplog):
    monkeypatch.setattr(planting, "_WINDOWS_PER_WINDOW", 0.1)
    monkeypatch.setattr(planting, "_SPARE_WINDOWS", 0)
    result, trials = trials_of(model, month, DAILY)
    assert [(x.column, x.tried) for x in result.sensitivity] == [
        ("shop", 1),
        ("price", 1),
        (None, 1),
    ]
    assert len({trial.windows[0].start_row for trial in trials}) == 3
    assert "12 of 15 faults were not planted" in caplog.text


@pytest.mark.parametrize("disorder", ["shuffled", "logged late"])
def test_a_large_file_gives_the_same_in_any_order(model, month, monkeypatch, tmp_path, disorder):
    """A shuffled one is profiled where it lies. In the other, neighbouring days' rows are mixed."""
    monkeypatch.setattr(planting, "MOST_TRIALS", 3)
    in_order = model.backtest(month, plant_faults=True, **DAILY)
    rng, order = np.random.default_rng(0), np.arange(len(month))
    if disorder == "shuffled":
        rng.shuffle(order)
    else:
        rng.shuffle(order[-900:-300])
    month.iloc[order].to_parquet(tmp_path / "past.parquet", row_group_size=1000)
    monkeypatch.setattr(folders, "PIECE_CELLS", 3000)
    monkeypatch.setattr(samples, "MAX_ROWS", 2000)
    result = model.backtest(tmp_path / "past.parquet", plant_faults=True, **DAILY)
    is_mixed = any(a.end_row > b.start_row for a, b in pairwise(result.windows))
    assert is_mixed == (disorder == "logged late")
    # Other rows are drawn, so a borderline fault may end otherwise.
    assert counts(result).keys() == counts(in_order).keys()
    for fault in ("shop", "5% missing"), ("price", "20% from other rows"):
        assert counts(result)[fault] == counts(in_order)[fault]


def test_what_is_caught_in_a_sampled_window_is_caught_in_the_broken_file(model, monkeypatch):
    monkeypatch.setattr(planting, "MOST_TRIALS", 1)
    monkeypatch.setattr(profiler, "WHOLE_ROWS", 1000)
    monkeypatch.setattr(profiler, "SAMPLE_ROWS", 1000)
    table = orders(25, 4000)
    plain, trials = trials_of(model, table, DAILY)
    assert all(window.sampled_rows for window in plain.windows)
    found = counts(plain)
    assert found["price", "5% missing"] == found[None, "half the rows lost"] == (1, 1)
    assert found["price", "20% from other rows"] == (0, 1)
    for trial in trials:
        assert not trial.is_caught or is_caught_in_file(trial, model, table, DAILY, plain), trial[0]


def test_bad_cells_that_are_kept_stay_the_historys_own(model, month, two_trials):
    """Their open incident accounts for the column's gaps, as it would in a real monitor."""
    table = month.astype({"price": str})
    table.loc[(table["at"].dt.day > 22) & (table.index % 10 == 0), "price"] = "free"
    result = model.backtest(table, plant_faults=True, on_bad_rows="keep", **DAILY)
    assert [each.kind for each in result.incidents] == ["schema"]
    assert counts(result)["price", "5% missing"] == (0, 2)
    assert counts(result)["price", "× 100 in 10% of rows"] == (2, 2)


def test_rows_with_no_times_and_probabilities_that_would_be_refused(rng, two_trials):
    model = osdre.baseline(classified(2000, rng), id="id", **ROLES)
    found = counts(model.backtest(classified(6000, rng), plant_faults=True, window_rows=200))
    assert found["probability", "× 1.6 in all rows"] == (2, 2)
    assert found["a", "× 1.6 in all rows"][1] == 2
