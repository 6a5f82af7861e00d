import time
from datetime import UTC, datetime

import pyarrow as pa
import pytest
import sqlalchemy as sql

import osdre
from osdre import example
from osdre.engines.registry import Registry
from osdre.monitors.store import retention, tables
from tests.streams import feed, history, incidents, put

START = datetime(2024, 1, 1, tzinfo=UTC)


@pytest.fixture
def registry(tmp_path, rng):
    osdre.baseline(example.traffic(START, range(168), rng)[::8], time="at").save(tmp_path / "shop")
    (registry := Registry(tmp_path / "shop")).load()
    return registry


def days(rng, start, stop, broken=False):
    table = example.traffic(START, range(24 * start, 24 * stop), rng)[::30]
    return table.set_column(0, "amount", pa.nulls(len(table))) if broken else table


def test_old_records_go_in_small_steps_and_open_ones_stay(monitors, database, rng, monkeypatch):
    monkeypatch.setattr(retention, "STEP", 4)
    put(monitors, model="shop", window_seconds=86400, retain_days=5)
    for part in (0, 2), (2, 3, True), (3, 12), (12, 14, True):
        feed(monitors, days(rng, *part), replay=True)
    assert (len(history(monitors)[1]), len(incidents(monitors))) == (2, 2)
    kept = []
    for _ in range(4):
        monitors.keep_time()
        kept.append(len(history(monitors)[0]))
    assert kept == [10, 7, 5, 5]
    assert [each.resolved_row for each in history(monitors)[1]] == [None]
    assert [each.end_time for each in incidents(monitors)] == [None]
    with database.transaction() as connection:
        assert set(connection.scalars(sql.select(tables.readings.c.id))) == {2}

    later = time.time() + 6 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    for _ in range(3):
        monitors.keep_time()
    assert (history(monitors)[0], len(incidents(monitors, open=True))) == ([], 1)


def test_by_default_nothing_goes(monitors, rng):
    put(monitors, model="shop", window_seconds=86400)
    feed(monitors, days(rng, 0, 4), replay=True)
    monitors.keep_time()
    assert len(history(monitors)[0]) == 3
