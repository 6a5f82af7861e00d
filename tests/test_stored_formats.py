"""What a release has stored opens in every later one. Never write these fixtures again."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import osdre
from osdre import example
from osdre.monitors.service import Monitors
from osdre.monitors.store.database import Database
from osdre.monitors.store.ledger import Receipt
from osdre.registry import Registry
from osdre.schemas.monitors import RowPage
from tests.streams import feed, history

FIXTURES = Path(__file__).parent / "fixtures"


def test_a_bundle_of_format_1(rng):
    model = osdre.load(FIXTURES / "bundle-1")
    scores = model.score([example.ROW])
    assert [*scores.log_ratio, *scores.log_density] == pytest.approx([0.2804, -6.0359], abs=1e-3)
    assert scores.percentile == pytest.approx([100 * 493 / 600])
    assert not model.drift(example.orders(300, rng)).drifted
    assert model.drift(example.orders(300, rng, drift=1)).columns[0].name == "amount"


def test_a_bundle_of_format_1_with_a_list_and_an_outcome():
    rng = np.random.default_rng(1)
    topic = rng.random(200) < 0.7
    vectors = (rng.normal(size=(200, 66)) + topic[:, None]).round(1)
    rows = {"v": vectors, "shop": rng.choice(["a", "b"], 200)}
    drift = osdre.load(FIXTURES / "bundle-1-list-outcome").drift(rows)
    assert [column.name for column in drift.columns] == ["v", "shop"]
    assert np.log10(drift.p_value) == pytest.approx(-7.37, abs=0.3)
    assert drift.outcomes["won"].estimate == pytest.approx(topic.mean(), abs=0.05)


def test_a_store_of_schema_1(rng, tmp_path):
    file = shutil.copy(FIXTURES / "store-1.sqlite", tmp_path)
    monitors = Monitors(Database(f"sqlite:///{file}"), Registry(tmp_path))
    windows, alarms = history(monitors)
    assert [window.drifted for window in windows] == [0, 0, 1, 0, 0, 0, 1]
    assert [(alarm.row, alarm.resolved_row) for alarm in alarms] == [(202, 500), (626, None)]
    assert monitors.rows("m", RowPage())[0].shape == (750, 3)

    more = example.orders(650, rng)
    assert feed(monitors, more, receipt=Receipt("batch 150", "digest")).rows_seen == 750
    assert feed(monitors, more).windows[0].start_row == 700
    assert (monitors.get("m").state, monitors.get("m").alarms_total) == ("ok", 2)
