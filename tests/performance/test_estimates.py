import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.special import softmax

import osdre
from benchmarks.performance import ROLES, classified
from osdre import OsdreError
from osdre.tables.convert.labels import spelled_ids
from tests.processes import run


@pytest.fixture(scope="module")
def watched():
    return osdre.baseline(classified(5000, np.random.default_rng(0)), id="id", **ROLES)


def test_a_shift_moves_the_estimate_and_is_no_concept_drift(watched, rng):
    found = [watched.drift(classified(1500, rng, shift=1)).performance for _ in range(10)]
    for name in "accuracy", "recall", "roc_auc":
        own = [each[name] for each in found]
        assert sum(p.interval[0] <= p.realised <= p.interval[1] for p in own) >= 7
        assert sum(p.concept_p_value < 0.05 for p in own) <= 2
    precision = found[0]["precision"]
    assert precision.estimate - precision.reference > 0.05


def test_labels_of_the_hardest_rows_are_set_against_those_rows(watched, rng):
    table = classified(3000, rng)
    table["label"] = table.label.where((table.probability - 0.5).abs() < 0.3)
    found = watched.drift(table).performance["accuracy"]
    assert found.labelled_rows == table.label.count()
    assert (found.estimate - found.realised > 0.1, found.concept_p_value > 0.01) == (True, True)


def test_flipped_labels_are_concept_drift_and_leave_the_estimate_alone(watched, rng):
    table = classified(1000, rng)
    blind = watched.drift(table.drop(columns=["label", "id"])).performance["accuracy"]
    table.loc[::5, "label"] = 1 - table.label
    found = watched.drift(table).performance["accuracy"]
    assert (blind.estimate, blind.realised, blind.labelled_rows) == (found.estimate, None, 0)
    assert (found.concept_change < -0.08, found.concept_p_value < 1e-4) == (True, True)


def test_one_class_has_no_auroc(watched, rng):
    found = watched.drift(classified(100, rng).assign(label=True)).performance
    assert (found["roc_auc"].realised, found["roc_auc"].concept_p_value) == (None, None)
    assert found["precision"].realised == 1


def test_several_classes(rng):
    def drawn(rows, spread):
        x = rng.normal(size=(rows, 3)) * spread
        label = np.array(["cat", "dog", "a=b"])[(2 * x + rng.gumbel(size=x.shape)).argmax(axis=1)]
        return pd.DataFrame(softmax(3 * x, axis=1), columns=["c", "d", "o"]).assign(label=label)

    options = {"label": "label", "prediction": ["cat=c", "dog=d", "a=b=o"]}
    for each in osdre.compare(drawn(3000, 1), drawn(2000, 0.5), **options).performance.values():
        assert each.reference - each.estimate > 0.05
        assert each.estimate == pytest.approx(each.realised, abs=0.035)


def test_a_regression_with_gaps_in_its_labels_and_predictions(rng):
    def drawn(rows, shift):
        x = rng.normal(shift, 1, rows)
        y = 100 * x + 10 * np.exp(x / 2) * rng.normal(size=rows)
        return pd.DataFrame(
            {"x": x, "said": np.where(rng.random(rows) < 0.02, np.nan, 100 * x), "y": y}
        )

    reference = drawn(4000, 0)
    reference["y"] = reference.y.mask((reference.x > 0) & (rng.random(4000) < 0.6))
    found = osdre.compare(reference, drawn(2000, 0.8), label="y", prediction="said").performance
    assert found.keys() == {"mae", "rmse"}
    assert found["mae"].reference == pytest.approx(
        10 * (2 / np.pi) ** 0.5 * np.exp(1 / 8), rel=0.06
    )
    assert found["mae"].estimate == pytest.approx(found["mae"].realised, rel=0.1)


@pytest.mark.parametrize(
    ("column", "cell", "words"),
    [("probability", 1.5, "1.5 is not a probability"), ("label", 2, "not one of the reference's")],
)
def test_a_bad_cell_is_named(watched, rng, column, cell, words):
    table = classified(100, rng)
    table.loc[7, column] = cell
    with pytest.raises(OsdreError, match=words) as refusal:
        watched.drift(table)
    assert (refusal.value.column, refusal.value.row) == (column, 7)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"label": "label", "prediction": ["label"]}, "both --label and --prediction"),
        ({**ROLES, "outcome": ["label"]}, "both --label and --outcome"),
        ({**ROLES, "id": "label"}, "both --id and --label"),
        ({"label": "label", "prediction": ["a"]}, '"a", row .* is not a probability'),
        ({"label": "name", "prediction": ["probability"]}, "LABEL=COL"),
    ],
)
def test_bad_roles_are_named(rng, options, words):
    with pytest.raises(OsdreError, match=words):
        osdre.baseline(classified(200, rng).assign(name=[*"xyz", "x"] * 50), **options)


def test_commands_take_labels_from_another_file(watched, rng, tmp_path):
    table = classified(400, rng)
    watched.save(tmp_path / "model")
    classified(300, rng).to_csv(tmp_path / "past.csv", index=False)
    table.drop(columns="label").to_csv(tmp_path / "rows.csv", index=False)
    labels = pd.concat(
        [table[:1].assign(label=1 - table.label), table[:300], table[:1].assign(id=-1)]
    )
    labels[["label", "id"]].astype(float).to_csv(tmp_path / "labels.csv", index=False)
    late = "rows.csv", "--labels", "labels.csv"
    right = ((table.probability >= 0.5) == table.label)[:300].mean()

    done = run("drift", "model", *late, "--json", cwd=tmp_path)
    assert json.loads(done.stdout)["performance"]["accuracy"]["realised"] == pytest.approx(right)
    assert "matched a row: 301; none: 1. Repeated ids: 1." in done.stderr
    (window,) = json.loads(run("backtest", "model", *late, "--json", cwd=tmp_path).stdout)[
        "windows"
    ]
    assert window["performance"] == json.loads(done.stdout)["performance"]
    roles = "--id", "id", "--label", "label", "--prediction", "probability", "--given", "c"
    printed = run("compare", "past.csv", *late, *roles, cwd=tmp_path).stdout
    assert all(words in printed for words in ("On 300 labels", f"{right:.3f}", "That is given c"))


def test_only_integers_have_several_spellings_as_ids():
    def spelled(*cells):
        return spelled_ids("id", pa.chunked_array([cells])).to_pylist()

    assert spelled(7) == spelled(7.0) == spelled(" 7") == spelled("007") == spelled("7.0") == ["7"]
    assert spelled("12.10", "0e46", "-3", "0", "") == ["12.10", "0e46", "-3", "0", None]
    with pytest.raises(OsdreError, match="too large for a float"):
        spelled(2.0**60)


def test_a_probability_of_the_other_label_gets_a_notice(rng, caplog):
    table = classified(300, rng)
    osdre.baseline(table.assign(label=np.where(table.label, "fraud", "ok")), **ROLES)
    assert '--prediction "fraud=probability"' in caplog.text
