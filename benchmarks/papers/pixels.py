"""A density of images: independent pixels as the base, and a convolutional ratio over it."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, silu

from osdre_training.method.frame import Frame
from osdre_training.method.kernels import KERNELS

SIDE, LEVELS = 28, 256
PIXELS = SIDE * SIDE
_PRIOR_IMAGES = 20
"""Each pixel's histogram gets this many images' worth of the histogram of all pixels."""
_SHARPNESS = (1.0, 3.0, 9.0)
"""Of the soft steps between black and ink, for noise from much to little."""


class Histograms:
    """Each pixel's own distribution of grey levels, and its map to a standard normal score."""

    def __init__(self, images: np.ndarray, device: torch.device) -> None:
        counts = np.array([np.bincount(pixel, minlength=LEVELS) for pixel in images.T])
        counts = counts + _PRIOR_IMAGES * counts.sum(0) / counts.sum()
        self.shares = torch.tensor(counts / counts.sum(1, keepdims=True), device=device)
        self.tops = self.shares.cumsum(1)

    def log_probability(self, images: Tensor) -> Tensor:
        return self.shares.gather(1, images.T.long()).log().sum(0)

    def scores(self, images: Tensor, generator: torch.Generator) -> Tensor:
        """Each level is spread evenly over its ranks. So E log r adds to `log_probability`, and
        the sum is a lower bound on an image's log-probability, as with any dequantisation."""
        top, share = (x.gather(1, images.T.long()).T for x in (self.tops, self.shares))
        ranks = top - share * torch.empty_like(top).uniform_(generator=generator)
        return torch.special.ndtri(ranks.clamp(1e-12, 1 - 1e-12)).float()

    def images(self, scores: Tensor) -> Tensor:
        ranks = torch.special.ndtr(scores.double()).T.contiguous()
        return torch.searchsorted(self.tops, ranks).clamp(max=LEVELS - 1).T


class PixelNetwork(nn.Module):
    """A small U-Net with K coefficients for each pixel, whose sum over the pixels is h(x)."""

    numbers = PIXELS

    def __init__(self, histograms: Histograms, width: int, frame: int) -> None:
        super().__init__()
        black = torch.special.ndtri(histograms.tops[:, 0]).float().view(SIDE, SIDE)
        self.register_buffer("black", black)
        self.frame = Frame(KERNELS["gaussian"], frame)
        self.place = nn.Parameter(torch.zeros(width, SIDE, SIDE))
        inputs = 3 + len(_SHARPNESS)
        self.entry = nn.Conv2d(inputs, width, 3, padding=1)
        self.halve = nn.Conv2d(width, 2 * width, 3, stride=2, padding=1)
        self.quarter = nn.Conv2d(2 * width, 2 * width, 3, stride=2, padding=1)
        self.coarse = nn.Conv2d(2 * width, 2 * width, 5, padding=2)
        self.middle = nn.Conv2d(2 * width, width, 3, padding=1)
        self.fine = nn.Conv2d(width, width, 3, padding=1)
        self.own = nn.Conv2d(inputs, width, 1)
        self.mix = nn.Conv2d(width, width, 1)
        self.head = nn.Conv2d(width, frame, 1)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def each(self, x: Tensor) -> Tensor:
        """(…, pixels) gives (…, pixels, K)."""
        z = x.reshape(-1, SIDE, SIDE).clamp(-6, 6)
        steps = [torch.sigmoid(s * (z - self.black)) * 4 for s in _SHARPNESS]
        inputs = torch.stack([z / 2, z.square() / 4, self.black.expand_as(z) / 2, *steps], dim=-1)
        inputs = inputs.permute(0, 3, 1, 2)
        full = silu(self.entry(inputs) + self.place)
        half = silu(self.halve(full))
        quarter = silu(self.quarter(half))
        half = half + interpolate(quarter + silu(self.coarse(quarter)), scale_factor=2)
        full = full + interpolate(silu(self.middle(half)), scale_factor=2)
        context, own = self.fine(full), self.own(inputs)
        each = self.head(silu(self.mix(silu(context) * own + context)) + own)
        return each.permute(0, 2, 3, 1).reshape(*x.shape, -1)

    def forward(self, x: Tensor) -> Tensor:
        return self.each(x).sum(-2)

    def with_vectors(self, x: Tensor, t: Tensor) -> tuple[Tensor, Tensor]:
        each = self.each(x)
        return each.sum(-2), (each @ self.frame.value(t)[..., None])[..., 0]

    def log_ratio(self, x: Tensor) -> Tensor:
        return self(x) @ self.frame.g_bar()
