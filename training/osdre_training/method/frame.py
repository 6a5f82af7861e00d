"""The functions of time g_k(t) = φ((t − c_k) / σ_k), in which a time score is expanded."""

import torch
from torch import Tensor, nn

from osdre_training.method.kernels import Kernel

_WIDTH_RANGE = 1.0
"""Widths stay within e^±this of their start: a needle would fit the noise between sampled times."""
_START_WIDTH = 1.5
"""In spacings of the centres, so that neighbours overlap."""


class Frame(nn.Module):
    """Centres on a fixed grid over [0, 1], with learned widths. Times (…) give values (…, K)."""

    centres: Tensor

    def __init__(self, kernel: Kernel, size: int) -> None:
        super().__init__()
        self.kernel = kernel
        self.spacing = 1 / (size - 1)
        self.register_buffer("centres", torch.linspace(0, 1, size))
        self.stretch = nn.Parameter(torch.zeros(size))

    @property
    def widths(self) -> Tensor:
        return _START_WIDTH * self.spacing * torch.exp(_WIDTH_RANGE * self.stretch.tanh())

    def value(self, t: Tensor) -> Tensor:
        return self.kernel.value(self._distance(t))

    def derivative(self, t: Tensor) -> Tensor:
        return self.kernel.derivative(self._distance(t)) / self.widths

    def integral(self, t: Tensor) -> Tensor:
        """The integral of each g_k from 0 to t."""
        start = self.kernel.antiderivative(-self.centres / self.widths)
        return self.widths * (self.kernel.antiderivative(self._distance(t)) - start)

    def g_bar(self) -> Tensor:
        """ḡ: the integral of each g_k over the whole path."""
        return self.integral(self.centres.new_ones(()))

    def _distance(self, t: Tensor) -> Tensor:
        return (t[..., None] - self.centres) / self.widths
