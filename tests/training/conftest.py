import numpy as np
import pandas as pd
import pytest

from osdre.model.session import Session
from osdre.tables import as_table, bind
from osdre_training import fit


@pytest.fixture(scope="session")
def mixed():
    """A table with every kind of column."""
    rng = np.random.default_rng(0)
    rows = 1500
    size = rng.normal(size=rows)
    return pd.DataFrame(
        {
            "size": size,
            "colour": np.where(size + rng.normal(size=rows) > 0, "red", "blue"),
            "price": np.where(rng.random(rows) < 0.1, np.nan, np.exp(rng.normal(size, 0.5))),
            "shop": rng.choice(["a", "b", "c", None], rows),
            "refund": np.where(rng.random(rows) < 0.95, 0, rng.exponential(50, rows)),
            "constant": 7.0,
            "empty": None,
        }
    )


@pytest.fixture(scope="session")
def density(mixed):
    return fit(mixed, steps=150, progress=False)


@pytest.fixture(scope="session")
def score():
    """One output of a bundle's graph, for a table."""

    def run(bundle, table, output="log_ratio"):
        rows = bind(as_table(table, bundle.manifest), bundle.manifest)
        return Session(bundle.graph).run(rows.values, [output])[0]

    return run
