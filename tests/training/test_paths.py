import pytest
import torch

from osdre_training.paths import PATHS, Pairs

TIMES = torch.linspace(0, 1, 51, dtype=torch.float64)


@pytest.mark.parametrize("name", PATHS)
def test_a_path_leads_steadily_from_one_end_to_the_other(name):
    a, b = PATHS[name].weights(TIMES)
    assert [a[0], b[0], a[-1], b[-1]] == pytest.approx([1, 0, 0, 1], abs=1e-12)
    assert (a.diff() < 0).all()
    assert (b.diff() > 0).all()


@pytest.mark.parametrize("name", ["rotation", "vp"])
def test_variance_is_kept(name):
    a, b = PATHS[name].weights(TIMES)
    torch.testing.assert_close(a**2 + b**2, torch.ones_like(a))


@pytest.mark.parametrize("name", PATHS)
def test_a_category_jumps_whole_and_once(name):
    x0, x1 = torch.tensor([[-1.0, 1, 0]]), torch.tensor([[2.0, 0, 1]])
    points = Pairs(x0, x1, torch.full((1, 2), 0.4)).at(PATHS[name], TIMES.float()[:, None])
    torch.testing.assert_close(points[[0, -1]], torch.stack([x0, x1]))
    assert points[:, 0, 1:].unique_consecutive(dim=0).tolist() == [[1, 0], [0, 1]]
