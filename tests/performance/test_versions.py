import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import osdre
from benchmarks.canary import ROLES, flipped, noisy, served, surer, weaker, wider
from osdre.performance.lineup import _misranked


@pytest.fixture(scope="module")
def model():
    return osdre.baseline(served(np.random.default_rng(0), 3000), **ROLES)


def window(share=0.25, rows=4000, **options):
    return served(np.random.default_rng(1), rows, share, **options)


@pytest.mark.parametrize("canary", [noisy, flipped, weaker])
@pytest.mark.parametrize("share", [0.25, 1])
def test_a_worse_version_fails_the_gate(model, canary, share):
    drift = model.drift(window(share, canary=canary))
    assert [each.value for each in drift.worse_versions()] == ["v2"]
    assert drift.fails_gate(0.01)
    assert not drift.drifted


@pytest.mark.parametrize("options", [{}, {"is_hard": True}, {"canary": surer, "share": 1}])
def test_a_sound_version_passes(model, options):
    assert not model.drift(window(**options)).fails_gate(0.01)


def test_a_better_version_does_not_make_the_old_one_worse(model):
    drift = model.drift(window(canary=lambda _, table: 0.1 + 0.8 * table.label))
    assert not drift.fails_gate(0.01)


def test_a_worse_regression_fails_the_gate():
    reference = served(np.random.default_rng(0), 2000, is_regression=True).drop(columns="model")
    drift = osdre.compare(reference, window(canary=wider, is_regression=True), **ROLES)
    assert [(x.value, *x.clear_losses()) for x in drift.worse_versions()] == [("v2", "mae")]


def test_the_references_own_version_still_drifts_by_its_predictions(model):
    assert model.drift(window(0, 500).assign(risk=0.3)).columns[0].name == "risk"
    assert model.drift(window(0, 500).assign(d=np.nan)).drifted


def test_versions_are_spelled_as_they_were_meant(model, tmp_path):
    table = window(rows=600).assign(model=["2", "2.0", "1.1", "1.10", None, "2"] * 100)
    table.to_csv(tmp_path / "rows.csv", index=False)
    for given in table, tmp_path / "rows.csv":
        found = {each.value: each.rows for each in model.drift(given).versions}
        assert found == {"2": 300, "1.1": 100, "1.10": 100, "(none)": 100}
    assert [x.value for x in model.drift(table.assign(model=2.0)).versions] == ["2"]


def test_a_reference_in_csv_keeps_versions_that_look_like_one_number(tmp_path):
    table = window(rows=600).assign(model=["1.1", "1.10"] * 300)
    table.to_csv(file := tmp_path / "rows.csv", index=False)
    assert set(osdre.baseline(file, **ROLES).manifest.versions) == {"1.1", "1.10"}
    table.drop(columns="model").to_csv(file, index=False)
    assert list(osdre.baseline(file, **ROLES).manifest.groups) == [*"abcd", "shop", "risk"]


def test_a_prediction_may_be_the_probability_of_0():
    table = window(0, 600)
    model = osdre.baseline(table.assign(risk=1 - table.risk), **ROLES | {"prediction": ["0=risk"]})
    found = model.drift(table.assign(risk=1 - table.risk)).performance["accuracy"]
    assert found.realised == pytest.approx(np.mean((table.risk >= 0.5) == table.label))


def test_a_backtest_of_large_windows_counts_every_row_of_a_canary():
    rng, roles = np.random.default_rng(0), {"prediction": ["risk"], "model_version": "model"}
    table = served(rng, 60_000, 0.0105).drop(columns=["id", "label"])
    table["time"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(60_000), "s")
    model = osdre.baseline(table[:1000].drop(columns="model"), time="time", **roles)
    (found,) = model.backtest(table, window_seconds=86400).windows
    assert found.sampled_rows < 30_000
    assert [(x.value, x.rows) for x in found.versions] == [("v1", 59_370), ("v2", 630)]


def test_pseudo_values_give_the_auroc_and_its_variance():
    rng, means, variances = np.random.default_rng(0), [], []
    for _ in range(300):
        labels = rng.random(300) < 0.2
        scores = np.round(labels + rng.normal(size=300), 1)
        terms = _misranked(scores, labels)
        means.append(terms.mean())
        variances.append(terms.var() / 300)
    assert means[-1] == pytest.approx(1 - roc_auc_score(labels, scores))
    assert np.mean(variances) == pytest.approx(np.var(means), rel=0.25)
