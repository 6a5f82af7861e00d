"""A new metric, and a new check, are each one class and one line."""

import numpy as np
import pyarrow as pa
import pytest

import osdre
from osdre.alerts.tracker import Finding
from osdre.checks import catalogue
from osdre.checks.check import Check
from osdre.engines.engine import Engine
from osdre.engines.registry import Registry
from osdre.monitors.service import Monitors
from osdre.monitors.store.database import Database
from osdre.profiles import metrics
from osdre.schemas.change import Change
from tests.questions import messages
from tests.streams import Told, feed, incidents, put

SETTINGS = {"model": "prices", "window_rows": 500, "false_incident_windows": 1000}


class OddCents(metrics.ColumnMetric):
    """The share of a column's values whose cents are odd."""

    kind, words, types = "values", "odd cents", ("number",)

    def levels(self, rows):
        cents = np.rint(100 * self._cells(rows))
        return np.where(np.isnan(cents), -1, cents % 2).astype(int)


class CheapOrders(Check):
    """Reports a window in which the median price is under 10."""

    name = "cheap"

    def findings(self, closed):
        if (median := np.median(closed.rows.values[:, 0])) < 10:
            yield Finding("values", "price", None, Change("median", 10, median, subject="price"))


def orders(rows, rng, factor=1, cents=1):
    prices = (factor * rng.lognormal(6, 1, rows) / cents).round(2) * cents
    return pa.table({"price": prices, "weight": rng.normal(size=rows)})


@pytest.fixture
def start(tmp_path, rng):
    """Starts the service on one store, as after an upgrade."""
    osdre.baseline(orders(2000, rng)).save(tmp_path / "models/prices")
    database = Database(f"sqlite:///{tmp_path}/db")

    def started(outbox=None):
        (registry := Registry(tmp_path / "models")).load()
        return Monitors(database, registry, outbox)

    yield started
    database.close()


def test_a_new_metric_learns_beside_those_that_have_learnt(start, rng, monkeypatch):
    put(monitors := start(), **SETTINGS)
    feed(monitors, orders(15_000, rng))
    assert feed(monitors, orders(500, rng, factor=2)).incidents[0].column == "price"

    monkeypatch.setattr("osdre.profiles.counts.METRICS", [*metrics.METRICS, OddCents])
    feed(monitors := start(), orders(500, rng, factor=2))
    assert (monitors.get("m").learning, [each.id for each in incidents(monitors, open=True)]) == (
        False,
        [1],
    )
    assert feed(monitors, orders(15_000, rng)).incidents == []
    (found,) = feed(monitors, orders(500, rng, cents=2)).incidents
    assert (found.id, found.change[:16]) == (2, "price: odd cents")


def test_a_new_check_pages_once_and_its_incident_ends(start, rng, monkeypatch):
    monkeypatch.setattr("osdre.monitors.judging.CHECKS", [*catalogue.CHECKS, CheapOrders])
    put(monitors := start(told := Told()), **SETTINGS)
    for factor in 1, 0.02, 0.02, 1:
        feed(monitors, orders(500, rng, factor))
    (found,) = incidents(monitors)
    assert (found.start_row, found.change[:19]) == (500, "price: median 10 → ")
    assert told.of_incidents() == [("opened", 1), ("resolved", 1)]


@pytest.mark.parametrize("kind", metrics.METRICS)
def test_every_metric_keeps_its_contract(kind, rng):
    """Its keys are its own, its levels fit its size, and its totals are those of its rows."""
    size = rng.normal(size=1000)
    table = pa.table(
        {
            "at": np.arange(1000).astype("M8[s]"),
            "size": pa.array(size, mask=rng.random(1000) < 0.1),
            "count": np.rint(3 * size + rng.normal(size=1000)),
            "shop": rng.choice(["north", "south", None], 1000),
            "message": messages(1000, rng),
            "vector": list(rng.normal(size=(1000, 3))),
        }
    )
    metric_set = Engine(osdre.baseline(table, time="at", by=["shop"])).metrics
    own = [i for i, metric in enumerate(metric_set.metrics) if type(metric) is kind]
    keys, rows = metric_set.layout.metrics, metric_set.reference
    totals = metric_set.totals(rows.values)
    assert own
    for number in own:
        metric = metric_set.metrics[number]
        levels = metric.levels(rows)
        assert keys.count(keys[number]) == 1
        assert -1 <= levels.min() <= levels.max() < metric.size + metric.is_cumulative
        counted = [total for key, total in totals.items() if key.startswith(keys[number])]
        assert len(counted) == metric.is_exact
        for total in counted:
            assert total[0].tolist() == np.bincount(levels + 1, minlength=total.shape[1]).tolist()
