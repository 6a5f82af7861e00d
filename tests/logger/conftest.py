import uuid

import numpy as np
import pytest

import osdre
from osdre.logger import pipeline
from tests.logger.orders import COLUMNS, orders


@pytest.fixture(autouse=True)
def _hurried_and_patient(monkeypatch):
    """On a busy machine, the service may take longer over a batch than closing waits by default."""
    monkeypatch.setattr(osdre.Logger.close, "__defaults__", (60,))
    monkeypatch.setattr(pipeline, "_TICK_SECONDS", 0.01)


@pytest.fixture
def name():
    return f"Logged orders {uuid.uuid4().hex}"


@pytest.fixture
def monitor(client, name):
    """One with the default settings, whose model takes labels."""
    client.put_monitor(name, columns=COLUMNS)
    labels = np.random.default_rng(0).random(400)
    rows = zip(orders(range(-400, 0)), labels, strict=True)
    client.rebase(name, reference=[x | {"paid": int(y < x["risk"])} for x, y in rows])
    yield name
    client.delete_monitor(name)
