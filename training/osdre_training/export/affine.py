"""Linear layers in a row, multiplied out before they enter the graph."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from torch import nn

from osdre.arrays import Floats
from osdre_training.export.graph import Graph


@dataclass(frozen=True)
class Affine:
    """Σ value · matrix + bias, over named values of a graph. It costs nothing until it is written.

    So a layer after a layer, a residual sum and a concatenation need no nodes of their own.
    """

    terms: Mapping[str, Floats]
    bias: Floats

    @classmethod
    def of(cls, value: str, width: int) -> Self:
        return cls({value: np.eye(width)}, np.zeros(width))

    def times(self, matrix: Floats, bias: Floats | float = 0.0) -> Self:
        terms = {value: own @ matrix for value, own in self.terms.items()}
        return type(self)(terms, self.bias @ matrix + bias)

    def through(self, layer: nn.Module) -> Self:
        return self.times(*weights_of(layer))

    def __add__(self, other: Self) -> Self:
        """They have no value in common."""
        return type(self)({**self.terms, **other.terms}, self.bias + other.bias)

    def write(self, graph: Graph) -> str:
        """One Gemm for each term, each of which adds to the last. Values are (width, rows)."""
        total = graph.array(self.bias.astype(np.float32)[:, None])
        for value, matrix in self.terms.items():
            total = graph.op("Gemm", matrix.T.astype(np.float32), value, total)
        return total


def weights_of(layer: nn.Module) -> tuple[Floats, Floats]:
    """A linear layer's (inputs, outputs) matrix, and its bias."""
    weight, bias = (parameter.double().numpy() for parameter in layer.parameters())
    return weight.T, bias
