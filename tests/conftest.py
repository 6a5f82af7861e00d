import gc
import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

import osdre
from osdre import example
from tests.fitted import SHARED_FOLDER, share_fits, shared
from tests.postgres import running_postgres
from tests.processes import forking, running_templates, serving

LONGEST = (
    "tests/test_jobs.py",
    "tests/http/test_spec.py",
    "tests/test_spark.py",
    "tests/kafka/",
    "tests/training/",
    "tests/dashboard/",
    "tests/views/",
)
"""These start first, so that no worker is left with a long file after the others have finished."""
HEAVY_FIXTURES = {"browser", "postgres"}
"""A test that takes one of these is marked `heavy` unasked."""


def pytest_configure(config):
    """Start what all workers share."""
    if not hasattr(config, "workerinput"):
        config.add_cleanup((stack := ExitStack()).close)
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="osdre-"))
        os.environ[SHARED_FOLDER] = folder
        stack.enter_context(running_templates(Path(folder)))


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Collecting imports every library. The garbage collector need never walk those.

    Nor need it run after every 700 objects.
    """
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


@pytest.hookimpl(tryfirst=True)  # before `-m` selects by the marks
def pytest_collection_modifyitems(items):
    for item in items:
        store = item.callspec.params.get("store") if hasattr(item, "callspec") else None
        if store == "postgres" or not HEAVY_FIXTURES.isdisjoint(item.fixturenames):
            item.add_marker("heavy")
    items.sort(key=lambda item: not item.nodeid.startswith(LONGEST))


@pytest.fixture(scope="session", autouse=True)
def _forking():
    share_fits()
    with forking(Path(os.environ[SHARED_FOLDER])):
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    if not os.environ.get("OSDRE_DATA"):
        pytest.skip("OSDRE_DATA does not name the folder of public data sets")
    return Path(os.environ["OSDRE_DATA"]).resolve()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def model():
    return osdre.load(example.BUNDLE)


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """A folder with the example model, a pair model of the same columns, and a broken bundle."""
    folder = tmp_path_factory.mktemp("models")
    for name in ("example", "broken"):
        shutil.copytree(example.BUNDLE, folder / name)
    (folder / "broken/model.onnx").write_bytes(b"cut short")
    shared("pair model", _pair_model).save(folder / "pair")
    return folder


def _pair_model():
    from osdre_training import fit

    rng = np.random.default_rng(1)
    sides = example.orders(3000, rng), example.orders(3000, rng, drift=1)
    return fit(*sides, steps=300, progress=False)


@pytest.fixture(scope="session")
def server(models):
    with serving("serve", "--models", models) as running:
        yield running


@pytest.fixture
def http(server):
    return server.http


@pytest.fixture
def client(server):
    with osdre.Client(server.url) as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    from tests.dashboard.browser import chromium

    with chromium() as running:
        yield running


@pytest.fixture(scope="session")
def postgres():
    with running_postgres(fsync=False) as running:
        yield running


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path):
    """The URL of an empty store, of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/osdre.db"
    return request.getfixturevalue("postgres").new_database()
