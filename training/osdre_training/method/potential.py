"""R_t(x) = ∫₀ᵗ s = log p_t(x) − log p_0(x), whose gradient both samplers follow."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from osdre_training.data.sources import BaseSource
from osdre_training.method.frame import Frame


class TimeScore(Protocol):
    """Any network with s(x, t) = Σ h_k(x) g_k(t)."""

    @property
    def frame(self) -> Frame: ...

    def forward(self, encoded: Tensor) -> Tensor:
        """The coefficients h, (rows, K)."""


@dataclass(frozen=True)
class Potential:
    """R_t of (rows, width) points. One pass gives it, from the frame's closed forms."""

    network: TimeScore
    base: BaseSource | None
    """Without one, a point is all scores, and the network reads it as it is."""

    def __call__(self, x: Tensor, t: float) -> Tensor:
        return self.coefficients(x) @ self.integral(t, x)

    def coefficients(self, x: Tensor) -> Tensor:
        return self.network.forward(self.base.as_scored(x) if self.base else x)

    def integral(self, t: float, like: Tensor) -> Tensor:
        return self.network.frame.integral(like.new_tensor(t))

    def split(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The scores, and the indicators of categories and gaps."""
        numbers = self.base.numbers if self.base else x.shape[1]
        return x[:, :numbers], x[:, numbers:]

    def with_slope(self, scores: Tensor, states: Tensor, t: float) -> tuple[Tensor, Tensor]:
        """R_t, and its gradient in the scores. The space score is that gradient less the scores."""
        with torch.enable_grad():
            scores = scores.detach().requires_grad_()
            value = self(torch.cat([scores, states], dim=1), t)
            (slope,) = torch.autograd.grad(value.sum(), scores)
        return value.detach(), slope
