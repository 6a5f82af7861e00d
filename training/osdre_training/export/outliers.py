"""`OutlierScore` in a graph's nodes. `export` fails if only one of the two is changed."""

import numpy as np
from onnx import TensorProto

from osdre.arrays import Floats
from osdre_training.export.affine import Affine
from osdre_training.export.graph import Graph
from osdre_training.outliers.extent import MAX_DEVIATIONS, Extent
from osdre_training.outliers.score import LESSER_SHARE, OutlierScore


def outlier_score(graph: Graph, score: OutlierScore, numbers: str, surprise: str) -> Affine:
    """From the (numbers, rows) values, and −log_density as (1, rows)."""
    extent = score.extent
    if extent.origin.any():
        numbers = graph.op("Sub", numbers, extent.origin[:, None])
    scaled = graph.op("Mul", numbers, 1 / extent.deviation[:, None])
    most = np.float32(MAX_DEVIATIONS)
    rows = graph.op("Clip", graph.op("Cast", scaled, to=TensorProto.FLOAT), -most, most)

    log_square = graph.op("Log", _squared_distance(graph, extent, rows))
    distance = _weighted({log_square: score.distance_slope / 2}, score.distance_offset).write(graph)
    surprise = graph.op("Min", surprise, np.float32(score.most_surprise))
    return _weighted(
        {
            graph.op("Min", surprise, distance): LESSER_SHARE,
            graph.op("Max", surprise, distance): 1 - LESSER_SHARE,
            _excess(graph, extent, rows): score.excess_weight,
        }
    )


def _squared_distance(graph: Graph, extent: Extent, rows: str) -> str:
    """|x − c|² = |x|² + (|c|² − 2 c · x), of which one matrix product gives the second part."""
    rows = graph.nan_to_zero(graph.op("Sub", rows, extent.mean_row[:, None]))
    centres = extent.centres.astype(float) - extent.mean_row
    planes = np.c_[-2 * centres, (centres**2).sum(axis=1)].astype(np.float32)
    with_ones = graph.op("Pad", rows, [0, 0, 1, 0], np.float32(1))  # cheaper than a bias
    # This one is (rows, centres): ONNX Runtime is five times as fast at a minimum along a row.
    each = graph.op("Gemm", with_ones, planes.T, transA=1)
    nearest = graph.op("ReduceMin", each, axes=[1], keepdims=0)
    own = _sum(graph.op("Mul", rows, rows), extent, 0).write(graph)
    squares = graph.op("Add", own, nearest)
    return graph.op("Clip", squares, np.float32(extent.least_distance**2))


def _excess(graph: Graph, extent: Extent, rows: str) -> str:
    def beyond(bound: Floats, scale: Floats) -> str:
        return graph.op("Mul", graph.op("Sub", rows, bound[:, None]), 1 / scale[:, None])

    further = graph.op("Max", *map(beyond, extent.bounds, extent.tail_scales))
    outside = graph.op("ThresholdedRelu", further, alpha=0.0)  # unlike Relu, it gives 0 for NaN
    return graph.op("Log", _sum(outside, extent, 1).write(graph))


def _sum(value: str, extent: Extent, start: float) -> Affine:
    return Affine({value: np.ones((len(extent.mean), 1))}, np.array([start]))


def _weighted(weights: dict[str, float], offset: float = 0) -> Affine:
    terms = {value: np.array([[weight]]) for value, weight in weights.items()}
    return Affine(terms, np.array([offset]))
