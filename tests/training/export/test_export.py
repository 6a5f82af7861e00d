from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from onnx.reference import ReferenceEvaluator

from osdre.errors import OsdreError
from osdre.model.session import Session
from osdre.tables import as_table, bind
from osdre_training import fit
from osdre_training.export.onnx_model import export
from osdre_training.method.kernels import KERNELS
from osdre_training.method.network import Network, Shape
from osdre_training.train.model import Model

OUTPUTS = ["log_ratio", "coefficients", "encoded", "log_density", "outlier_score"]


@pytest.fixture(scope="module")
def values(mixed, density):
    return bind(as_table(mixed), density.manifest).values


def test_the_graph_is_plain_onnx_that_another_runtime_can_run(density, values):
    model = onnx.load_from_string(density.graph)
    assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", 17)]
    assert model.ir_version == 8
    assert [output.name for output in model.graph.output] == OUTPUTS
    assert not any(node.doc_string or node.metadata_props for node in model.graph.node)
    other = ReferenceEvaluator(model).run(OUTPUTS, {"rows": values[:50]})
    for ours, theirs in zip(Session(density.graph).run(values[:50], OUTPUTS), other, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_the_log_ratio_is_the_coefficients_times_g_bar(density, values):
    arrays = {x.name: x for x in onnx.load_from_string(density.graph).graph.initializer}
    g_bar = onnx.numpy_helper.to_array(arrays["g_bar"])
    log_ratio, coefficients = Session(density.graph).run(values, OUTPUTS[:2])
    np.testing.assert_allclose(log_ratio, coefficients @ g_bar, atol=1e-5)
    np.testing.assert_array_equal(g_bar, density.arrays["frame/g_bar"])


def test_a_row_scores_the_same_alone(density, values):
    session = Session(density.graph)
    alone, among = (session.run(rows, ["log_density"])[0][0] for rows in (values[:1], values))
    assert alone == pytest.approx(among, abs=1e-4)


@pytest.mark.parametrize("cell", [np.nan, -1, 0.5, 1e-45, 1e12, 3.4e38, -3.4e38])
def test_outputs_are_finite_whatever_a_cell_holds(density, values, cell):
    columns = values.shape[1]
    changed = np.tri(columns, dtype=bool) | np.eye(columns, dtype=bool)[::-1]
    rows = np.where(changed, cell, values[:columns])
    assert all(np.isfinite(output).all() for output in Session(density.graph).run(rows, OUTPUTS))


def test_any_code_outside_the_manifest_acts_as_unseen(density, values):
    rows = np.tile(values[0], (6, 1))
    rows[:, density.manifest.names.index("colour")] = [-1, -2, 2, 0.5, 1e30, -1e30]
    for output in Session(density.graph).run(rows, OUTPUTS):
        np.testing.assert_allclose(output, output[[0] * 6], atol=1e-5)


@pytest.mark.parametrize("fault", [0.1, np.nan])
@pytest.mark.parametrize("name", OUTPUTS)
def test_training_fails_if_the_graph_differs_from_torch(monkeypatch, mixed, name, fault):
    honest = Model.outputs

    def faulty(model, values):
        outputs = honest(model, values)
        outputs[name][-1] += fault
        return outputs

    monkeypatch.setattr(Model, "outputs", faulty)
    with pytest.raises(OsdreError, match=f"{name} differs from torch"):
        fit(mixed[["size"]], steps=1, progress=False)


@pytest.mark.parametrize("waves", [0, 40])
@pytest.mark.parametrize("share_in_use", [0, 0.2, 1])
def test_the_graph_reads_only_the_features_in_use(density, values, share_in_use, waves):
    """`export` itself compares the graph with torch."""
    model, generator = Model.of(density), torch.Generator().manual_seed(0)
    inputs = model.network.numbers, len(model.encoding.owners)
    network = Network(*inputs, KERNELS["gaussian"], Shape(waves=waves, steps=30), generator)
    network.requires_grad_(False)
    for weights in (network.head.weight, network.step_gains, network.step_shifts):
        weights.normal_(0, 0.1, generator=generator)
    idle = torch.rand(network.entry.in_features, generator=generator) >= share_in_use
    network.entry.weight[:, idle] *= 1e-3
    network.projection.weight[:, idle] *= 1e-3
    network.switch_off_idle()
    graph = onnx.load_from_string(export(replace(model, network=network), values)).graph
    sizes = {array.name: array.dims for array in graph.initializer}
    widths = {x.output[0]: sizes.get(x.input[0], [0])[0] for x in graph.node}
    soft = sum(widths[x.input[0]] for x in graph.node if x.op_type in ("Tanh", "Sin"))
    assert soft == (~idle[sum(inputs) :]).sum()
