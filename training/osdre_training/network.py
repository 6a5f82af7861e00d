"""The coefficient network h(x), and the frame that turns it into a time score and a log-ratio."""

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from osdre_training.frame import Frame
from osdre_training.kernels import Kernel

_FRAME_SIZE = 4
"""K. A few wide functions of time do as well as many, and a few sampled times resolve them."""
_WIDTH, _BLOCKS = 64, 2
"""Small enough to train on one core in seconds."""
_SQUARES = (32, 128)
"""Fewest and most squared projections. Between them there are two for each number."""
_STEPS_PER_NUMBER = 12
_STEPS_IN_ALL = 256
"""Wide tables get fewer soft steps for each number, and the widest none."""
_STEP_REACH = 2.2
"""Steps are spread over scores within ± this, where 97% of the reference lies."""
STEP_HEIGHT = 0.35
"""Low steps cost more to use. At full height they crowd out the scores, and flatten the tails."""


class Network(nn.Module):
    """s(x, t) = Σ h_k(x) g_k(t), so that log r(x) = ⟨h(x), ḡ⟩.

    Soft steps of each score make thresholds easy to learn. Squared projections bypass the
    residual blocks: between Gaussians the time score is quadratic, also far from the rows.
    """

    step_offsets: Tensor

    def __init__(
        self, numbers: int, indicators: int, kernel: Kernel, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.numbers = numbers
        self.steps = min(_STEPS_PER_NUMBER, _STEPS_IN_ALL // numbers) if numbers else 0
        self.sharpness = max(self.steps, 1) / (2 * _STEP_REACH)
        offsets = torch.arange(self.steps) - (self.steps - 1) / 2
        self.register_buffer("step_offsets", offsets.repeat_interleave(numbers))

        features = numbers * (1 + self.steps) + indicators
        squares = min(max(2 * numbers, _SQUARES[0]), _SQUARES[1])
        self.entry = _linear(features, _WIDTH, generator)
        self.projection = _linear(features, squares, generator)
        self.inner = nn.ModuleList(_linear(_WIDTH, _WIDTH, generator) for _ in range(_BLOCKS))
        self.outer = nn.ModuleList(_linear(_WIDTH, _WIDTH, generator) for _ in range(_BLOCKS))
        # Training starts from log r = 0, and stays there unless held-out rows say otherwise.
        self.head = _linear(_WIDTH + squares, _FRAME_SIZE, generator, scale=0.0)
        self.frame = Frame(kernel, _FRAME_SIZE)

    def forward(self, encoded: Tensor) -> Tensor:
        """The coefficients h, (…, K)."""
        scores = encoded[..., : self.numbers]
        steps = torch.tanh((self.sharpness * scores).tile(self.steps) + self.step_offsets)
        features = torch.cat([encoded, STEP_HEIGHT * steps], dim=-1)
        hidden = self.entry(features)
        for inner, outer in zip(self.inner, self.outer, strict=True):
            hidden = hidden + outer(silu(inner(hidden)))
        squares = self.projection(features).square()
        coefficients: Tensor = self.head(torch.cat([hidden, squares], dim=-1))
        return coefficients

    def log_ratio(self, encoded: Tensor) -> Tensor:
        return self.forward(encoded) @ self.frame.g_bar()

    def feature_use(self) -> Tensor:
        """The summed norms of each feature's weights. A penalty on it switches idle ones off."""
        weights = torch.cat([self.entry.weight, self.projection.weight])
        return (weights.square().sum(0) + 1e-8).sqrt().sum()


def _linear(inputs: int, outputs: int, generator: torch.Generator, scale: float = 1.0) -> nn.Linear:
    """A layer whose weights come from `generator`, and not from torch's global one."""
    layer = nn.Linear(inputs, outputs, device="meta").to_empty(device=generator.device)
    bound = scale / inputs**0.5
    for parameter in layer.parameters():
        nn.init.uniform_(parameter, -bound, bound, generator=generator)
    return layer
