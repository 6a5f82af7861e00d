from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from osdre.errors import InputError
from osdre.model.bundle import Bundle
from osdre_training import fit
from osdre_training.sampling.sample import sample, sample_pieces

OLD_BUNDLE = Path(__file__).parents[2] / "fixtures/bundle-1"


@pytest.fixture(scope="module")
def drawn(density):
    return sample(density, 2000).to_pandas()


@pytest.fixture(scope="module")
def numbers():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 3000))
    table = pd.DataFrame(
        {
            "x": 1000 + 50 * x,
            "y": np.exp(0.8 * x + 0.6 * noise).round(2),
            "single": rng.normal(size=3000).round(3).astype(np.float32),
            "tens": 10 * rng.poisson(1, 3000),
        }
    )
    return table, fit(table, steps=300, progress=False)


@pytest.mark.parametrize("sampler", ["langevin", "ode"])
def test_numbers_come_back_in_their_units_with_their_dependence(numbers, sampler):
    table, bundle = numbers
    rows = sample(bundle, 2000, sampler).to_pandas()
    assert rows.dtypes.equals(table.astype({"single": float}).dtypes)
    assert rows.single.equals(rows.single.round(3))
    assert [rows.x.mean(), rows.x.std()] == pytest.approx([1000, 50], abs=6)
    assert np.corrcoef(rows.x, np.log(rows.y))[0, 1] == pytest.approx(0.8, abs=0.07)
    assert rows.y.equals(rows.y.round(2))
    assert rows.x.duplicated().mean() < 0.005
    assert rows.tens.isin(table.tens).mean() > 0.998
    assert (rows.tens == 0).mean() == pytest.approx(np.exp(-1), abs=0.05)


def test_every_kind_of_column_comes_back_as_it_was(mixed, drawn):
    assert list(drawn) == list(mixed)
    assert drawn.isna().any().equals(mixed.isna().any())
    np.testing.assert_allclose(drawn.isna().mean(), mixed.isna().mean(), atol=0.1)
    assert set(drawn.shop.dropna()) == {"a", "b", "c"}
    assert (drawn.constant == 7).all()
    assert (drawn.refund == 0).mean() == pytest.approx(0.95, abs=0.03)
    assert drawn.refund.min() == 0
    means = drawn.groupby("colour")["size"].mean()
    assert means["red"] - means["blue"] > 0.6


def test_categories_too_rare_for_an_indicator_keep_their_share():
    names = ["common"] * 300 + [f"rare {i // 4}" for i in range(100)]
    bundle = fit({"name": names}, categorical=["name"], steps=1, progress=False)
    counts = sample(bundle, 2000).to_pandas().name.value_counts(normalize=True)
    assert set(counts.index) == set(names)
    assert counts["common"] == pytest.approx(0.75, abs=0.04)


def test_an_old_bundle_gives_the_same_rows_for_the_same_seed():
    bundle = Bundle.load(OLD_BUNDLE)
    first, again, other = (sample(bundle, 3, seed=seed) for seed in (0, 0, 1))
    assert first.column_names == ["amount", "items", "channel"]
    assert len(first) == 3
    assert first == again != other


def test_many_rows_come_in_pieces_that_differ(numbers):
    pieces = sample_pieces(numbers[1], 10**12, "ode")
    rows = pa.concat_tables([next(pieces), next(pieces)])
    assert rows.to_pandas().x.duplicated().mean() < 0.005


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0,), "rows is 0"),
        ((1.5,), "rows is 1.5"),
        ((1, "gibbs"), "sampler is 'gibbs'"),
        ((1, "langevin", -1), "seed is -1"),
        ((1, "ode"), 'column "colour" has categories.*langevin'),
    ],
)
def test_what_cannot_be_drawn_is_refused(density, arguments, message):
    with pytest.raises(InputError, match=message):
        sample(density, *arguments)
