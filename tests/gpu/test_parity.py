"""A device against the CPU. Each test also runs with the CPU as that device."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pyarrow as pa
import pytest

from benchmarks import gpu
from osdre import example
from osdre.model.devices import open_runner
from osdre.model.session import Session
from tests.processes import serving

GRAPH = (example.BUNDLE / "model.onnx").read_bytes()
QUICK = ["--rows", "200", "--steps", "5", "--seconds", "0"]


@pytest.fixture
def rows(rng):
    return rng.uniform(0, 3, (200, len(example.ROW))).round()


def test_every_kind_of_graph_gives_the_cpus_outputs(serving_device, graph_and_rows):
    graph, rows = graph_and_rows
    assert gpu.gap(graph, gpu.with_odd_cells(rows), Session(graph, serving_device)) <= gpu.MAX_GAP


def test_threads_that_share_a_runner_each_get_their_own_rows(serving_device, rows):
    run, names = open_runner(GRAPH, serving_device), ["log_density", "log_ratio"]
    expected = np.array(Session(GRAPH).run(rows, names))
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda start: run(names, rows[start:]), range(len(rows))))
    for start, got in enumerate(results):
        np.testing.assert_allclose(got, expected[:, start:], rtol=gpu.MAX_GAP, atol=gpu.MAX_GAP)


def test_the_service_scores_on_the_device_that_it_names(serving_device, model):
    with serving("serve", "--models", example.BUNDLE, "--device", serving_device) as server:
        assert server.http.get("/v1/models/example").json()["device"] == serving_device
        answer = server.http.post("/v1/models/example/score", json=[example.ROW]).json()
    expected = model.score(pa.Table.from_pylist([example.ROW])).log_density
    np.testing.assert_allclose(answer["log_density"], expected, rtol=gpu.MAX_GAP)


@pytest.mark.parametrize("kind", ["pair", "reference only"])
def test_training_comes_as_near_the_truth_as_on_the_cpu(training_device, kind):
    cpu = gpu.trained(kind, "cpu", 2000, 120)
    other = gpu.trained(kind, training_device, 2000, 120, seed=1)
    assert other.bundle.manifest.settings["device"] == training_device
    assert other.error <= cpu.error + gpu.MAX_EXTRA_ERROR < 0.5  # untrained, it is 0.8 or more


@pytest.mark.parametrize("fault", [1e-2, np.nan])
def test_one_wrong_score_is_a_gap(rows, fault):
    class Faulty(Session):
        def run(self, values, outputs):
            results = super().run(values, outputs)
            results[-1][-1] *= 1 + fault
            return results

    assert not gpu.gap(GRAPH, rows, Faulty(GRAPH)) <= gpu.MAX_GAP


def test_the_command_reports_both_parts_and_fails_on_a_gap(monkeypatch, capsys):
    monkeypatch.setattr(gpu, "BATCHES", [1, 100])
    monkeypatch.setattr(gpu, "trained", cache(gpu.trained))
    assert gpu.main(["--device", "cpu", *QUICK]) == 0
    report = capsys.readouterr().out
    assert all(part in report for part in ("| Training |", "Largest gap", "Rows/s"))
    monkeypatch.setattr(gpu, "gap", lambda *_: 2 * gpu.MAX_GAP)
    assert gpu.main(["--device", "cpu", *QUICK]) == 1
