"""What release 0.2.0 stored opens whole, and carries on. Never write these fixtures again.

The stream is 120 loans a day from 1 January 2024, in two shops. From 31 January to 3 February the
shop `south` sends its amounts in cents. `loans.parquet` has the eight days from 31 January on, with
their labels. The store has taken every row up to the 50th of 2 February, and no label of those.
"""

import gzip
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import osdre
from osdre.engines.registry import Registry
from osdre.monitors.service import Monitors
from osdre.monitors.store.database import Database
from osdre.schemas.incidents import Mute
from osdre.schemas.monitors import RowPage
from tests.streams import feed, history, incidents

RELEASE = Path(__file__).parent / "fixtures/release-0.2"
LOANS = pq.read_table(RELEASE / "loans.parquet")
DAY = 120
STORED = 2 * DAY + 50
"""The rows of `LOANS` that the store has."""


@pytest.fixture
def monitors(tmp_path):
    path = tmp_path / "store.sqlite"
    path.write_bytes(gzip.decompress((RELEASE / "store.sqlite.gz").read_bytes()))
    with closing(sqlite3.connect(path)) as store, store:  # labels wait by the wall clock
        for table in "waiting", "early_labels":
            store.execute(f"UPDATE {table} SET created = ?", [time.time()])
    database = Database(f"sqlite:///{path}")
    yield Monitors(database, Registry(tmp_path))
    database.close()


def test_a_baseline_keeps_its_segments_context_and_labels():
    model = osdre.load(RELEASE / "loans")
    broken, calm = model.drift(LOANS[: 4 * DAY]), model.drift(LOANS[4 * DAY :])
    assert model.version == "949a7c25f8511b4e"
    assert (calm.drifted, broken.drifted, broken.columns[0].name) == (False, True, "amount")
    assert [(each.value, each.drifted) for each in broken.segments] == [
        ("south", True),
        ("north", False),
    ]
    assert broken.context_kl < 0.02
    accuracy = calm.performance["accuracy"]
    assert (accuracy.reference, accuracy.realised) == pytest.approx((0.735, 349 / 480))
    assert accuracy.estimate == pytest.approx(0.73, abs=0.02)


def test_a_store_opens_whole(monitors):
    monitor, (windows, alarms) = monitors.get("loans"), history(monitors, "loans")
    assert (monitor.learning, monitor.rows_seen, len(windows)) == (False, 30 * DAY + STORED, 32)
    assert monitor.mute == [Mute(column="risk", kind="missing")]
    (incident,) = monitor.open_incidents
    assert incident.change == "amount, shop south: median 20.9 → 1,869"
    assert [(alarm.row, alarm.resolved_row) for alarm in alarms] == [(3612, None)]
    retained = monitors.rows("loans", RowPage())[0]
    assert len(retained) == 1000
    assert retained["amount"][-STORED:].to_pylist() == LOANS["amount"][:STORED].to_pylist()


def test_a_store_carries_its_stream_on(monitors):
    late = LOANS[:DAY].select(["loan", "defaulted"])
    assert monitors.add_labels("loans", lambda _: late).matched == DAY
    feed(monitors, LOANS[STORED:].drop_columns("defaulted"), name="loans")
    monitors.flush("loans")

    windows = history(monitors, "loans")[0][30:]
    assert [window.rows for window in windows] == [DAY] * 8
    assert [window.drifted for window in windows] == [True] * 4 + [False] * 4
    # The labels of the open window's last 70 rows had come before those rows.
    accuracy = [window.performance["accuracy"] for window in windows[:3]]
    assert [each.labelled_rows for each in accuracy] == [DAY, 0, 70]
    assert (accuracy[0].realised, accuracy[2].realised) == pytest.approx((87 / 120, 53 / 70))
    (ended,) = incidents(monitors, "loans")
    assert (ended.ending, str(ended.end_time.date())) == ("recovered", "2024-02-04")
    assert (monitors.get("loans").learning, monitors.get("loans").state) == (False, "ok")
