import numpy as np
import pyarrow as pa
import pytest

from osdre import example
from osdre.engines.registry import Registry
from osdre.monitors.service import Monitors
from osdre.monitors.store.database import Database


@pytest.fixture(scope="session")
def registry(models):
    registry = Registry(models)
    registry.load()
    return registry


@pytest.fixture
def database(store):
    database = Database(store)
    yield database
    database.close()


@pytest.fixture
def monitors(database, registry):
    return Monitors(database, registry)


@pytest.fixture(scope="session")
def story():
    """8,000 orders, which have drifted from row 2,500 up to row 5,000."""
    rng = np.random.default_rng(3)
    parts = [(2500, 0), (2500, 1), (3000, 0)]
    return pa.concat_tables(example.orders(rows, rng, drift) for rows, drift in parts)
