import pytest
import torch

from osdre_training.method.pairs import Pairs
from osdre_training.method.paths import PATHS

TIMES = torch.linspace(0, 1, 51, dtype=torch.float64)


@pytest.mark.parametrize("name", PATHS)
def test_a_path_leads_steadily_from_one_end_to_the_other(name):
    a, b = PATHS[name].weights(TIMES)
    assert [a[0], b[0], a[-1], b[-1]] == pytest.approx([1, 0, 0, 1], abs=1e-12)
    assert (a.diff() < 0).all()
    assert (b.diff() > 0).all()


@pytest.mark.parametrize("name", ["rotation", "vp", "bridge"])
def test_variance_is_kept(name):
    a, b = PATHS[name].weights(TIMES)
    torch.testing.assert_close(a**2 + b**2 + PATHS[name].noise(TIMES) ** 2, torch.ones_like(a))


@pytest.mark.parametrize("name", PATHS)
def test_a_category_jumps_whole_and_once(name):
    x0, x1 = torch.tensor([[-1.0, 1, 0]]), torch.tensor([[2.0, 0, 1]])
    pairs = Pairs.join(PATHS[name], x0, x1, torch.tensor([0, 0]), torch.Generator().manual_seed(0))
    points = pairs.at(TIMES.float()[:, None])
    torch.testing.assert_close(points[[0, -1]], torch.stack([x0, x1]))
    assert points[:, 0, 1:].unique_consecutive(dim=0).tolist() == [[1, 0], [0, 1]]


def normal_pairs(name):
    generator = torch.Generator().manual_seed(0)
    x0, x1 = torch.randn(2, 50, 3, generator=generator, dtype=torch.float64)
    pairs = Pairs.join(PATHS[name], x0, x1, torch.empty(0, dtype=torch.long), generator)
    return pairs, torch.linspace(0.02, 0.98, 50, dtype=torch.float64)


@pytest.mark.parametrize(
    ("name", "normal_start"), [("bridge", False), *((name, True) for name in PATHS)]
)
def test_a_conditional_score_is_the_slope_of_its_normal_log_density(name, normal_start):
    (pairs, t), path = normal_pairs(name), PATHS[name]
    target = pairs.conditional(t, normal_start)
    times = t[:, None].repeat(1, 3).requires_grad_()
    a, b = path.weights(times)
    given = (
        torch.distributions.Normal(b * pairs.x1, path.spread(times))
        if normal_start
        else torch.distributions.Normal(a * pairs.x0 + b * pairs.x1, path.noise(times))
    )
    (slope,) = torch.autograd.grad(given.log_prob(target.x).sum(), times)
    torch.testing.assert_close(target.numbers, slope, rtol=1e-4, atol=1e-4)


def test_the_weights_on_the_bridge_are_the_posters():
    pairs, t = normal_pairs("bridge")
    from_normal = (1 - t**2) ** 2 / (2 * t**2 + (1 - t**2))
    from_table = 2 * t**2 * (1 - t) ** 2 / ((1 - 2 * t) ** 2 + 2 * t * (1 - t))
    torch.testing.assert_close(pairs.conditional(t, normal_start=True).weight, from_normal)
    torch.testing.assert_close(pairs.conditional(t, normal_start=False).weight, from_table)
