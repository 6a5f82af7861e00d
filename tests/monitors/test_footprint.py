"""What a monitor keeps is bounded in bytes, whatever its rows hold."""

import numpy as np
import pyarrow as pa
import pytest
import sqlalchemy as sql

from osdre import example
from osdre.monitors import footprint
from osdre.monitors.windows import cutting
from osdre.monitors.store.tables import chunks
from osdre.schemas.monitors import RowPage
from tests.streams import feed, history, put

BOUND = 2**20


@pytest.fixture(autouse=True)
def _small_bound(monkeypatch):
    monkeypatch.setattr(footprint, "MAX_KEPT_BYTES", BOUND)
    monkeypatch.setattr(footprint, "_STEP_BYTES", BOUND // 32)
    monkeypatch.setattr(footprint, "_BYTES_PER_RETAINED_ROW", 1)
    monkeypatch.setattr(cutting, "MAX_WINDOW_BYTES", BOUND // 2)


@pytest.mark.parametrize("settings", [{}, {"window_seconds": 1e9}, {"retain_rows": 0}])
def test_long_cells_stay_within_the_bound_and_the_monitor_goes_on(
    monitors, database, rng, settings
):
    put(monitors, **settings)
    feed(monitors, example.orders(500, rng))
    wordy = example.orders(400, rng).set_column(4, "country", pa.array(["x" * 10_000] * 400))
    feed(monitors, wordy[:200])
    feed(monitors, wordy[200:], size=25)
    with database.transaction() as connection:
        stored = connection.scalar(sql.select(sql.func.sum(sql.func.length(chunks.c.content))))
    assert BOUND / 2 < stored < 1.3 * BOUND

    feed(monitors, calm := example.orders(1500, rng))
    monitors.flush("m")
    windows, alarms = history(monitors)
    assert (sum(window.rows for window in windows), len(alarms)) == (2400, 1)
    if monitors.get("m").retain_rows:
        assert monitors.rows("m", RowPage())[0]["amount"][-1500:] == calm["amount"]


def test_the_rows_that_are_kept_are_the_latest_that_fit(rng):
    sizes, kept, start = rng.integers(1, 20_000, 2000), footprint.Footprint(), 0
    for part in np.array_split(sizes, 37):
        kept.add(start + np.arange(len(part)), part, 0)
        start += len(part)
    assert 0.9 * BOUND < sizes[kept.first_row :].sum() <= BOUND
