from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest

import osdre
from osdre.engines.registry import Registry
from osdre.monitors.service import Monitors
from osdre.schemas.monitors import Page
from tests.processes import serving, wait_for
from tests.streams import feed, history, put, refusal

NEW_YEAR = np.datetime64("2024-01-01T00:00:00")
HOURS_OF_ROWS = {"model": "timed", "window_seconds": 3600, "window_rows": 100_000}


def readings(minutes, rng):
    times = np.datetime_as_string(NEW_YEAR + np.asarray(minutes).astype("timedelta64[m]"))
    return pa.table({"at": times, "level": rng.normal(size=len(times))})


@pytest.fixture(scope="module")
def timed_models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("timed")
    reference = readings(range(2000), np.random.default_rng(1))
    osdre.baseline(reference, time="at").save(folder / "timed")
    return folder


@pytest.fixture(scope="module")
def registry(timed_models):
    registry = Registry(timed_models)
    registry.load()
    return registry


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


def test_late_rows_join_a_window_of_rows_and_are_named(monitors, rng):
    put(monitors, **HOURS_OF_ROWS)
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


def spans(windows):
    return [(f"{w.start_time:%d %H:%M}", f"{w.end_time:%d %H:%M}", w.rows) for w in windows]


def test_days_end_at_the_zones_midnight_and_another_zone_closes_the_window(monitors, rng):
    put(monitors, model="timed", window_seconds=86_400, timezone="America/New_York")
    feed(monitors, readings(range(300, 2400, 60), rng))
    put(monitors, model="timed", window_seconds=86_400, timezone="Asia/Tokyo")
    feed(monitors, readings(range(2400, 3960, 60), rng))
    assert spans(history(monitors)[0]) == [
        ("01 05:00", "02 05:00", 24),
        ("02 05:00", "03 05:00", 11),
        ("02 15:00", "03 15:00", 23),
    ]


def test_an_unknown_zone_is_refused_by_name(client):
    for zone in "Mars/Olympus", "localtime", "":
        with pytest.raises(osdre.OsdreError, match=f'"{zone}" is not a time zone'):
            client.put_monitor("zoned", "example", timezone=zone)


@pytest.mark.parametrize("size", [700, 8000])
@pytest.mark.parametrize("wrong", [75 * 525_960, -54 * 525_960])
@pytest.mark.parametrize("before", [0, 90])
def test_rows_from_a_wrong_clock_are_reported(monitors, rng, before, wrong, size):
    put(monitors, **HOURS_OF_ROWS)
    feed(monitors, readings([*range(before), *[wrong] * 1000, *range(before, 241)], rng), size)
    windows, _ = history(monitors)
    assert spans(windows)[-2:] == [("01 02:00", "01 03:00", 60), ("01 03:00", "01 04:00", 60)]
    assert any("1,000" in text and "wrong clock" in text for w in windows for text in w.warnings)


@pytest.mark.parametrize("size", [700, 8000])
@pytest.mark.parametrize("wrong", [75 * 525_960, -54 * 525_960])
@pytest.mark.parametrize("before", [0, 90])
def test_windows_of_time_go_on_after_a_wrong_clock(monitors, rng, before, wrong, size):
    put(monitors, model="timed", window_seconds=3600)
    feed(monitors, readings([*range(before), *[wrong] * 1000, *range(before, 300)], rng), size)
    monitors.flush("m")
    own = [window for window in history(monitors)[0] if window.start_time.year == 2024]
    assert [window.rows for window in own] == [60] * 5
    others = [window for window in history(monitors)[0] if window not in own]
    assert monitors.get("m").unplaced_rows + sum(window.rows for window in others) == 1000


def test_a_wrong_clock_that_ran_through_windows_is_reported(monitors, rng):
    put(monitors, **HOURS_OF_ROWS)
    minutes = [*range(60), *(75 * 525_960 + np.arange(170)), *range(60, 121)]
    last = feed(monitors, readings(minutes, rng)).windows[-1]
    assert spans([last]) == [("01 01:00", "01 02:00", 110)]
    assert [text[:19] for text in last.warnings[-2:]] == [
        "50 of these rows ca",
        "the 120 rows before",
    ]


def test_a_batch_out_of_order_gives_the_windows_of_the_sorted_one(monitors, rng):
    rows = readings(range(200), rng)
    for name, order in {"a": range(200), "b": range(200)[::-1], "c": rng.permutation(200)}.items():
        put(monitors, name, "timed", window_seconds=3600)
        assert len(feed(monitors, rows.take(list(order)), name=name).windows) == 3
    assert history(monitors, "a") == history(monitors, "b") == history(monitors, "c")


def test_the_parts_of_a_period_follow_one_another_whatever_strays(monitors, rng):
    put(monitors, model="timed", window_rows=20, window_seconds=3600)
    feed(monitors, readings([*range(5, 15), -9000, *range(15, 30)], rng))
    assert (monitors.flush("m").rows_seen, monitors.flush("m").windows) == (26, [])
    feed(monitors, readings([*range(45, 55), 60], rng))
    assert spans(history(monitors)[0]) == [
        ("01 00:00", "01 00:23", 20),
        ("01 00:23", "01 00:29", 6),
        ("01 00:29", "01 01:00", 10),
    ]


def test_a_stray_does_not_date_a_row_window_and_a_gap_does(monitors, rng):
    put(monitors, model="timed", window_rows=20)
    minutes = [*range(9), -9000, *range(9, 18), 10**8, *range(20, 39), 2880]
    assert spans(feed(monitors, readings(minutes, rng)).windows) == [
        ("01 00:00", "01 00:17", 20),
        ("01 00:20", "03 00:00", 20),
    ]


def test_the_streams_order_of_day_and_month_holds(monitors):
    def send(date):
        return feed(monitors, pa.table({"at": [date], "level": [0.0]})).windows

    put(monitors, model="timed", window_seconds=86_400)
    send("30/11/2024")
    send("01/12/2024")
    assert send("02/12/2024")[0].start_time == datetime(2024, 12, 1, tzinfo=UTC)
    with pytest.raises(osdre.OsdreError, match="month first, and earlier dates had the day first"):
        send("12/13/2024")


@pytest.mark.parametrize(("shown", "month"), [("30/11/2023", 12), ("11/30/2023", 1)])
def test_the_references_order_of_day_and_month_holds(database, tmp_path, rng, shown, month):
    reference = pa.table({"at": [shown] * 200, "level": rng.normal(size=200)})
    osdre.baseline(reference, time="at").save(tmp_path / "models" / "dated")
    registry = Registry(tmp_path / "models")
    registry.load()
    monitors = Monitors(database, registry)
    put(monitors, model="dated", window_seconds=86_400)
    feed(monitors, pa.table({"at": ["01/12/2024"], "level": [0.0]}))
    assert monitors.flush("m").windows[0].start_time.month == month


def test_kept_rows_without_a_time_join_the_window_of_the_row_before(monitors, rng):
    rows = readings(range(130), rng)
    times = rows["at"].to_pylist()
    times[10], times[60:63], times[100] = "soon", [None, "1e30", "31/31/2024"], None
    for size in 10, 200:
        put(monitors, str(size), "timed", window_seconds=3600, on_bad_rows="keep")
        feed(monitors, rows.set_column(0, "at", pa.array(times)), size, str(size))
    assert history(monitors, "10") == history(monitors, "200")
    windows, _ = history(monitors, "10")
    assert [(w.rows, w.warnings[-1].partition(": ")[2]) for w in windows] == [
        (63, '4 in "at", such as "soon"'),
        (57, '1 in "at", such as ""'),
    ]
    feed(monitors, rows[:30].drop_columns("at"), name="10")
    (window,) = monitors.flush("10").windows
    assert spans([window]) == [("01 02:00", "01 03:00", 40)]
    assert window.warnings[-1] == 'absent columns count as missing: "at" in 30 rows'


def test_flush_closes_the_open_window(client, story):
    client.put_monitor("flushed", "example")
    client.ingest("flushed", story[:50])
    answer = client.flush("flushed")
    assert (answer.rows_seen, [window.rows for window in answer.windows]) == (50, [50])
    assert client.windows("flushed") == answer.windows
    with refusal("unknown_monitor"):
        client.flush("never made")


def test_times_without_a_zone_are_utc_whatever_the_host(timed_models, rng):
    with serving("serve", "--models", timed_models, env={"TZ": "Asia/Kolkata"}) as server:
        client = osdre.Client(server.url)
        client.put_monitor("m", "timed", window_seconds=3600)
        (window,) = client.ingest("m", readings(range(70), rng)).windows
    assert (window.rows, window.start_time) == (60, datetime(2024, 1, 1, tzinfo=UTC))


def test_the_clock_closes_a_window_when_no_more_rows_come(client, story):
    client.put_monitor("quiet", "example", window_seconds=0.5)
    client.ingest("quiet", story[:10])
    (window,) = wait_for(lambda: client.windows("quiet"))
    assert (window.rows, window.kl) == (10, None)
