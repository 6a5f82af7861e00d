import numpy as np
import pytest
import torch
from scipy.integrate import quad

from osdre_training.method.frame import Frame
from osdre_training.method.kernels import KERNELS


@pytest.fixture(params=KERNELS)
def frame(request):
    frame = Frame(KERNELS[request.param], 5).double().requires_grad_(False)
    frame.stretch.copy_(torch.linspace(-2, 2, 5))
    return frame


def test_each_function_is_one_at_its_centre_and_less_elsewhere(frame):
    values = frame.value(frame.centres)
    assert torch.equal(values.diagonal(), torch.ones(5, dtype=torch.float64))
    assert (values < 1).sum() == 20


def test_the_derivative_agrees_with_autograd(frame):
    t = torch.linspace(0, 1, 41, dtype=torch.float64)
    slopes = torch.autograd.functional.jacobian(lambda t: frame.value(t).sum(0), t)
    torch.testing.assert_close(frame.derivative(t), slopes.T, rtol=0, atol=1e-12)


@pytest.mark.parametrize("end", [0.0, 0.3, 1.0])
def test_the_integral_agrees_with_quadrature(frame, end):
    def value(t, k):
        return float(frame.value(torch.tensor(t, dtype=torch.float64))[k])

    expected = [quad(value, 0, end, args=(k,), points=[k / 4])[0] for k in range(5)]
    got = frame.g_bar() if end == 1 else frame.integral(torch.tensor(end, dtype=torch.float64))
    np.testing.assert_allclose(got, expected, atol=1e-10)


def test_the_gradient_of_g_bar_in_the_widths_agrees_with_differences(frame):
    (gradient,) = torch.autograd.grad(frame.requires_grad_().g_bar().sum(), frame.stretch)
    with torch.no_grad():
        before = frame.g_bar()
        frame.stretch += 1e-7
        torch.testing.assert_close(gradient, (frame.g_bar() - before) / 1e-7, rtol=0, atol=1e-6)
