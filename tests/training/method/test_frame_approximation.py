from itertools import pairwise

import pytest
import torch

from osdre_training.method.frame import Frame
from osdre_training.method.kernels import KERNELS

TIMES = torch.linspace(0, 1, 1001, dtype=torch.float64)
SMOOTH = (torch.sin(7 * TIMES) * TIMES.exp())[:, None]


def least_squares_error(kernel, size, spacing=None):
    frame = Frame(KERNELS[kernel], size).double().requires_grad_(False)
    frame.spacing = spacing or frame.spacing
    g = frame.value(TIMES)
    best = g @ torch.linalg.lstsq(g, SMOOTH, driver="gelsd").solution
    return float((best - SMOOTH).norm() / SMOOTH.norm())


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_error_falls_with_each_doubling_of_the_frame(kernel):
    errors = [least_squares_error(kernel, size) for size in (4, 8, 16, 32, 64, 128)]
    assert all(finer < coarser for coarser, finer in pairwise(errors))
    assert errors[-1] < errors[0] / 20


@pytest.mark.parametrize("kernel", KERNELS)
def test_at_a_fixed_width_it_falls_at_the_rate_of_proposition_4_2(kernel):
    """K^−β, where the roughest kernel, Matérn, has β = 2. Widths that shrink with K are slower."""
    errors = [least_squares_error(kernel, size, spacing=1 / 3) for size in (4, 8, 16)]
    assert all(finer < coarser / 2**2 for coarser, finer in pairwise(errors))
