import duckdb
import numpy as np
import pandas as pd
import pytest

import osdre
from benchmarks.canary import ROLES, flipped, served, surer, weaker
from osdre.engines.registry import Registry
from osdre.kafka.messages import Reader
from osdre.schemas.drift import Segment
from osdre.schemas.monitors import MonitorSettings, RowPage
from osdre.tables import as_table
from tests.streams import feed, history, incidents, put, refusal

pytestmark = pytest.mark.parametrize("store", ["sqlite"], indirect=True)
ROWS, V2 = 500, Segment(column="model", value="v2")


def reshaped(rng, share, rows=ROWS, **options):
    """v2 has other scores, brings the column e, and no longer sends d."""
    table = served(rng, rows, share, **{"canary": surer} | options)
    is_new = table.model == "v2"
    table = table.assign(e=np.where(is_new, rng.normal(5, size=rows), np.nan))
    return table.assign(d=table.d.mask(is_new)).dropna(axis=1, how="all")


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("models"), np.random.default_rng(0)
    osdre.baseline(served(rng, 2000), **ROLES).save(folder / "v1")
    osdre.baseline(reshaped(rng, 1, 2000).drop(columns="model"), **ROLES).save(folder / "v2")
    osdre.baseline(records(rng, 1, 1000), **ROLES).save(folder / "nested")
    registry = Registry(folder)
    registry.load()
    return registry


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def send(monitors):
    put(monitors, model="v1", window_rows=ROWS, false_incident_windows=1000)
    return lambda *tables: [feed(monitors, as_table(table)) for table in tables]


def news(monitors):
    return [each.change for each in incidents(monitors)] + history(monitors)[1]


@pytest.mark.parametrize("move", ["none", "rebase", "reference", "model"])
def test_a_version_comes_is_promoted_and_is_rolled_back_in_silence(monitors, send, rng, move):
    send(*(reshaped(rng, share) for share in [0, 0.1, 0.5, 1, 1]))
    if move == "rebase":
        monitors.rebase("m", since_row=3 * ROWS)
    elif move == "reference":
        assert not monitors.set_reference("m", lambda _: as_table(reshaped(rng, 1, 2000))).warnings[
            1:
        ]
    elif move == "model":
        put(monitors, model="v2", window_rows=ROWS)
    send(reshaped(rng, 0, 10), reshaped(rng, 1, ROWS - 10), reshaped(rng, 1), reshaped(rng, 0))
    assert news(monitors) == []
    windows = history(monitors)[0]
    assert not any(window.drifted for window in windows)
    assert [(x.value, x.rows) for x in windows[1].versions] == [("v1", 450), ("v2", 50)]
    assert [(x.value, x.rows, x.kl is None) for x in windows[5].versions][1] == ("v1", 10, True)
    assert windows[2].versions[1].columns[0].name == "risk"
    assert monitors.rows("m", RowPage(limit=100))[0]["model"].to_pylist() == ["v1"] * 100


def test_a_learned_monitor_is_silent_through_a_ramp_and_then_watches_the_new_version(
    monitors, send, rng
):
    send(*(reshaped(rng, share) for share in [0] * 17 + [0.1, 0.1, 0.5] + [1] * 17))
    assert news(monitors) == []
    send(reshaped(rng, 1).assign(risk=0.3).drop(columns="label"), reshaped(rng, 1))
    send(reshaped(rng, 1).assign(e=lambda table: 100 * table.e), reshaped(rng, 0))
    found = [(x.column, x.slice, x.ending) for x in incidents(monitors)]
    assert found == [("risk", [V2], "recovered"), ("e", [V2], "recovered")]


def test_a_canary_that_is_promoted_from_its_own_kind_of_traffic_is_silent(monitors, send, rng):
    send(*(served(rng, ROWS, share, is_hard=True) for share in [0.4] * 16 + [1] * 4))
    assert incidents(monitors) == []


def test_own_columns_may_be_empty_beforehand_or_hold_lists(monitors, send, rng):
    send(served(rng, ROWS).assign(e=np.nan))
    table = served(rng, ROWS, 0.5)
    send(table.assign(e=[[1.0, 2.0] if each == "v2" else None for each in table.model]))
    assert news(monitors) == []


def test_an_input_that_breaks_in_the_canary_alone_pages(monitors, send, rng):
    send(*(reshaped(rng, 0.2) for _ in range(2)))
    send(reshaped(rng, 0.2).assign(b=lambda table: table.b.mask(table.model == "v2")))
    assert [(x.kind, x.column, x.slice) for x in incidents(monitors)] == [("missing", "b", [V2])]


def test_an_input_that_breaks_in_all_versions_blames_none(monitors, send, rng):
    send(*(reshaped(rng, 0.2) for _ in range(2)))
    send(reshaped(rng, 0.2).assign(b=lambda table: table.b.mask(rng.random(ROWS) < 0.3)))
    assert [(x.kind, x.column, x.slice) for x in incidents(monitors)] == [("missing", "b", [])]


def records(rng, share, rows=ROWS):
    """As `reshaped`, with keys in place of gaps. What v2 brings is an object, and an id."""
    table = reshaped(rng, share, rows).to_dict("records")
    found = [{key: cell for key, cell in row.items() if cell == cell} for row in table]
    for row in (row for row in found if "e" in row):
        row |= {"e": {"size": row["e"]}, "trace_id": f"{rng.integers(2**60):x}"}
    return found


@pytest.mark.parametrize("model", ["v1", "nested"])
def test_a_version_that_brings_keys_is_promoted_in_silence(monitors, send, rng, model):
    send(*(records(rng, share) for share in [0, 0.1, 0.5, 1]))
    put(monitors, model=model, window_rows=ROWS)
    late = records(rng, 0, 10)
    if model == "v1":  # one stray does not make the key strange in the rows of v2
        late[0]["e"] = {"size": 1}
    send(late[:1] + records(rng, 1, ROWS - 1), *([row] for row in late[1:]), records(rng, 1, 991))
    assert news(monitors) == []


def test_a_key_that_an_established_version_gains_is_added(monitors, send, rng):
    send(records(rng, 0.1), [row | {"extra": 1} for row in records(rng, 0.1)])
    assert [x.change for x in incidents(monitors)] == ['added: "extra"']


def test_keys_that_are_ever_new_are_no_columns(monitors, send, rng):
    tables = [records(rng, 0.3, rows) for rows in [50] * 20 + [8200]]
    for table in tables:
        rows = [row | {f"k{row['id']}": 1} for row in table]
        monitors.ingest("m", lambda schema, rows=rows: as_table(rows, schema))
    assert news(monitors) == []
    known = monitors.read("m", lambda it: it.state.versions.known)
    assert max(len(each.columns) for each in known.values()) < 110


def test_a_backtest_of_a_table_that_is_scanned_watches_what_a_version_adds(rng, store):
    tables = [reshaped(rng, share, 200) for share in [0, 0.5] + [1] * 18]
    tables[-1]["e"] *= 100
    model = osdre.baseline(served(rng, 1000), **ROLES)
    found = model.backtest(duckdb.from_df(pd.concat(tables)), window_rows=200).incidents
    assert [(x.column, x.slice) for x in found] == [("e", [V2])]


def test_columns_that_all_versions_gain_or_lose_are_faults(monitors, send, rng):
    send(reshaped(rng, 0.1), reshaped(rng, 0.1).assign(extra=1))
    assert [x.change for x in incidents(monitors)] == ['added: "extra"']
    for share, column in (0, "d"), (1, "b"), (1, "risk"):
        with refusal("missing_column"):
            send(reshaped(rng, share).drop(columns=column))


def test_a_worse_version_is_one_incident_until_it_is_rolled_back(monitors, send, rng):
    tables = [served(rng, ROWS, 0.3, weaker) for _ in range(10)]
    send(*(table.drop(columns="label") for table in tables))
    for table in tables:
        monitors.add_labels("m", lambda _, table=table: as_table(table[["id", "label"]]))
    (found,) = incidents(monitors, open=True)
    assert (found.kind, found.segment, found.slice) == ("performance", V2, [V2])
    assert "model v2" in found.change
    version, own = history(monitors)[0][0].versions[1], tables[0].query("model == 'v2'")
    accuracy = np.mean((own.risk >= 0.5) == own.label)
    assert version.performance["accuracy"].realised == pytest.approx(accuracy)
    send(served(rng, ROWS, 0.02, weaker))
    assert [each.ending for each in incidents(monitors)] == ["recovered"]


def test_a_worse_version_stays_one_incident_when_promoted_and_ends_when_it_recovers(
    monitors, send, rng
):
    send(*(served(rng, ROWS, share, flipped) for share in [0.5] * 4 + [1] * 3))
    assert [(x.segment, x.ending) for x in incidents(monitors)] == [(V2, None)]
    send(*(served(rng, ROWS, 1) for _ in range(3)))
    assert [(x.segment, x.ending) for x in incidents(monitors)] == [(V2, "recovered")]


def test_a_bad_day_for_all_blames_no_version(monitors, send, rng):
    for _ in range(3):
        table = served(rng, ROWS, 0.3)
        send(table.assign(label=table.label.mask(rng.random(ROWS) < 0.3, 1 - table.label)))
    assert [(x.kind, x.segment) for x in incidents(monitors)] == [("performance", None)]


def test_a_monitor_that_starts_itself_during_a_canary(monitors, rng):
    columns = ROLES | {"time": "time"}
    settings = MonitorSettings(columns=columns, window_seconds=86400)
    monitors.put("m", settings)
    for day, share in enumerate([0.2] * 16 + [0.6, 1, 1]):
        times = pd.Timestamp("2024-01-01") + pd.to_timedelta(day + np.arange(200) / 200, "D")
        feed(monitors, as_table(reshaped(rng, share, 200).assign(time=times)), replay=True)
    monitors.flush("m")
    assert news(monitors) == []
    assert [[x.value for x in each.versions] for each in history(monitors)[0][-3:-1]] == [
        ["v2", "v1"],
        ["v2"],
    ]


def test_ever_new_versions_are_bounded(monitors, send, rng):
    send(*(served(rng, ROWS).assign(model=lambda table: table.id) for _ in range(4)))
    versions = history(monitors)[0][-1].versions
    assert [x.rows for x in versions] == [1] * 10 + [490]
    assert len(monitors.read("m", lambda it: it.state.versions.known)) <= 21
    assert news(monitors) == []


def test_messages_bring_the_cells_of_a_key_that_may_be_a_versions_own(monitors, send, rng):
    reader = Reader(monitors.engine("m").manifest, MonitorSettings(model=""))
    table = reader.table([row | {"e": 2.5} for row in records(rng, 0, 3)])
    assert table["e"].to_pylist() == [2.5] * 3
