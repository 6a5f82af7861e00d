import warnings

import numpy as np
import pyarrow as pa
import pytest

import osdre
from osdre import example
from osdre.monitors.service import Monitors
from tests.streams import Told, feed, history, put, timeless


@pytest.mark.parametrize("name", ["example", "pair"])
def test_an_alarm_opens_once_says_when_and_where_and_resolves(monitors, story, name):
    put(monitors, model=name)
    assert not feed(monitors, story[:2500]).alarms
    (alarm,) = feed(monitors, story[2500:5000]).alarms
    assert 2500 <= alarm.row < 2560
    assert abs(alarm.change_row - 2500) <= 10
    assert {column.name for column in alarm.columns} <= {"amount", "channel"}
    assert monitors.get("m").state == "drifting"

    assert not feed(monitors, story[5000:]).alarms
    windows, alarms = history(monitors)
    assert [window.drifted for window in windows] == [0, 0, 1, 1, 1, 0, 0, 0]
    ended = {"resolved_row": 6000, "resolved_time": windows[5].end_time}
    assert alarms == [alarm.model_copy(update=ended)]
    assert (monitors.get("m").state, monitors.get("m").alarms_total) == ("ok", 1)


def test_batches_of_any_size_give_the_same_windows_and_alarms(monitors, story):
    rows, results = story[2250:2650], []
    rows = pa.concat_tables([rows, story[5000:5600]])
    for size in (1, 7, 8000):
        put(monitors, str(size), window_rows=100, retain_rows=0)
        feed(monitors, rows, size, str(size))
        results.append(timeless(*history(monitors, str(size))))
    assert results[0] == results[1] == results[2]
    assert results[0][-1]["resolved_row"]


def test_a_restart_between_batches_changes_nothing(monitors, database, registry, story):
    for name in ("whole", "broken"):
        put(monitors, name, "pair")
    feed(monitors, story, name="whole")
    for start in range(0, len(story), 501):
        feed(Monitors(database, registry), story[start : start + 501], name="broken")
    assert timeless(*history(monitors, "broken")) == timeless(*history(monitors, "whole"))


def test_a_window_is_the_drift_of_its_rows(monitors, model, story):
    put(monitors, min_kl=0.5)
    rows = story[2000:3000].set_column(4, "country", pa.array(["IT", "DE"] * 500))
    (window,) = feed(monitors, rows, 300).windows
    assert dict(model.drift(rows, min_kl=0.5)).items() <= dict(window).items()
    assert '"IT"' in window.warnings[0]


def test_a_second_change_raises_a_second_alarm(monitors, story):
    put(monitors)
    answer = feed(monitors, pa.concat_tables([story, story[2500:3000]]))
    assert [alarm.resolved_row for alarm in answer.alarms] == [6000, None]
    assert abs(answer.alarms[1].change_row - 8000) <= 10


def test_a_change_below_min_kl_is_paged_once_and_a_larger_one_at_once(monitors, rng):
    put(monitors, min_kl=5)
    (alarm,) = feed(monitors, example.orders(8000, rng, drift=0.5)).alarms
    assert alarm.resolved_row == 1000
    assert feed(monitors, example.orders(200, rng, drift=3)).alarms


@pytest.mark.parametrize(("window_rows", "drift"), [(1000, 0.17), (100, 0.4), (20, 0.8)])
def test_a_lasting_change_that_windows_barely_see_does_not_flap(monitors, rng, window_rows, drift):
    put(monitors, window_rows=window_rows)
    assert len(feed(monitors, example.orders(2000 + 40 * window_rows, rng, drift)).alarms) == 1


def test_windows_catch_what_is_too_slow_for_the_detector(monitors, rng):
    put(monitors, window_rows=10_000, false_alarm_rows=1e7)
    rows = example.orders(10_000, rng)
    country = np.where(rng.random(10_000) < 0.015, "IT", rows["country"])
    (alarm,) = feed(monitors, rows.set_column(4, "country", pa.array(country))).alarms
    assert (alarm.row, alarm.change_row, alarm.columns[0].name) == (9999, 0, "country")


def test_one_wild_row_raises_no_alarm(monitors, story):
    put(monitors)
    amount = story["amount"].to_numpy()[:2000].copy()
    amount[700] = 1e12
    assert not feed(monitors, story[:2000].set_column(0, "amount", pa.array(amount))).alarms


def test_a_rate_beyond_the_reference_gets_a_warning(monitors):
    assert not put(monitors).warnings
    assert "cannot vouch" in put(monitors, false_alarm_rows=1e9).warnings[0]


def test_a_small_reference_gets_no_warning_of_a_rate_that_no_one_asked_for(rng):
    small = osdre.baseline(example.orders(300, rng))
    with warnings.catch_warnings(record=True) as given:
        warnings.simplefilter("always")
        small.backtest(example.orders(100, rng))
    assert not [each for each in given if "vouch" in str(each.message)]


@pytest.mark.parametrize(
    ("mute", "is_told"),
    [
        ({"column": "amount"}, False),
        ({}, False),
        ({"column": "items"}, True),
        ({"column": "amount", "kind": "missing"}, True),
    ],
)
def test_the_drift_of_a_muted_column_is_told_only_when_the_mute_ends(
    database, registry, rng, mute, is_told
):
    monitors, rows = Monitors(database, registry, told := Told()), example.orders(3000, rng)
    rows = rows.set_column(0, "amount", [rows["amount"].to_numpy() * 3])
    put(monitors, mute=[mute])
    assert feed(monitors, rows[:2000]).alarms
    assert [each.event for each in told.events if each.alarm] == ["alarm.opened"] * is_told
    put(monitors, mute=[])
    feed(monitors, rows[2000:])
    assert [each.event for each in told.events if each.alarm] == ["alarm.opened"]
