"""What a release has stored opens in every later one. Never write these fixtures again."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import osdre
from osdre import example
from osdre.engines.registry import Registry
from osdre.http.dashboard.subjects import compared
from osdre.monitors.service import Monitors
from osdre.monitors.store.database import Database
from osdre.monitors.store.receipts import Receipt
from osdre.schemas.monitors import RowPage
from osdre.tables import read_times
from tests.sentences import sentences
from tests.streams import feed, history, incidents

FIXTURES = Path(__file__).parent / "fixtures"
RELEASE = FIXTURES / "release-0.1"
ANSWERS = json.loads((RELEASE / "answers.json").read_text())
"""What release 0.1 said with each of its bundles, of the table that has the bundle's name."""


def opened(store, folder):
    """A copy of a store, in a service that has no model of its own."""
    return Monitors(Database(f"sqlite:///{shutil.copy(store, folder)}"), Registry(folder))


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
    assert drift.drifted
    assert drift.outcomes["won"].estimate == pytest.approx(topic.mean(), abs=0.05)


def test_a_bundle_of_format_3_with_text(rng):
    """Its hashes and its measures of shape must go on meaning what they did."""
    model, texts = osdre.load(FIXTURES / "baseline-3"), sentences(200, rng)
    assert not model.drift({"message": texts}).drifted
    drift = model.drift({"message": [text.replace("which is", "that is") for text in texts]})
    assert drift.columns[0].change.startswith('"which"')


def test_a_store_of_schema_1(rng, tmp_path):
    monitors = opened(FIXTURES / "store-1.sqlite", tmp_path)
    windows, alarms = history(monitors)
    assert [window.drifted for window in windows] == [0, 0, 1, 0, 0, 0, 1]
    assert [(alarm.row, alarm.resolved_row) for alarm in alarms] == [(202, 500), (626, None)]
    assert monitors.rows("m", RowPage())[0].shape == (750, 3)

    more = example.orders(650, rng)
    assert feed(monitors, more, receipt=Receipt.of_digest("batch 150", "digest")).rows_seen == 750
    assert feed(monitors, more).windows[0].start_row == 700
    assert (monitors.get("m").state, monitors.get("m").alarms_total) == ("ok", 2)


@pytest.mark.parametrize("name", ANSWERS)
def test_a_bundle_of_release_0_1_gives_that_releases_answers(name):
    """The first 200 rows of each table are like the reference, and the rest have changed."""
    model, expected = osdre.load(RELEASE / name), ANSWERS[name]
    rows = pq.read_table(RELEASE / f"{name}.parquet")
    assert model.version == expected["version"]
    scores = model.score(rows.take(list(range(0, 400, 40)))).columns()
    if "log_density" in scores:
        assert np.array_equal(scores.pop("outlier_score"), -scores["log_density"])
    assert scores.keys() == expected["scores"].keys()
    for score, values in scores.items():
        assert values == pytest.approx(expected["scores"][score], abs=1e-3)

    # Drift is fitted anew from the stored rows, so only its verdicts and its sizes carry over.
    calm, changed, before = model.drift(rows[:200]), model.drift(rows[200:]), expected["changed"]
    assert (calm.drifted, changed.drifted) == (False, True)
    assert changed.columns[0].name == before["leading"]
    assert changed.kl == pytest.approx(before["kl"], rel=0.3)
    estimates = {outcome: found.estimate for outcome, found in changed.outcomes.items()}
    assert estimates == pytest.approx(before["outcomes"], abs=0.1)


def test_a_store_of_release_0_1_carries_its_stream_on(tmp_path):
    """Its windows are two hours of one row a minute. The last 50 rows are in an open one."""
    monitors = opened(RELEASE / "store.sqlite", tmp_path)
    before = monitors.get("plant")
    assert (before.version, before.rows_seen) == (ANSWERS["ordered"]["version"], 530)
    assert (before.open_alarm.row, before.open_alarm.change_row) == (365, 360)
    assert [window.drifted for window in history(monitors, "plant")[0]] == [0, 0, 0, 1]
    assert monitors.rows("plant", RowPage())[0].shape == (530, 3)

    rows = pq.read_table(RELEASE / "ordered.parquet")
    minutes = before.last_window.end_time.timestamp() + 60 * np.arange(51, 651)
    calm = pa.concat_tables([rows[:200]] * 3).set_column(0, "at", pa.array(minutes))
    windows = feed(monitors, calm, name="plant").windows
    assert [(w.start_row, w.rows) for w in windows[:2]] == [(480, 120), (600, 120)]
    assert [window.drifted for window in windows] == [1, 0, 0, 0, 0]
    assert (monitors.get("plant").state, monitors.get("plant").alarms_total) == ("ok", 1)
    assert monitors.rebase("plant", since_row=600).rebased_since_row == 600


def test_a_detectors_memory_of_other_features_starts_again(tmp_path, rng):
    with (
        closing(
            sqlite3.connect(path := shutil.copy(FIXTURES / "store-1.sqlite", tmp_path))
        ) as store,
        store,
    ):
        three_numbers = "A" * 32
        store.execute("UPDATE monitors SET state = json_set(state, '$.means', ?)", [three_numbers])
    monitors = Monitors(Database(f"sqlite:///{path}"), Registry(tmp_path))
    assert feed(monitors, example.orders(10, rng)).rows_seen == 760


def test_an_open_windows_extra_columns_carry_on(tmp_path):
    with (
        closing(
            sqlite3.connect(path := shutil.copy(FIXTURES / "store-1.sqlite", tmp_path))
        ) as store,
        store,
    ):
        change = "UPDATE monitors SET state = json_set(state, '$.extra_columns', json(?))"
        store.execute(change, ['["coupon"]'])
    monitors = Monitors(Database(f"sqlite:///{path}"), Registry(tmp_path))
    (window,) = monitors.flush("m").windows
    assert (window.rows, window.warnings[-1].endswith('"coupon"')) == (50, True)


def test_a_trained_bundle_of_format_2_gives_the_scores_and_shares_that_it_gave():
    model = osdre.load(FIXTURES / "release-0.2" / "orders")
    expected = json.loads((FIXTURES / "release-0.2" / "orders.json").read_text())
    scores = model.score(expected["rows"], explain=True).flat()
    assert model.version == expected["version"]
    assert np.array_equal(scores.pop("outlier_score"), -scores["log_density"])
    assert scores == {name: pytest.approx(x, 1e-4, 1e-3) for name, x in expected["scores"].items()}


def test_a_baseline_of_format_2():
    model = osdre.load(FIXTURES / "baseline-2")
    rows = pq.read_table(RELEASE / "ordered.parquet")
    assert (model.version, model.manifest.kind, model.manifest.time) == (
        "ac89d6478cd1b25f",
        "baseline",
        "at",
    )
    calm, changed = model.drift(rows[:200]), model.drift(rows[200:])
    assert (calm.drifted, changed.drifted, changed.columns[0].name) == (False, True, "load")
    truth = np.mean(rows["load"].to_numpy()[200:] > 1)
    assert changed.outcomes["failed"].estimate == pytest.approx(truth, abs=0.15)


def test_ten_digit_times_are_epochs_to_a_bundle_of_format_1():
    manifest = osdre.load(RELEASE / "ordered").manifest
    table = pa.table({manifest.time: [1_901_010_100]})
    assert read_times(table, manifest.time, manifest.time_unit).tolist() == [1_901_010_100]


def test_a_store_of_schema_1_starts_to_learn(tmp_path, rng):
    monitors = opened(FIXTURES / "store-1.sqlite", tmp_path)
    assert (monitors.get("m").learning, incidents(monitors)) == (True, [])
    feed(monitors, example.orders(3000, rng))
    assert not monitors.get("m").learning


def test_a_store_of_schema_2_keeps_its_history_and_its_open_incident(tmp_path, rng):
    """It has 32 days of 60 rows, and in the last two `load` is ten times too high."""
    monitors = opened(FIXTURES / "store-2.sqlite", tmp_path)
    before = monitors.get("plant")
    assert (before.learning, before.mute[0].kind) == (False, "silence")
    assert [(each.column, each.note) for each in before.open_incidents] == [("load", "seen")]

    days = np.datetime64("2024-02-02") + np.arange(4).repeat(60)
    feed(monitors, pa.table({"at": days, "load": rng.gamma(9, size=240)}), name="plant")
    (ended,) = incidents(monitors, "plant")
    assert (ended.ending, str(ended.end_time.date())) == ("recovered", "2024-02-02")


def test_a_store_of_schema_5_keeps_its_counts_evidence_offsets_and_waiting_rows(tmp_path):
    """It has 160 rows in windows of 50, and `load` is missing from row 100 on."""
    monitors = opened(FIXTURES / "store-5.sqlite", tmp_path)
    engine = monitors.engine("plant")

    def check(repository):
        assert repository.state.offsets["loads"].next == {0: 160}
        assert repository.archive.evidence(1).quantity == "repeated rows"
        assert [each.observed for each in repository.archive.readings(1)] == pytest.approx(
            [0, 0, 0.24], abs=0.03
        )
        return compared(repository, engine, "load", "window", 0)["distribution"]

    assert monitors.read("plant", check).current_rows == 50
    assert monitors.briefs()["plant"].paging == 1
    assert monitors.add_labels("plant", lambda _: pa.table({"id": [7], "label": [1]})).matched == 1
