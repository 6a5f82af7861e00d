"""The coefficient network h(x), and the frame that turns it into a time score and a log-ratio."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from osdre.arrays import Arrays
from osdre_training.method.frame import Frame
from osdre_training.method.kernels import Kernel

_SQUARES = (32, 128)
"""Fewest and most squared projections. Between them there are two for each number."""
_STEPS_PER_NUMBER = 12
_STEPS_IN_ALL = 256
"""Wide tables get fewer soft steps for each number, and the widest none."""
_ROWS_PER_STEP = 10
"""Short tables get fewer too: their rows cannot place more."""
_SERVED_WIDTH, _SERVED_SQUARES = 32, 20
_SERVED_STEPS = 60
"""In all, unless that more than halves each number's, or waves show that there is fine detail."""
_STEP_REACH = 2.2
"""Steps are spread over scores within ± this, where 97% of the reference lies."""
_SHARPENING = 4.0
"""A step's log slope over its parameter. At 1, an edge would take most of training to form."""
_LOG_GAINS = (-1.0, 5.0)
"""Bounds on that log slope. At the upper one a step is a few thousandths of a score wide."""
_WAVES = 128
_WAVE_FREQUENCY = 6.0
"""In radians for each unit of score. It resolves about a tenth of a column's spread."""
_WAVE_FRAME = 12
"""Thin shapes form late on the path. With K = 4 the ODE sampler misses them."""
_WAVE_NUMBERS = range(2, 9)
_WAVE_ROWS = 2000
"""With more numbers or fewer rows, a table is too thinly filled to show such detail."""
STEP_HEIGHT = 0.35
"""Low steps cost more to use. At full height they crowd out the scores, and flatten the tails."""
_IN_USE = 0.2
"""The norm of a feature's weights at which its penalty has half of its slope at 0."""
_INDICATOR_COST = 0.8
"""The constant slope of an indicator's penalty, as a share of that slope at 0."""
_IDLE = 0.005
"""A norm under this is only the optimiser's jitter around 0."""


@dataclass(frozen=True)
class Shape:
    """The sizes of a network. The defaults train on one core in seconds."""

    frame: int = 4
    """K. A few wide functions of time do as well as many, and a few sampled times resolve them."""
    width: int = 64
    blocks: int = 2
    squares: int | None = None
    """Squared projections. By default their count follows that of the numbers."""
    waves: int = 0
    """Sines of pairs of scores, as further features."""
    steps: int | None = None
    """Soft steps for each number. By default as many as the table's width allows."""

    @classmethod
    def for_density(cls, numbers: int, rows: int) -> Self:
        """A density has ridges and holes, where the ratio of two tables is mostly smooth."""
        if numbers in _WAVE_NUMBERS and rows >= _WAVE_ROWS:
            return cls(frame=_WAVE_FRAME, waves=_WAVES)
        return cls()

    def for_serving(self, numbers: int, indicators: int, rows: int) -> Self:
        """As small as does as well, since every scored row pays for each unit and step."""
        steps = _steps_for_each(numbers, min(_STEPS_IN_ALL, rows // _ROWS_PER_STEP))
        if not self.waves:
            steps = min(steps, max(_steps_for_each(numbers, _SERVED_STEPS), _STEPS_PER_NUMBER // 2))
        squares = _squares(numbers, min(_SERVED_SQUARES + indicators, _SQUARES[0]))
        return replace(self, width=_SERVED_WIDTH, squares=squares, steps=steps)


class Network(nn.Module):
    """s(x, t) = Σ h_k(x) g_k(t), so that log r(x) = ⟨h(x), ḡ⟩.

    That form is from "One-Step Score-Based Density Ratio Estimation", the OS-DRE paper.

    Soft steps of each score make thresholds easy to learn, and waves do so for thin shapes. Each
    step learns its place and its slope, so that it can become the edge that the rows show.
    Squared projections bypass the residual blocks: between Gaussians the time score is quadratic,
    also far from the rows.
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
        self.steps = _steps_for_each(numbers, _STEPS_IN_ALL) if shape.steps is None else shape.steps
        self.sharpness = max(self.steps, 1) / (2 * _STEP_REACH)
        offsets = torch.arange(self.steps) - (self.steps - 1) / 2
        self.register_buffer("step_offsets", offsets.repeat_interleave(numbers))
        self.step_shifts = nn.Parameter(torch.zeros(self.steps * numbers))
        self.step_gains = nn.Parameter(torch.zeros(self.steps * numbers))

        self.waves = _waves(numbers, shape.waves, generator) if shape.waves else None

        self._indicators = slice(numbers, numbers + indicators)
        features = numbers * (1 + self.steps) + indicators + shape.waves
        squares = shape.squares or _squares(numbers, _SQUARES[0])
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
            waves=len(arrays.get("network/waves/bias", ())),
            steps=len(arrays["network/step_offsets"]) // max(numbers, 1),
        )
        network = cls(numbers, indicators, kernel, shape, torch.Generator())
        fixed_steps = dict.fromkeys(  # as in bundles of format 1
            map(_stored_name, ("step_shifts", "step_gains")), np.zeros(len(network.step_offsets))
        )
        arrays = fixed_steps | arrays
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
        slopes, offsets = self.step_lines()
        # tanh(u) = 2 σ(2u) − 1, and torch's sigmoid takes as little as a tenth of its tanh's time.
        rises = torch.addcmul(2 * offsets, scores.tile(self.steps), 2 * slopes).sigmoid()
        waves = [STEP_HEIGHT * torch.sin(self.waves(scores))] if self.waves else []
        features = torch.cat([encoded, 2 * STEP_HEIGHT * (rises - 0.5), *waves], dim=-1)
        hidden = self.entry(features)
        for inner, outer in zip(self.inner, self.outer, strict=True):
            hidden = hidden + outer(silu(inner(hidden)))
        return torch.cat([hidden, self.projection(features).square()], dim=-1)

    def step_lines(self) -> tuple[Tensor, Tensor]:
        """Each soft step is tanh(slope · score + offset)."""
        gains = (_SHARPENING * self.step_gains).clamp(*_LOG_GAINS).exp()
        return gains * self.sharpness, gains * (self.step_offsets + self.step_shifts)

    def log_ratio(self, encoded: Tensor) -> Tensor:
        return self.forward(encoded) @ self.frame.g_bar()

    def feature_use(self) -> Tensor:
        """A group lasso on each feature's weights, which switches idle features off.

        For a feature of numbers it is concave, as the log penalty of Candès, Wakin and Boyd (2008)
        is, so that those in use are hardly shrunk. An indicator's is not: a rare category's weights
        grow large by chance alone.
        """
        norms = self._feature_norms()
        costs = _IN_USE * (norms / _IN_USE).log1p()
        costs[self._indicators] = _INDICATOR_COST * norms[self._indicators]
        return costs.sum()

    def switch_off_idle(self, margin: float = 1) -> None:
        """Make it exact, so that the graph can leave those features out.

        A step or a wave counts as idle up to `margin` times the usual norm.
        """
        norms = self._feature_norms()
        norms[self._indicators.stop :] /= margin
        idle = norms < _IDLE
        self.entry.weight[:, idle] = self.projection.weight[:, idle] = 0

    def _feature_norms(self) -> Tensor:
        weights = torch.cat([self.entry.weight, self.projection.weight])
        return (weights.square().sum(0) + 1e-8).sqrt()


def _squares(numbers: int, fewest: int) -> int:
    return min(max(2 * numbers, fewest), _SQUARES[1])


def _steps_for_each(numbers: int, in_all: int) -> int:
    return min(_STEPS_PER_NUMBER, in_all // numbers) if numbers else 0


def _waves(numbers: int, count: int, generator: torch.Generator) -> nn.Linear:
    """Fixed random phases, each of which runs in some direction in the plane of two scores."""
    layer = _linear(numbers, count, generator).requires_grad_(False)
    pair = layer.weight.argsort(dim=1).argsort(dim=1) < 2
    layer.weight.normal_(0, _WAVE_FREQUENCY, generator=generator).mul_(pair)
    layer.bias.uniform_(0, 2 * math.pi, generator=generator)
    return layer


def _stored_name(name: str) -> str:
    return f"network/{name.replace('.', '/')}"


def _linear(inputs: int, outputs: int, generator: torch.Generator, scale: float = 1.0) -> nn.Linear:
    """A layer whose weights come from `generator`, and not from torch's global one."""
    layer = nn.Linear(inputs, outputs, device="meta").to_empty(device=generator.device)
    bound = scale / inputs**0.5
    for parameter in layer.parameters():
        nn.init.uniform_(parameter, -bound, bound, generator=generator)
    return layer
