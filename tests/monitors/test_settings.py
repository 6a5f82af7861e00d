"""A monitor's time zone by default, its holidays, and the rates that it was given."""

import gzip
import json
import sqlite3
from contextlib import closing
from datetime import date, datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from dateutil import tz

import osdre
from osdre.engines.registry import Registry
from osdre.monitors.service import Monitors
from osdre.monitors.store.database import Database
from osdre.schemas.holidays import public_holidays
from osdre.tables.convert.zones import zone_of
from tests.processes import run, serving
from tests.streams import feed, put

NEW_YORK = "America/New_York"
FIXTURES = Path(__file__).parents[1] / "fixtures"


def loads(zone):
    """A row every five minutes for four days, from midnight in New York."""
    times = pd.date_range("2024-01-01 05:00", periods=4 * 288, freq="5min", tz="UTC")
    load = np.random.default_rng(0).gamma(9, size=len(times))
    return pd.DataFrame({"at": times.tz_convert(zone), "load": load})


def notices(warnings):
    return [each for each in warnings if "`timezone`" in each]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zones")
    for name, zone in {"zoned": NEW_YORK, "paris": "Europe/Paris", "naive": None}.items():
        osdre.baseline(loads(zone), time="at").save(folder / "models" / name)
        pq.write_table(pa.table(loads(zone)), folder / f"{name}.parquet")
    return folder


@pytest.fixture
def monitors(folder, tmp_path):
    (registry := Registry(folder / "models")).load()
    with closing(Database(f"sqlite:///{tmp_path}/osdre.db")) as database:
        yield Monitors(database, registry)


@pytest.mark.parametrize(
    ("cells", "zone"),
    [
        (pa.array([0], pa.timestamp("s", NEW_YORK)).dictionary_encode(), NEW_YORK),
        (pa.array([0], pa.timestamp("s", "+00:00")), "UTC"),
        (pa.array([0], pa.timestamp("s", "-05:00")), "Etc/GMT+5"),
        (pa.array([0], pa.timestamp("s", "+05:30")), None),
        (pa.array([0], pa.timestamp("s", "Mars/Olympus")), None),
        (pa.array([0], pa.timestamp("s")), None),
        (["2024-01-01T05:00:00Z", "2024-01-01 06:00:00+00:00", "1 Jan 2024 07:00 UTC"], "UTC"),
        (["2024-01-01T05:00:00+00:00", "2024-07-01T05:00:00+01:00"], None),
        (["2024-01-01T05:00:00-05:00"], None),
        (["2024-01-01T05:00:00"], None),
        ([""], None),
        ([1_704_085_200], None),
    ],
)
def test_a_column_has_a_zone_only_if_an_iana_name_fits_it(cells, zone):
    assert zone_of(pa.table({"At": cells}), "at") == zone


@pytest.mark.parametrize(
    ("table", "zone"),
    [
        (lambda: loads(tz.gettz(NEW_YORK)).set_index("at"), NEW_YORK),
        (lambda: pl.from_pandas(loads(NEW_YORK)), NEW_YORK),
        (lambda: loads(timezone(timedelta(hours=9))), "Etc/GMT-9"),
    ],
)
def test_a_bundle_records_the_zone_of_a_data_frame(table, zone):
    assert osdre.baseline(table(), time="at").manifest.timezone == zone


def test_a_monitor_takes_its_models_zone_once_and_keeps_it(monitors):
    made = put(monitors, model="zoned", window_seconds=86400)
    assert (made.timezone, notices(made.warnings)) == (NEW_YORK, [])
    windows = feed(monitors, pa.table(loads("UTC"))).windows
    assert (windows[0].start_time.hour, windows[0].rows) == (5, 288)

    assert monitors.rebase("m", since_row=0).timezone == NEW_YORK
    assert monitors.engine("m").manifest.timezone == NEW_YORK
    assert put(monitors, model="paris", window_seconds=86400).timezone == NEW_YORK
    assert put(monitors, "own", "zoned", timezone="UTC").timezone == "UTC"
    assert put(monitors, "own", "zoned").timezone == "UTC"


def test_short_windows_of_times_with_no_zone_get_one_notice_until_a_zone_is_given(monitors):
    def said(**settings):
        monitor = put(monitors, **{"model": "naive", "window_seconds": 3600} | settings)
        assert (monitor.timezone, monitors.get("m").warnings) == ("UTC", monitor.warnings)
        return notices(monitor.warnings)

    (notice,) = said()
    assert ('column "at"' in notice, said()) == (True, [notice])
    assert said(window_seconds=86400) == said(window_seconds=None) == []
    assert '"Europe/Paris"' in said(model="paris")[0]
    assert said(timezone="UTC") == said() == []


@pytest.mark.parametrize(
    ("model", "table", "given", "zone", "hour"),
    [
        ("zoned", "naive", None, NEW_YORK, 5),
        ("zoned", "paris", None, NEW_YORK, 5),
        ("naive", "paris", None, "Europe/Paris", 23),
        ("naive", "naive", None, "UTC", 0),
        ("zoned", "zoned", "UTC", "UTC", 0),
    ],
)
def test_a_backtest_takes_the_models_zone_or_else_the_tables(
    folder, model, table, given, zone, hour
):
    result = osdre.load(folder / "models" / model).backtest(
        folder / f"{table}.parquet", window_seconds=86400, timezone=given, notify=["anyone"]
    )
    assert (result.timezone, result.windows[0].start_time.hour) == (zone, hour)


def test_the_command_prints_times_in_the_columns_zone_or_says_that_it_has_none(folder):
    def backtest(model, file):
        options = "--window-seconds", 21600, "--notify", "a", "--on-bad-rows", "keep"
        holidays = "--holidays", "2024-12-25, 2024-12-26,"
        done = run("backtest", f"models/{model}", file, *options, *holidays, cwd=folder)
        assert done.returncode == 0, done.stderr
        return done

    pq.write_table(pa.table(loads(NEW_YORK).assign(load="abc")), folder / "broken.parquet")
    done = backtest("naive", "broken.parquet")
    assert (f"Began ({NEW_YORK})" in done.stdout, "2024-01-01 00:00" in done.stdout) == (True, True)
    assert "timezone" not in done.stderr
    assert backtest("naive", "naive.parquet").stderr.count("`timezone`") == 1


def test_a_model_of_a_monitors_rows_keeps_its_zone_and_a_move_keeps_every_setting(folder, tmp_path):
    with serving("serve", "--models", folder / "models") as server, osdre.Client(server.url) as api:
        settings = {"window_seconds": 21600, "holidays": [date(2024, 12, 25)], "notify": []}
        for name, zone in ("zoned", NEW_YORK), ("naive", None):
            api.put_monitor(name, name, **settings)
            api.ingest(name, loads("UTC"))
            address = f"{server.url}/v1/monitors/{name}"
            done = run("baseline", "--reference", address, "--out", tmp_path / name)
            assert done.returncode == 0, done.stderr
            assert osdre.load(tmp_path / name).manifest.timezone == zone
        moved = api.rebase("naive", "paris")
        assert moved.model_dump(include=set(settings)) == settings
        assert (moved.timezone, len(notices(moved.warnings))) == ("UTC", 1)


@pytest.mark.parametrize(
    ("setting", "value", "said"),
    [
        ("timezone", "Mars/Olympus", '"timezone": "Mars/Olympus" is not a time zone'),
        ("holidays", "Narnia", '"holidays": "Narnia" is not a country'),
        ("holidays", "DE-XX", '"holidays": "DE-XX" is not a part of DE; choose from DE, DE-BB'),
        ("holidays", ["2024-12-25", "2024-13-01"], '"holidays": "2024-13-01" is not a date'),
        ("holidays", ["US", "2024-12-25"], '"holidays": "US" is not a date'),
    ],
)
def test_an_unknown_zone_country_or_date_is_named(http, folder, setting, value, said):
    answer = http.put("/v1/monitors/refused", json={"model": "example", setting: value})
    assert (answer.status_code, answer.json()["error"][: len(said)]) == (422, said)
    text = value if isinstance(value, str) else ",".join(value)
    done = run("backtest", "models/naive", "naive.parquet", f"--{setting}", text, cwd=folder)
    assert (done.returncode, said in done.stderr) == (2, True)


def test_holidays_are_a_code_in_any_case_or_dates_of_any_type(monitors):
    assert date(2024, 8, 8) in public_holidays("de-augsburg")
    given = ["2024-12-24", datetime(2024, 12, 25, 9), pd.Timestamp("2024-12-26")]
    put(monitors, model="naive", holidays=given)
    assert monitors.get("m").holidays == [date(2024, 12, day) for day in (24, 25, 26)]


@pytest.mark.parametrize(
    "store",
    [
        *("store-1.sqlite", "store-2.sqlite", "store-5.sqlite"),
        *("release-0.1/store.sqlite", "release-0.2/store.sqlite.gz"),
    ],
)
def test_a_stored_monitor_keeps_its_rates_and_its_zone(store, tmp_path):
    content, path = (FIXTURES / store).read_bytes(), tmp_path / "store.sqlite"
    path.write_bytes(gzip.decompress(content) if store.endswith(".gz") else content)
    with closing(sqlite3.connect(path)) as raw:
        ((name, state),) = raw.execute("SELECT name, state FROM monitors")
    given = json.loads(state)["settings"]
    with closing(Database(f"sqlite:///{path}")) as database:
        monitor = Monitors(database, Registry(tmp_path)).get(name)
    assert monitor.false_alarm_rows == given["false_alarm_rows"] >= 100
    assert monitor.false_incident_windows == given.get("false_incident_windows")
    assert (monitor.timezone, monitor.notify) == (given.get("timezone", "UTC"), None)
