"""One ONNX graph from a table's values to its scores, checked against torch.

Inside it every value is transposed, to (features, rows). A column is then one run of memory, which
makes look-ups and selections cheap, and a product with few outputs is not padded to 16 of them.
"""

from dataclasses import dataclass

import numpy as np
from onnx import TensorProto
from torch import nn

from osdre.arrays import Floats, Ints
from osdre.errors import OsdreError
from osdre.model.devices import INPUT
from osdre.model.session import Session
from osdre.tables.convert.scores import KNOTS, MAX_SCORE
from osdre.tables.schema import UNSEEN
from osdre_training.data.base import MISSING, PRESENT, Base, segment_slopes
from osdre_training.data.encoding import Encoding
from osdre_training.export.affine import Affine, weights_of
from osdre_training.export.graph import Graph
from osdre_training.export.outliers import outlier_score
from osdre_training.method.network import STEP_HEIGHT, Network
from osdre_training.train.model import Model

_CELLS = "cells"
"""The input, transposed."""
_TOLERANCE = 1e-3
"""Relative to a row's largest value, or to 1. Float32 sums in another order differ by far less."""


def export(model: Model, held_out: Floats) -> bytes:
    """The graph's bytes, once it has given the same outputs as torch on the held-out rows."""
    expected = model.outputs(held_out)
    shapes = {name: list(output.shape[1:]) for name, output in expected.items()}
    content = _build(model, held_out.shape[1]).serialise(held_out.shape[1], shapes)
    results = Session(content).run(held_out, list(expected))
    for (name, wanted), got in zip(expected.items(), results, strict=True):
        gap = np.abs(got - wanted).reshape(len(got), -1).max(axis=1)
        size = np.abs(wanted).reshape(len(got), -1).max(axis=1, initial=1)
        allowed = _TOLERANCE * size
        if name == "outlier_score" and model.outliers:
            error = model.outliers.extent.distance_error(held_out[:, model.encoding.numbers])
            allowed += model.outliers.distance_slope * error
        if not np.all(gap <= allowed):
            raise OsdreError(
                f"the exported graph's {name} differs from torch's by {gap.max():.3g} on held-out "
                "rows, so no model was made; reinstall onnx and onnxruntime, and train again",
                code="export_mismatch",
            )
    return content


@dataclass(frozen=True)
class _Numbers:
    """Names of (numbers, rows) values in the graph."""

    values: str
    segment: str
    score: str


def _build(model: Model, columns: int) -> Graph:
    graph, encoding = Graph(), model.encoding
    graph.op("Transpose", INPUT, name=_CELLS)
    numbers = _numbers(graph, encoding, columns) if len(encoding.numbers) else None
    parts = _indicators(graph, encoding, columns)
    if numbers:
        reach = np.float32(encoding.reach)
        parts.insert(0, graph.op("Clip", numbers.score, -reach, reach))
    encoded = graph.stack(parts)
    graph.op("Transpose", encoded, name="encoded")

    coefficients = _network(graph, model.network, encoded, parts[0])
    graph.op("Transpose", coefficients, name="coefficients")
    g_bar = graph.array(model.network.frame.g_bar().numpy(), "g_bar")
    log_ratio = graph.op("MatMul", graph.op("Reshape", g_bar, [1, -1]), coefficients)
    outputs = {"log_ratio": log_ratio}

    if model.base is not None:
        base = Affine({}, np.array([-model.log_normaliser]))
        if numbers:
            base += _number_log_density(graph, model.base, encoding, numbers)
        if categories := columns - len(encoding.numbers):
            shares = _category_log_shares(graph, model.base, encoding)
            base += Affine({shares: np.ones((categories, 1))}, np.zeros(1))
        outputs["log_density"] = graph.op("Add", base.write(graph), log_ratio)
        outputs["outlier_score"] = surprise = graph.op("Neg", outputs["log_density"])
        if numbers and model.outliers:
            score = outlier_score(graph, model.outliers, numbers.values, surprise)
            outputs["outlier_score"] = score.write(graph)
    for name, value in outputs.items():
        graph.op("Reshape", value, [-1], name=name)
    return graph


def _select(graph: Graph, positions: Ints, columns: int) -> str:
    if np.array_equal(positions, np.arange(columns)):
        return _CELLS
    return graph.op("Gather", _CELLS, positions, axis=0)


def _look_up(graph: Graph, table: Floats, index: str) -> str:
    """table[column, index[column, row]]."""
    return graph.op("GatherElements", table, index, axis=1)


def _numbers(graph: Graph, encoding: Encoding, columns: int) -> _Numbers:
    """Normal scores, in float64 until they are centred."""
    values = _select(graph, encoding.numbers, columns)
    knots = encoding.scores.knots

    def reached(knot: str | Floats) -> str:
        return graph.op("Cast", graph.op("GreaterOrEqual", values, knot), to=TensorProto.FLOAT)

    # An unrolled binary search, which finds one more bit of the segment's number each round.
    # It counts in floats, since a cast from bool to int takes longer than one through float.
    count, stride = reached(knots[:, [KNOTS // 2]]), KNOTS // 2
    while stride > 1:
        segment = graph.op("Cast", count, to=TensorProto.INT32)
        bit = reached(_look_up(graph, knots[:, stride // 2 :: stride], segment))
        count = graph.op("Add", graph.op("Add", count, count), bit)
        stride //= 2
    segment = graph.op("Cast", count, to=TensorProto.INT32)

    past_knot = graph.op("Sub", values, _look_up(graph, knots, segment))
    rise = graph.op("Mul", past_knot, _look_up(graph, segment_slopes(encoding), segment))
    score = graph.op("Add", rise, _look_up(graph, encoding.scores.scores, segment))
    score = graph.op("Cast", graph.op("Clip", score, -MAX_SCORE, MAX_SCORE), to=TensorProto.FLOAT)
    return _Numbers(values, segment, graph.nan_to_zero(score))


def _indicators(graph: Graph, encoding: Encoding, columns: int) -> list[str]:
    flags = []
    if len(encoding.category_columns):
        codes = _select(graph, encoding.category_columns, columns)
        flags.append(graph.op("Equal", codes, encoding.category_codes.astype(np.float64)[:, None]))
    if len(encoding.gap_columns):
        flags.append(graph.op("IsNaN", _select(graph, encoding.gap_columns, columns)))
    return [graph.op("Cast", flag, to=TensorProto.FLOAT) for flag in flags]


def _network(graph: Graph, network: Network, encoded: str, scores: str) -> str:
    """`Network.forward` in nodes. `export` fails if a change to one is not made to the other.

    torch.onnx can write these, but (in torch 2.13) its exporter needs onnxscript, adds 6 s to each
    training, reaches opset 17 only by conversion, and puts local paths into the graph. Its older
    exporter is deprecated, and gives twice the nodes, which take half as long again on one row.
    """
    features, places, heights = _features(graph, network, encoded, scores)
    width = network.entry.out_features

    def reading(layer: nn.Module) -> Affine:
        matrix, bias = weights_of(layer)
        return Affine({features: heights[:, None] * matrix[places]}, bias)

    hidden = reading(network.entry)
    if len(places) > len(network.inner) * width:
        hidden = Affine.of(hidden.write(graph), width)  # cheaper than each block reading them all
    for inner, outer in zip(network.inner, network.outer, strict=True):
        x = hidden.through(inner).write(graph)
        hidden += Affine.of(graph.op("Mul", x, graph.op("Sigmoid", x)), width).through(outer)
    projected = reading(network.projection).write(graph)
    head, bias = weights_of(network.head)
    squares = Affine({graph.op("Mul", projected, projected): head[width:]}, bias)
    return (hidden.times(head[:width]) + squares).write(graph)


def _features(
    graph: Graph, network: Network, encoded: str, scores: str
) -> tuple[str, Ints, Floats]:
    """The features that are in use, with their places among the network's and their heights."""
    weights = np.concatenate([network.entry.weight.numpy(), network.projection.weight.numpy()])
    slopes, offsets = (line.numpy() for line in network.step_lines())
    soft = {"Tanh": (slopes * np.tile(np.eye(network.numbers), network.steps), offsets)}
    if network.waves:
        soft["Sin"] = weights_of(network.waves)
    start = plain = weights.shape[1] - sum(len(bias) for _, bias in soft.values())
    parts, places = [encoded], np.arange(plain)
    for function, (matrix, bias) in soft.items():
        used = np.flatnonzero(weights[:, start : start + len(bias)].any(axis=0))
        if len(used):
            lines = Affine({scores: matrix[:, used]}, bias[used]).write(graph)
            parts.append(graph.op(function, lines))
            places = np.r_[places, start + used]
        start += len(bias)
    return graph.stack(parts), places, np.where(places < plain, 1, STEP_HEIGHT)


def _number_log_density(graph: Graph, base: Base, encoding: Encoding, numbers: _Numbers) -> Affine:
    """A missing number has the score 0 and lies in segment 0, whose height its flag takes back."""
    offsets = base.offsets[encoding.numbers]
    constant = base.log_shares[offsets + PRESENT, None] - 0.5 * np.log(2 * np.pi)
    heights = (constant + np.log(segment_slopes(encoding))).astype(np.float32)
    each, gaps = np.ones((len(offsets), 1)), base.log_shares[offsets + MISSING] - heights[:, 0]
    terms = {
        _look_up(graph, heights, numbers.segment): each,
        graph.op("Mul", numbers.score, numbers.score): -0.5 * each,
        graph.op("Cast", graph.op("IsNaN", numbers.values), to=TensorProto.FLOAT): gaps[:, None],
    }
    return Affine(terms, np.zeros(1))


def _category_log_shares(graph: Graph, base: Base, encoding: Encoding) -> str:
    positions = np.setdiff1d(np.arange(len(base.sizes)), encoding.numbers)
    codes = _select(graph, positions, len(base.sizes))
    in_range = graph.op(
        "And",
        graph.op("GreaterOrEqual", codes, 0.0),
        graph.op("Less", codes, base.sizes[positions, None].astype(np.float64)),
    )
    state = graph.op("Where", in_range, codes, float(UNSEEN))
    whole = graph.op("Cast", state, to=TensorProto.INT64)
    known = graph.op("Equal", graph.op("Cast", whole, to=TensorProto.DOUBLE), codes)
    other = graph.op("Where", graph.op("IsNaN", codes), np.int64(MISSING), np.int64(UNSEEN))
    index = graph.op("Add", graph.op("Where", known, whole, other), base.offsets[positions, None])
    return graph.op("Gather", base.log_shares.astype(np.float32), index)
