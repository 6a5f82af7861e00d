"""The coefficient network h(x), and the frame that turns it into a time score and a log-ratio."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from osdre.arrays import Arrays
from osdre_training.frame import Frame
from osdre_training.kernels import Kernel

_SQUARES = (32, 128)
"""Fewest and most squared projections. Between them there are two for each number."""
_STEPS_PER_NUMBER = 12
_STEPS_IN_ALL = 256
"""Wide tables get fewer soft steps for each number, and the widest none."""
_STEP_REACH = 2.2
"""Steps are spread over scores within ± this, where 97% of the reference lies."""
STEP_HEIGHT = 0.35
"""Low steps cost more to use. At full height they crowd out the scores, and flatten the tails."""


@dataclass(frozen=True)
class Shape:
    """The sizes of a network. The defaults train on one core in seconds."""

    frame: int = 4
    """K. A few wide functions of time do as well as many, and a few sampled times resolve them."""
    width: int = 64
    blocks: int = 2
    squares: int | None = None
    """Squared projections. By default their count follows that of the numbers."""


class Network(nn.Module):
    """s(x, t) = Σ h_k(x) g_k(t), so that log r(x) = ⟨h(x), ḡ⟩.

    Soft steps of each score make thresholds easy to learn. Squared projections bypass the
    residual blocks: between Gaussians the time score is quadratic, also far from the rows.
    """

    step_offsets: Tensor

    def __init__(
        self,
        numbers: int,
        indicators: int,
        kernel: Kernel,
        shape: Shape,
        generator: torch.Generator,
        vectors: bool = False,
    ) -> None:
        """With `vectors` there is a second head, with K coefficients for each number."""
        super().__init__()
        self.numbers = numbers
        self.steps = min(_STEPS_PER_NUMBER, _STEPS_IN_ALL // numbers) if numbers else 0
        self.sharpness = max(self.steps, 1) / (2 * _STEP_REACH)
        offsets = torch.arange(self.steps) - (self.steps - 1) / 2
        self.register_buffer("step_offsets", offsets.repeat_interleave(numbers))

        features = numbers * (1 + self.steps) + indicators
        squares = shape.squares or min(max(2 * numbers, _SQUARES[0]), _SQUARES[1])
        width, blocks = shape.width, range(shape.blocks)
        self.entry = _linear(features, width, generator)
        self.projection = _linear(features, squares, generator)
        self.inner = nn.ModuleList(_linear(width, width, generator) for _ in blocks)
        self.outer = nn.ModuleList(_linear(width, width, generator) for _ in blocks)
        # Training starts from log r = 0, and stays there unless held-out rows say otherwise.
        self.head = _linear(width + squares, shape.frame, generator, scale=0.0)
        self.frame = Frame(kernel, shape.frame)
        if vectors:
            outputs = max(numbers, 1) * shape.frame
            self.vector_head = _linear(width + squares, outputs, generator, scale=0.0)

    def arrays(self) -> Arrays:
        """The weights as a bundle keeps them. The second head has no use after training."""
        return {
            _stored_name(name): tensor.numpy()
            for name, tensor in self.state_dict().items()
            if not name.startswith("vector_head")
        }

    @classmethod
    def restore(cls, numbers: int, indicators: int, kernel: Kernel, arrays: Arrays) -> Self:
        """Undo `arrays`. The result has no gradients."""
        shape = Shape(
            frame=len(arrays["network/head/bias"]),
            width=len(arrays["network/entry/bias"]),
            blocks=sum(name.startswith("network/inner/") for name in arrays) // 2,
            squares=len(arrays["network/projection/bias"]),
        )
        network = cls(numbers, indicators, kernel, shape, torch.Generator())
        stored = {name: torch.tensor(arrays[_stored_name(name)]) for name in network.state_dict()}
        network.load_state_dict(stored)
        return network.requires_grad_(False)

    def forward(self, encoded: Tensor) -> Tensor:
        """The coefficients h, (…, K)."""
        coefficients: Tensor = self.head(self._trunk(encoded))
        return coefficients

    def with_vectors(self, encoded: Tensor, t: Tensor) -> tuple[Tensor, Tensor]:
        """h, and the second head's function of time for each number, (…, numbers) at t (…)."""
        trunk = self._trunk(encoded)
        each = self.vector_head(trunk).unflatten(-1, (self.head.out_features, -1))
        vectors = (each * self.frame.value(t)[..., None]).sum(-2)
        return self.head(trunk), vectors[..., : self.numbers]

    def _trunk(self, encoded: Tensor) -> Tensor:
        scores = encoded[..., : self.numbers]
        steps = torch.tanh((self.sharpness * scores).tile(self.steps) + self.step_offsets)
        features = torch.cat([encoded, STEP_HEIGHT * steps], dim=-1)
        hidden = self.entry(features)
        for inner, outer in zip(self.inner, self.outer, strict=True):
            hidden = hidden + outer(silu(inner(hidden)))
        return torch.cat([hidden, self.projection(features).square()], dim=-1)

    def log_ratio(self, encoded: Tensor) -> Tensor:
        return self.forward(encoded) @ self.frame.g_bar()

    def feature_use(self) -> Tensor:
        """The summed norms of each feature's weights. A penalty on it switches idle ones off."""
        weights = torch.cat([self.entry.weight, self.projection.weight])
        return (weights.square().sum(0) + 1e-8).sqrt().sum()


def _stored_name(name: str) -> str:
    return f"network/{name.replace('.', '/')}"


def _linear(inputs: int, outputs: int, generator: torch.Generator, scale: float = 1.0) -> nn.Linear:
    """A layer whose weights come from `generator`, and not from torch's global one."""
    layer = nn.Linear(inputs, outputs, device="meta").to_empty(device=generator.device)
    bound = scale / inputs**0.5
    for parameter in layer.parameters():
        nn.init.uniform_(parameter, -bound, bound, generator=generator)
    return layer
