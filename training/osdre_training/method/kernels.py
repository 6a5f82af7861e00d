"""Radial kernels φ(u), each with its derivative and antiderivative in closed form."""

import math
from typing import Protocol

import torch
from torch import Tensor

_ROOT_3 = math.sqrt(3)


class Kernel(Protocol):
    """An even function of the signed distance u, with φ(0) = 1."""

    def value(self, u: Tensor) -> Tensor: ...

    def derivative(self, u: Tensor) -> Tensor: ...

    def antiderivative(self, u: Tensor) -> Tensor:
        """The integral of φ from 0 to u."""


class Gaussian:
    """φ(u) = exp(−u²)."""

    def value(self, u: Tensor) -> Tensor:
        return torch.exp(-u.square())

    def derivative(self, u: Tensor) -> Tensor:
        return -2 * u * self.value(u)

    def antiderivative(self, u: Tensor) -> Tensor:
        return math.sqrt(math.pi) / 2 * torch.erf(u)


class InverseMultiquadric:
    """φ(u) = 1 / √(1 + u²)."""

    def value(self, u: Tensor) -> Tensor:
        return torch.rsqrt(1 + u.square())

    def derivative(self, u: Tensor) -> Tensor:
        return -u * self.value(u).pow(3)

    def antiderivative(self, u: Tensor) -> Tensor:
        return torch.asinh(u)


class RationalQuadratic:
    """φ(u) = 1 / (1 + u²)."""

    def value(self, u: Tensor) -> Tensor:
        return torch.reciprocal(1 + u.square())

    def derivative(self, u: Tensor) -> Tensor:
        return -2 * u * self.value(u).square()

    def antiderivative(self, u: Tensor) -> Tensor:
        return torch.atan(u)


class Matern:
    """φ(u) = (1 + √3|u|) exp(−√3|u|), the Matérn kernel with ν = 3/2.

    Its integral over the whole line is 4/√3. Equation 48 of the OS-DRE paper has half of that.
    """

    def value(self, u: Tensor) -> Tensor:
        r = _ROOT_3 * u.abs()
        return (1 + r) * torch.exp(-r)

    def derivative(self, u: Tensor) -> Tensor:
        return -3 * u * torch.exp(-_ROOT_3 * u.abs())

    def antiderivative(self, u: Tensor) -> Tensor:
        r = _ROOT_3 * u.abs()
        return u.sign() * (2 - (2 + r) * torch.exp(-r)) / _ROOT_3


KERNELS: dict[str, Kernel] = {
    "gaussian": Gaussian(),
    "imq": InverseMultiquadric(),
    "rq": RationalQuadratic(),
    "matern": Matern(),
}
