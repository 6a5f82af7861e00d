import time

import numpy as np
import pandas as pd
import pytest

import osdre
from benchmarks.performance import ROLES, classified
from osdre import OsdreError
from osdre.engines.registry import Registry
from osdre.monitors.store import label_book
from osdre.schemas.incidents import Acknowledgement
from osdre.schemas.monitors import RowPage
from osdre.tables import as_table
from tests.processes import run, serving
from tests.streams import feed, history, incidents, put, refusal

sqlite_only = pytest.mark.parametrize("store", ["sqlite"], indirect=True)


def drawn(rows, seed):
    rng = np.random.default_rng(seed)
    return classified(rows, rng).assign(shop=rng.choice(["north", "south", "east"], rows))


TABLE = drawn(3000, 1)
ROWS, LABELS = as_table(TABLE.drop(columns="label")), TABLE[["id", "label"]]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, reference = tmp_path_factory.mktemp("models"), drawn(3000, 0)
    osdre.baseline(reference, id="id", by=["shop"], **ROLES).save(folder / "watched")
    osdre.baseline(reference, outcome=["label"]).save(folder / "plain")
    return folder


@pytest.fixture(scope="module")
def registry(folder):
    registry = Registry(folder)
    registry.load()
    return registry


def send(monitors, labels, name="m"):
    return tuple(dict(monitors.add_labels(name, lambda _: as_table(labels))).values())


def accuracies(monitors, name="m"):
    return [window.performance["accuracy"] for window in history(monitors, name)[0]]


def test_a_label_counts_the_same_before_its_row_with_it_and_after_it(monitors):
    for name in "with", "apart":
        put(monitors, name, "watched", window_rows=500)
    feed(monitors, as_table(TABLE[:1000]), name="with")
    assert send(monitors, LABELS[:200].astype({"id": str}), "apart") == (0, 200, 0)
    feed(monitors, ROWS[:700], 130, "apart")
    wrong = LABELS[200:800].assign(label=1 - LABELS.label)
    assert send(monitors, wrong, "apart") == (500, 100, 0)
    assert send(monitors, pd.concat([wrong, LABELS[200:1000]]).astype(float), "apart") == (
        1000,
        400,
        600,
    )
    feed(monitors, ROWS[700:1000], name="apart")
    assert accuracies(monitors, "apart") == accuracies(monitors, "with")
    assert [each.labelled_rows for each in accuracies(monitors, "with")] == [500, 500]
    assert incidents(monitors, "apart", open=True) == []


@sqlite_only
def test_labels_that_have_no_room_to_wait_are_refused_whole(monitors, monkeypatch):
    monkeypatch.setattr(label_book, "MAX_EARLY_LABELS", 150)
    put(monitors, model="watched", window_rows=100)
    feed(monitors, ROWS[:100])
    with refusal("too_large"):
        send(monitors, LABELS[:300])
    assert accuracies(monitors)[0].labelled_rows == 0
    assert send(monitors, LABELS[:250]) == (100, 150, 0)


def test_rows_and_labels_wait_only_for_label_days(monitors, monkeypatch):
    put(monitors, model="watched", window_rows=100, label_days=2)
    feed(monitors, ROWS[:100])
    send(monitors, LABELS[100:200])
    later = time.time() + 3 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    monitors.keep_time()
    assert monitors.states()["m"].waiting_since is None
    assert send(monitors, LABELS[:100]) == (0, 100, 0)
    feed(monitors, ROWS[100:200])
    assert [each.labelled_rows for each in accuracies(monitors)] == [0, 0]


@sqlite_only
def test_a_loss_in_one_segment_is_one_incident_until_labels_are_good_again(monitors):
    put(monitors, model="watched", window_rows=600)
    feed(monitors, ROWS)
    is_broken = TABLE.index.isin(range(600, 1800)) & (TABLE.shop == "east")
    labels = LABELS.assign(label=LABELS.label.mask(is_broken, 1 - LABELS.label))
    send(monitors, labels[:1800])
    (found,) = monitors.get("m").open_incidents
    assert (found.kind, found.segment.value, found.start_row) == ("performance", "east", 600)
    assert [window.incidents for window in history(monitors)[0]] == [[], [found], [found], [], []]
    send(monitors, labels)
    send(monitors, labels[:1800])
    assert [each.ending for each in incidents(monitors)] == ["recovered"]


@sqlite_only
def test_bad_labels_are_refused_whole_or_with_rows_kept_as_missing(monitors):
    put(monitors, model="watched", window_rows=100, on_bad_rows="keep")
    table = TABLE[:100].copy()
    table.loc[3, "label"], table.loc[4, "probability"], table.loc[5, "id"] = 7, -1, 6
    (window,) = feed(monitors, as_table(table)).windows
    assert window.performance["accuracy"].labelled_rows == 98
    assert window.incidents[0].change.startswith('bad cells in "label"')
    assert "1 of these rows repeat an id, and share its label" in window.warnings
    with pytest.raises(OsdreError, match='"label", row 3'):
        send(monitors, table[["id", "label"]].assign(label=lambda t: t.label.clip(1)))
    assert accuracies(monitors) == [window.performance["accuracy"]]
    put(monitors, "other", "plain")
    with refusal("needs_labels"):
        send(monitors, LABELS, "other")


@sqlite_only
def test_a_new_baseline_estimates_once_enough_labels_have_come(monitors):
    put(monitors, model="watched", window_rows=400)
    feed(monitors, ROWS[:1000])
    assert "too few retained rows have labels" in monitors.rebase("m", 0).warnings[0]
    assert send(monitors, LABELS[:1000]) == (1000, 0, 0)
    monitors.rebase("m", 0)
    (window,) = feed(monitors, ROWS[1000:1400]).windows
    right = ((TABLE.probability >= 0.5) == TABLE.label)[:1000].mean()
    assert window.performance["accuracy"].reference == pytest.approx(right)
    assert monitors.rows("m", RowPage())[0].column_names[-1] == "id"


@sqlite_only
def test_a_new_baseline_keeps_an_outcome_that_rows_came_with(monitors):
    put(monitors, model="plain", window_rows=400)
    feed(monitors, as_table(TABLE[:400]))
    monitors.rebase("m", 0)
    (window,) = feed(monitors, ROWS[400:800]).windows
    assert window.outcomes["label"].reference == pytest.approx(TABLE.label[:400].mean())
    assert "label" not in monitors.rows("m", RowPage())[0].column_names


@sqlite_only
def test_labels_that_were_answered_survive_a_kill(folder, store, tmp_path):
    TABLE[:1000].drop(columns="label").to_csv(tmp_path / "rows.csv", index=False)
    LABELS[:400].to_csv(tmp_path / "labels.csv", index=False)
    with serving("serve", "--models", folder, "--store", store) as server:
        place = "--url", server.url, "--monitor", "m", "--model", "watched"
        done = run("replay", "rows.csv", *place, "--labels", "labels.csv", cwd=tmp_path)
        assert "matched a row: 400;" in done.stdout
        assert osdre.Client(server.url).send_labels("m", LABELS[400:1100]).matched == 600
        server.process.kill()
    with serving("serve", "--models", folder, "--store", store) as server:
        client = osdre.Client(server.url)
        found = client.monitor("m").last_window.performance["f1"]
        line = f'osdre_performance{{metric="f1",monitor="m",source="realised"}} {found.realised}'
        assert (found.labelled_rows, line in server.http.get("/metrics").text) == (1000, True)
        client.ingest("m", ROWS[1000:1200])
        assert client.flush("m").windows[0].performance["f1"].labelled_rows == 100


def flipped(rows, share):
    own = LABELS[rows]
    return own.assign(label=own.label.mask(own.id % 100 < 100 * share, 1 - own.label))


@sqlite_only
def test_a_loss_that_lessens_is_one_incident_and_one_that_was_expected_hides_no_worse(monitors):
    put(monitors, model="watched", window_rows=700)
    feed(monitors, ROWS)
    send(monitors, pd.concat([flipped(slice(700), 0.8), flipped(slice(700, 1400), 0.25)]))
    assert [each.end_time for each in incidents(monitors)] == [None]
    send(monitors, LABELS[:1400])
    send(monitors, flipped(slice(1400, 2100), 0.2))
    monitors.acknowledge("m", 2, Acknowledgement(expected=True))
    send(monitors, flipped(slice(2100, 2800), 0.2))
    assert incidents(monitors, open=True) == []
    send(monitors, flipped(slice(2100, 2800), 0.9))
    assert [each.id for each in incidents(monitors, open=True)] == [3]


@sqlite_only
def test_labels_of_one_class_page_no_one_and_a_rebase_hides_no_loss(monitors):
    put(monitors, model="watched", window_rows=1000)
    feed(monitors, ROWS[:2000])
    send(monitors, LABELS[:1000][lambda own: own.label == 1])
    assert incidents(monitors) == []
    monitors.rebase("m", 0)
    send(monitors, flipped(slice(1000, 2000), 0.9))
    assert [(each.kind, each.start_row) for each in incidents(monitors)] == [("performance", 1000)]
    assert accuracies(monitors)[1].realised < 0.4
