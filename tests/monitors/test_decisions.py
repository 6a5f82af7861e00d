"""Weights, outcomes and rows to blame, through the command, Python and a real server."""

import io

import numpy as np
import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families

import osdre
from osdre import example
from tests.processes import run, serving


def orders(rows, seed, drift=0):
    table = example.orders(rows, np.random.default_rng(seed), drift).to_pandas()
    chance = np.where(table.channel == "app", 0.6, 0.1)
    returned = np.random.default_rng(seed + 100).random(rows) < chance
    return table.assign(returned=np.where(returned, "yes", "no"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decisions")
    orders(3000, 0).to_csv(folder / "reference.csv", index=False)
    orders(1000, 1, drift=1).drop(columns="returned").to_csv(folder / "current.csv", index=False)
    options = "--out", "models/shop", "--outcome", "returned", "--steps", 1
    result = run("train", "--reference", "reference.csv", *options, cwd=folder)
    assert 'the outcome "returned" is the share of "yes"' in result.stderr
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with serving("serve", "--models", folder / "models") as running:
        yield running


def test_the_command_states_outcomes_changes_and_rows(folder):
    drift = osdre.load(folder / "models/shop").drift(folder / "current.csv")
    found, truth = drift.outcomes["returned"], (orders(1000, 1, 1).returned == "yes").mean()
    assert [found.reference, found.estimate] == pytest.approx([0.25, truth], abs=0.04)
    assert "returned" not in [column.name for column in drift.columns]
    text = run("drift", "models/shop", "current.csv", cwd=folder).stdout
    assert f"Share of returned = yes: {found.reference:.4g} in the reference" in text
    assert f"amount: {drift.columns[0].change}\n" in text
    amount = pd.read_csv(folder / "current.csv").amount[drift.blamed_rows[0]]
    assert [str(drift.blamed_rows[0]), f"{amount:g}"] in [x.split()[:2] for x in text.split("\n")]


def test_a_calm_window_has_outcomes_and_no_blame(folder):
    drift = osdre.load(folder / "models/shop").drift(orders(500, 2))
    assert (drift.drifted, drift.blamed_rows, [*drift.outcomes]) == (False, [], ["returned"])


def test_weights_agree_everywhere_and_undo_the_shift(folder, client):
    reference, current = orders(3000, 0), pd.read_csv(folder / "current.csv")
    local = osdre.load(folder / "models/shop").weights(reference, current)
    result = run("weights", "models/shop", "reference.csv", "--current", "current.csv", cwd=folder)
    client.put_monitor("agree", "shop")
    client.ingest("agree", current)
    remote = client.weights("agree", reference, last_rows=1000)
    assert pd.read_csv(io.StringIO(result.stdout)).weight.to_numpy() == pytest.approx(
        local.weights, rel=1e-3
    )
    assert remote.weights == pytest.approx(local.weights, rel=1e-3)
    assert f"Effective sample size {local.effective_sample_size:,.0f}" in result.stderr
    in_app = np.average(reference.channel == "app", weights=local.weights)
    assert in_app == pytest.approx(0.6, abs=0.06)


def test_weights_name_a_category_that_is_spelled_anew(model):
    current = orders(200, 1).replace({"country": {"ES": "es"}})
    expected = 'column "country" of the current rows has categories not in the reference: "es"'
    assert model.weights(orders(10, 0), current).warnings[-1] == expected


def test_an_alarm_leads_to_its_rows_its_weights_and_its_outcomes(client, http):
    stream = pd.concat([orders(2000, 3), orders(1000, 4, drift=1)], ignore_index=True)
    client.put_monitor("story", "shop", retain_rows=2500)
    answer = client.ingest("story", stream)
    (alarm,), window = answer.alarms, answer.windows[-1]
    assert all(alarm.change_row <= row <= alarm.row for row in alarm.blamed_rows)
    assert alarm.columns[0].change
    assert client.windows("story")[-1] == window
    assert min(window.blamed_rows) >= 2000
    blamed = client.rows("story", window.blamed_rows).to_pandas()
    assert blamed.amount.tolist() == stream.amount[window.blamed_rows].tolist()
    assert len(client.rows("story", [])) == 0
    assert http.get("/v1/monitors/story/rows?row=499").json()["code"] == "unknown_row"

    assert client.weights("story", stream[:10]).current_rows == 3000 - alarm.change_row
    figures = {
        family.name: sample.value
        for family in text_string_to_metric_families(http.get("/metrics").text)
        for sample in family.samples
        if sample.labels == {"monitor": "story", "outcome": "returned"}
    }
    found = window.outcomes["returned"]
    names = [f"osdre_outcome_{name}" for name in ("reference", "estimate", "low", "high")]
    assert [figures[name] for name in names] == [found.reference, found.estimate, *found.interval]


def test_an_alarm_after_a_few_rows_blames_them(client):
    client.put_monitor("sudden", "shop")
    stream = pd.concat([orders(400, 7), orders(30, 8).assign(channel="kiosk")])
    (alarm,) = client.ingest("sudden", stream).alarms
    assert 400 <= alarm.blamed_rows[0] <= alarm.row < 410
    assert "of the 50 current rows came after" in client.weights("sudden", stream).warnings[-1]


@pytest.mark.parametrize(("sent", "retained"), [(0, 100), (49, 100), (500, 10)])
def test_too_few_retained_rows(client, sent, retained):
    client.put_monitor(name := f"few {sent}", "shop", retain_rows=retained)
    client.ingest(name, orders(500, 5)[:sent])
    with pytest.raises(osdre.OsdreError, match=f"50 retained rows.* has {min(sent, retained)} "):
        client.weights(name, orders(10, 6))


def test_outcomes_stay_with_their_rows_when_time_sorts_them(rng):
    table = pd.DataFrame({"x": rng.normal(size=300), "at": rng.permutation(300)})
    kept = osdre.baseline(table.assign(y=2 * table.x), outcome=["y"], time="at").reference_rows()
    assert np.array_equal(kept.outcomes, 2 * kept.values)
    with pytest.raises(osdre.OsdreError, match='"y" must be known in at least 50'):
        osdre.baseline(table.assign(y=table.x[:20]), outcome=["y"])
    with pytest.raises(osdre.OsdreError, match="both --outcome and --numeric"):
        osdre.baseline(table, outcome=["x"], numeric=["x"])
