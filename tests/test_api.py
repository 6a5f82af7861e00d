import numpy as np
import polars as pl
import pytest

import osdre
import osdre_training
from osdre import example


def test_the_public_names():
    assert osdre.__all__ == [
        "Client",
        "Logger",
        "OsdreError",
        "baseline",
        "compare",
        "find_changepoints",
        "load",
    ]
    assert all(callable(getattr(osdre, name)) for name in osdre.__all__)
    assert osdre_training.__all__ == ["fit"]


@pytest.mark.parametrize(
    "convert", [lambda t: t.to_pandas(), pl.from_arrow, lambda t: t.to_pandas().to_numpy()]
)
def test_every_kind_of_table_gives_the_same_scores(model, rng, convert):
    table = example.orders(100, rng)
    expected = model.score(table).log_density
    np.testing.assert_array_equal(model.score(convert(table)).log_density, expected)


def test_a_row_scores_the_same_alone_and_among_others(model, rng):
    table = example.orders(20_000, rng)
    among = model.score(table).log_ratio
    for row in (0, 999, 19_999):
        assert model.score(table.slice(row, 1)).log_ratio == pytest.approx(among[row], abs=1e-4)


def test_a_wild_value_stands_out(model, rng):
    table = example.orders(1000, rng).to_pandas()
    table.loc[123, "amount"] = 1e12
    density = model.score(table).log_density
    assert np.isfinite(density).all()
    assert density.argmin() == 123
