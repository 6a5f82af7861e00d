"""Drift with no training: `compare`, `baseline`, and what their results offer."""

import json
import pickle
import sys

import numpy as np
import pyarrow as pa
import pytest

import osdre
from osdre import example
from osdre.drift.baseline import Baseline
from osdre.engines.engine import Engine
from osdre.model.bundle import Bundle
from tests.fitted import OPEN_UNFITTED
from tests.processes import run
from tests.streams import refusal


@pytest.fixture(scope="module")
def reference():
    orders = example.orders(600, np.random.default_rng(1))
    large = orders["amount"].to_numpy() > 60
    return orders.append_column("id", [np.arange(600)]).append_column("large", [large])


@pytest.fixture(scope="module")
def moved():
    return example.orders(300, np.random.default_rng(2), drift=1.5)


def test_compare_is_baseline_and_drift_in_one_call(reference, moved, tmp_path):
    options = {"outcome": ["large"], "categorical": ["items"], "ignore": ["country"], "seed": 3}
    found = osdre.compare(reference.to_pandas(), moved, min_kl=0.1, **options)
    osdre.baseline(reference, **options).save(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["arrays.npz", "manifest.json"]
    assert found == osdre.load(tmp_path).drift(moved, min_kl=0.1)
    assert (found.drifted, found.columns[0].name) == (True, "amount")
    truth = np.mean(moved["amount"].to_numpy() > 60)
    assert found.outcomes["large"].estimate == pytest.approx(truth, abs=0.1)
    assert not osdre.compare(reference, moved, min_kl=50, **options).drifted


def test_compare_builds_no_bundle_and_neither_call_imports_what_it_does_not_use(tmp_path):
    program = f"""
import json, sys
import numpy as np
import osdre
from osdre.model.bundle import Bundle

rows = np.random.default_rng(0).normal(size=(300, 2))
osdre.baseline(rows).save({str(tmp_path)!r})
assert osdre.load({str(tmp_path)!r}).drift(rows + 1).drifted
del Bundle.build
assert osdre.compare(rows, rows + 1).drifted
print(json.dumps(list(sys.modules)))
"""
    done = run(command=[sys.executable, "-c", program])
    assert done.returncode == 0, done.stderr
    unused = {"torch", "onnx", "onnxruntime", "fastapi", "sqlalchemy", "uvicorn", "httpx"}
    assert not unused.intersection(json.loads(done.stdout))


def test_an_error_says_which_table_is_at_fault(reference, moved):
    good = reference.drop_columns("large")
    spoiled = moved.set_column(0, "amount", pa.array(["1.5"] * 299 + ["abc"]))
    for tables, words in [
        ((spoiled, moved), 'in the reference, column "amount", row 299'),
        ((good, spoiled), 'in the current rows, column "amount", row 299'),
        (("absent.csv", moved), 'in the reference, "absent.csv"'),
        ((good, "absent.csv"), 'in the current rows, "absent.csv"'),
        ((reference, moved), 'in the current rows, the table has no column "large"'),
        ((good, moved[:5]), "in the current rows, drift needs at least 20 rows"),
        ((good[:0], moved), "in the reference, drift needs at least 100 reference rows"),
    ]:
        with pytest.raises(osdre.OsdreError, match=f"^{words}"):
            osdre.compare(*tables)


def test_a_small_reference_is_told_how_many_rows_it_needs(reference):
    with pytest.raises(osdre.OsdreError, match=r"at least 100 .* there are 99; give it 1 more"):
        osdre.baseline(reference[:99])
    with pytest.raises(osdre.OsdreError, match="at least 200 ordered"):
        osdre.baseline(reference[:199], ordered=True)
    with pytest.raises(osdre.OsdreError, match="seed is -1"):
        osdre.baseline(reference, seed=-1)
    with pytest.raises(osdre.OsdreError, match=r"^seed is -1"):
        osdre.compare(reference, reference, seed=-1)
    assert osdre.baseline(reference[:100]).manifest.kind == "baseline"


def test_the_references_notices_are_logged_and_a_sort_needs_none(reference, moved, caplog):
    osdre.compare(reference.drop_columns("large").sort_by("amount"), moved)
    assert 'column "id" is left out' in caplog.text
    assert "ordered" not in caplog.text


def test_a_column_that_the_reference_lacks_is_named(reference, rng):
    timed = reference.append_column("at", pa.array(np.arange(600), pa.timestamp("s")))
    model = osdre.baseline(timed, time="at", outcome=["large"])
    current = timed[:100].rename_columns({"id": " ID", "amount": "Amount"})
    assert not any("lacks" in warning for warning in model.drift(current).warnings)
    warnings = model.drift(current.append_column("coupon", [rng.random(100)])).warnings
    assert 'columns that the reference lacks are not compared: "coupon"' in warnings


def test_a_category_outside_the_kept_rows_is_not_called_new(rng, monkeypatch):
    monkeypatch.setattr("osdre.drift.baseline._MAX_ROWS", 200)
    shops = ["a"] * 2000 + [f"rare {i}" for i in range(20)]
    table = pa.table({"shop": shops, "x": rng.normal(size=len(shops))})
    assert not any("categories" in w for w in osdre.compare(table, table[-50:]).warnings)


def test_a_baseline_weighs_and_finds_changes_but_does_not_score(reference, moved):
    model = osdre.baseline(reference, ignore=["large"])
    weights = model.weights(reference, moved).weights
    assert np.corrcoef(weights, reference["amount"])[0, 1] > 0.3
    both = pa.concat_tables([reference.select(moved.column_names)[:300], moved])
    assert model.changepoints(both).changepoints[0].row == pytest.approx(300, abs=10)
    with refusal("needs_training") as caught:
        model.score(moved)
    assert "osdre train" in str(caught.value)


def test_a_baseline_takes_the_place_of_a_trained_bundle(model, reference, tmp_path):
    model.save(tmp_path)
    (made := osdre.baseline(reference)).save(tmp_path)
    assert not (tmp_path / "model.onnx").exists()
    assert Bundle.load(tmp_path).version == made.version == osdre.baseline(reference).version


def test_scoring_fits_nothing_for_drift_and_a_used_model_can_be_pickled(moved, monkeypatch):
    monkeypatch.setattr(Engine, "__init__", OPEN_UNFITTED)
    monkeypatch.delattr(Baseline, "_fit")
    model = osdre.load(example.BUNDLE)
    scores = model.score(moved).percentile
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).score(moved).percentile, scores)


def test_score_counts_the_categories_that_it_never_saw(model, caplog):
    model.score([example.ROW] * 3)
    assert not caplog.messages
    odd = [{"country": "XX"}, {"country": "XX", "channel": "fax"}, {"country": "YY"}, {}]
    model.score([example.ROW | cells for cells in odd])
    assert caplog.messages == [
        "categories that the model never saw are in 3 of 4 rows: "
        '3 in "country", such as "XX"; 1 in "channel", such as "fax"'
    ]


def test_change_points_need_no_model_and_results_become_frames(model, moved, rng):
    table = {"x": rng.normal(size=200) + np.repeat([0, 4], 100), "noise": rng.normal(size=200)}
    frame = osdre.find_changepoints(table).to_pandas()
    assert frame[["row", "columns", "kind"]].to_numpy().tolist() == [[100, ["x"], "level"]]
    empty = osdre.find_changepoints(table, ignore=["x"]).to_pandas()
    assert (len(empty), list(empty)) == (0, ["row", "time", "p_value", "kl", "columns", "kind"])

    drift = model.drift(moved)
    assert drift.to_pandas().iloc[0].to_dict() == drift.columns[0].model_dump()
    assert len(drift.to_pandas()) == 5


def test_to_pandas_says_what_to_install(model, moved, monkeypatch):
    drift = model.drift(moved)
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(osdre.OsdreError, match="pip install pandas"):
        drift.to_pandas()


def test_new_categories_that_are_not_named_are_counted(rng):
    before, now = rng.choice(["web", "app"], (2, 1000)).astype(object)
    now[:87] = [f"kiosk {i}" for i in range(87)]
    drift = osdre.compare({"shop": before}, {"shop": now})
    assert "and 82 more" in drift.columns[0].change
    assert any("and 82 more" in warning for warning in drift.warnings)
