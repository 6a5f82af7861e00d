import random

import numpy as np
import onnx
import pandas as pd
import pytest
import torch

import osdre
import osdre_training
from osdre.errors import InputError
from osdre.model.bundle import Bundle
from osdre.tables import as_table, bind
from osdre_training import fit
from osdre_training.train.model import Model
from osdre_training.train.settings import Settings


def normal(rows, columns, mean=0.0, seed=0):
    return np.random.default_rng(seed).normal(mean, size=(rows, columns))


def test_fit_is_the_only_public_name():
    assert osdre_training.__all__ == ["fit"]


def test_a_pair_model_learns_a_known_log_ratio(score, tmp_path):
    fit(normal(4000, 4), normal(4000, 4, 0.5, seed=1), steps=300, progress=False).save(tmp_path)
    bundle, rows = Bundle.load(tmp_path), normal(2000, 4, 0.5, seed=2)
    assert np.std(score(bundle, rows) - (0.5 * rows.sum(axis=1) - 0.5)) < 0.2
    assert bundle.manifest.kind == "pair"
    assert bundle.manifest.diagnostics.mean_log_ratio == pytest.approx(0.5, abs=0.15)
    assert bundle.manifest.diagnostics.warnings == ()


def test_a_pair_model_learns_a_sharp_edge(score, rng):
    reference, pool = rng.integers(100, size=(2, 8000, 1)).astype(float)
    target = pool[rng.random(8000) < np.where(pool[:, 0] > 40, 0.9, 0.1)]
    below, above = score(fit(reference, target, progress=False), np.c_[[39.0, 42.0]])
    assert above - below == pytest.approx(np.log(9), abs=0.5)


@pytest.mark.parametrize("objective", ["joint", "ctsm", "ctsm-v"])
@pytest.mark.parametrize("columns", [["size", "colour", "price"], ["colour", "shop"]], ids=str)
@pytest.mark.parametrize("sides", [1, 2])
def test_each_objective_exports_the_same_graph_for_any_table(mixed, objective, columns, sides):
    def operators(**setting):
        tables = mixed[columns][:300], mixed.query("colour == 'red'")[columns][-300:]
        bundle = fit(*tables[:sides], steps=5, progress=False, **setting)
        assert bundle.manifest.settings["objective"] == setting["objective"]
        return [node.op_type for node in onnx.load_from_string(bundle.graph).graph.node]

    assert operators(objective=objective) == operators(objective="tsm")


def test_the_result_answers_as_it_does_once_saved_and_loaded(density, mixed, tmp_path):
    density.save(tmp_path)
    loaded, rows = osdre.load(tmp_path), mixed[:200]
    assert density.drift(rows) == loaded.drift(rows) == osdre.compare(mixed, rows)
    np.testing.assert_array_equal(density.score(rows).percentile, loaded.score(rows).percentile)
    assert not any(key.startswith(("drift/", "detector/")) for key in loaded.arrays)


def test_a_model_comes_back_from_its_bundle(score, density, mixed):
    values = bind(as_table(mixed, density.manifest), density.manifest).values
    restored = Model.of(density).outputs(values)["log_density"]
    np.testing.assert_allclose(restored, score(density, mixed, "log_density"), atol=1e-3)


def test_categories_and_gaps_alone_give_their_frequency_ratios(score):
    reference = pd.DataFrame({"shop": np.repeat(["a", "b", None], [2000, 1600, 400])})
    target = pd.DataFrame({"shop": np.repeat(["a", "b", None], [500, 800, 700])})
    bundle = fit(reference, target, steps=200, progress=False)
    log_ratios = score(bundle, pd.DataFrame({"shop": ["a", "b", None]}))
    np.testing.assert_allclose(log_ratios, np.log([0.5, 1, 3.5]), atol=0.2)


def test_the_same_sample_on_both_sides_gives_log_ratios_near_zero(score, mixed):
    bundle = fit(mixed, mixed.sample(frac=1, random_state=0), steps=200, progress=False)
    assert np.abs(score(bundle, mixed)).max() < 0.1
    assert "no better than chance" in bundle.manifest.diagnostics.warnings[0]


def test_sides_without_overlap_are_finite_and_flagged(score, caplog):
    reference, target = normal(1000, 1), normal(1000, 1, 200, seed=1)
    bundle = fit(reference, target, steps=150, progress=False)
    assert np.isfinite(score(bundle, np.linspace(-300, 300, 601)[:, None])).all()
    assert score(bundle, reference).max() < 0 < score(bundle, target).min()
    assert "no overlap" in bundle.manifest.diagnostics.warnings[0]
    assert "no overlap" in caplog.text


def test_a_seed_gives_one_version_and_global_state_is_left_alone(mixed):
    def state():
        numpy = np.random.get_state()  # noqa: NPY002
        generators = random.getstate(), numpy[1].tolist(), numpy[2], torch.get_rng_state().tolist()
        return generators, torch.get_num_threads()

    before, table = state(), mixed[["size", "colour"]]
    first, again, other = (fit(table, seed=s, steps=10, progress=False).version for s in (1, 1, 2))
    assert first == again != other
    assert state() == before


def test_training_works_where_the_caller_has_turned_gradients_off():
    with torch.no_grad():
        bundle = fit(normal(500, 1), normal(500, 1, 2, seed=1), steps=30, progress=False)
    assert bundle.manifest.diagnostics.auc > 0.8


def test_rows_are_sorted_by_time():
    table = pd.DataFrame({"when": pd.date_range("2024", periods=200), "x": normal(200, 1)[:, 0]})
    shuffled = table.sample(frac=1, random_state=0)
    first, second = (fit(x, time="when", steps=10, progress=False) for x in (table, shuffled))
    assert first.version == second.version


def test_an_unnamed_target_takes_the_reference_names():
    reference = pd.DataFrame(normal(100, 3), columns=["a", "b", "c"])
    bundle = fit(reference, normal(100, 3, seed=1), ignore=["b"], steps=1, progress=False)
    assert bundle.manifest.names == ["a", "c"]


@pytest.mark.parametrize(
    "setting", [{"kernel": "matern"}, {"kernel": "imq", "path": "linear"}, {"path": "vp"}], ids=str
)
def test_a_setting_is_used_and_recorded(setting):
    tables = normal(300, 1), normal(300, 1, 2, seed=1)
    usual, chosen = (fit(*tables, steps=20, progress=False, **x) for x in ({}, setting))
    assert chosen.graph != usual.graph
    assert setting.items() <= chosen.manifest.settings.items()


def test_the_widest_table_trains(score):
    reference = normal(60, 4096)
    bundle = fit(reference, normal(60, 4096, seed=1), steps=2, progress=False)
    assert np.isfinite(score(bundle, reference)).all()


def test_progress_goes_to_standard_error_unless_it_is_off(capfd):
    for shown in (True, False):
        fit(normal(600, 1), steps=1, progress=shown)
        out, err = capfd.readouterr()
        assert (out, "Training" in err) == ("", shown)


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"kernel": "cubic"}, "gaussian, imq, rq, matern"),
        ({"path": "spiral"}, "rotation, linear, vp"),
        ({"objective": "mle"}, "tsm"),
        ({"objective": "ctsm", "path": "vp", "target": np.zeros((60, 1))}, 'the path "bridge"'),
        ({"device": "tpu"}, "auto, cpu, cuda"),
        ({"device": "cuda"}, "no GPU"),
        ({"seed": -1}, "whole number"),
        ({"steps": 0}, "at least 1"),
        ({"target": np.zeros((3, 1))}, "at least 50 rows, and the target has 3"),
    ],
)
def test_bad_settings_are_refused_with_the_remedy(monkeypatch, setting, words):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match=words):
        fit(normal(100, 1), **setting)


def test_a_gpu_that_torch_cannot_use_is_passed_over(monkeypatch):
    if torch.cuda.is_available():
        pytest.skip("it needs a build that cannot run on a GPU")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert Settings(0, "gaussian", "rotation", "tsm", "auto", None).torch_device.type == "cpu"
    with pytest.raises(osdre.OsdreError, match="torch cannot use the GPU"):
        Settings(0, "gaussian", "rotation", "tsm", "cuda", None)
