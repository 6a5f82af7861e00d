from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest

import osdre
from osdre.monitors.service import Monitors
from osdre.registry import Registry
from osdre.schemas.monitors import Page
from tests.processes import serving, wait_for
from tests.streams import feed, history, put, refusal

NEW_YEAR = np.datetime64("2024-01-01T00:00:00")


def readings(minutes, rng):
    times = np.datetime_as_string(NEW_YEAR + np.asarray(minutes).astype("timedelta64[m]"))
    return pa.table({"at": times, "level": rng.normal(size=len(times))})


@pytest.fixture(scope="module")
def timed_models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("timed")
    reference = readings(range(2000), np.random.default_rng(1))
    osdre.baseline(reference, time="at").save(folder / "timed")
    return folder


@pytest.fixture
def monitors(database, timed_models):
    registry = Registry(timed_models)
    registry.load()
    return Monitors(database, registry)


def test_event_time_windows_do_not_depend_on_batches(monitors, rng):
    rows = readings(range(30, 200), rng)
    for size in (1, 7, 8000):
        put(monitors, str(size), "timed", window_seconds=3600)
        feed(monitors, rows, size, str(size))
    assert history(monitors, "1") == history(monitors, "7") == history(monitors, "8000")
    windows, _ = history(monitors, "1")
    assert [window.rows for window in windows] == [30, 60, 60]
    assert windows[1].start_time == datetime(2024, 1, 1, 1, tzinfo=UTC)


def test_a_window_with_too_few_rows_closes_and_says_so(monitors, rng):
    put(monitors, model="timed", window_rows=1000, window_seconds=3600)
    windows = feed(monitors, readings(range(0, 130, 6), rng)).windows
    assert [(w.rows, w.kl, w.drifted) for w in windows] == [(10, None, False)] * 2
    assert "too few rows" in windows[0].warnings[0]
    assert monitors.get("m").last_window is None


def test_late_rows_are_counted_and_named(monitors, rng):
    put(monitors, model="timed", window_seconds=3600)
    (window,) = feed(monitors, readings([*range(60, 100), 5, 120], rng)).windows
    assert window.rows == 41
    assert "1 of these rows came late" in window.warnings[-1]


def test_only_time_windows_need_the_time_column(monitors, rng):
    rows = readings(range(50), rng)
    put(monitors, model="timed", window_seconds=3600)
    with refusal("missing_column"):
        feed(monitors, rows.drop_columns("at"))
    put(monitors, model="timed")
    feed(monitors, rows.drop_columns("at"))
    feed(monitors, rows)
    assert monitors.rows("m", Page())[0]["at"].null_count == 50
    assert (
        "dated by their arrival"
        in put(monitors, "m", "timed", window_rows=50).last_window.warnings[-1]
    )


def test_an_epochs_unit_does_not_depend_on_its_batch(monitors):
    put(monitors, model="timed")
    feed(monitors, pa.table({"at": [1.7e12, 1.7e15, 1.7e9], "level": [0.0] * 3}))
    assert len(monitors.rows("m", Page())[0]["at"].unique()) == 1


def test_an_alarm_resolves_though_every_window_is_too_short(monitors, rng):
    put(monitors, model="timed", window_seconds=3600)
    rows = readings(range(0, 9000, 6), rng)
    shift = 4 * (np.arange(1500) // 50 == 2)
    (alarm,) = feed(
        monitors, rows.set_column(1, "level", pa.array(shift + rows["level"].to_numpy()))
    ).alarms
    assert 100 <= alarm.row < 120 < alarm.resolved_row


def test_times_that_cannot_be_right_are_refused(monitors):
    put(monitors, model="timed", window_seconds=60)
    for times, cause in (["01/02/2024"] * 3, "day or the month"), ([1e9, 1e9, 1e30], "calendar"):
        with pytest.raises(osdre.OsdreError, match=cause):
            feed(monitors, pa.table({"at": times, "level": [0.0] * 3}))


def test_a_batch_may_not_span_too_many_windows(monitors, rng):
    put(monitors, model="timed", window_seconds=1)
    with refusal("too_large"):
        feed(monitors, readings(range(10_001), rng))


def test_times_without_a_zone_are_utc_whatever_the_host(timed_models, rng):
    with serving("serve", "--models", timed_models, env={"TZ": "Asia/Kolkata"}) as server:
        client = osdre.Client(server.url)
        client.put_monitor("m", "timed", window_seconds=3600)
        (window,) = client.ingest("m", readings(range(61), rng)).windows
    assert (window.rows, window.start_time) == (60, datetime(2024, 1, 1, tzinfo=UTC))


def test_the_clock_closes_a_window_when_no_more_rows_come(client, story):
    client.put_monitor("quiet", "example", window_seconds=0.5)
    client.ingest("quiet", story[:10])
    (window,) = wait_for(lambda: client.windows("quiet"))
    assert (window.rows, window.kl) == (10, None)
