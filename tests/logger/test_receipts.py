"""How long the service knows a batch that a logger may send again."""

import time

from osdre import example
from osdre.engines.registry import Registry
from osdre.monitors.service import Monitors
from osdre.monitors.store.database import Database
from osdre.monitors.store.receipts import Receipt
from osdre.schemas.monitors import MonitorSettings


def test_a_key_outlasts_an_outage_and_goes_an_hour_later(tmp_path, monkeypatch, rng):
    (registry := Registry(example.BUNDLE)).load()
    monitors = Monitors(database := Database(f"sqlite:///{tmp_path}/osdre.db"), registry)
    (model,), table, start = registry.models, example.orders(1, rng), time.time()
    monitors.put("m", MonitorSettings(model=model))

    def rows_seen(key, hour):
        monkeypatch.setattr(time, "time", lambda: start + 3600 * hour)
        monitors.ingest("m", lambda _: table, Receipt.of(key))
        return monitors.get("m").rows_seen

    sent = ("lost", 0), ("another's", 72), ("lost", 72), ("later", 73), ("lost", 73)
    assert [rows_seen(*each) for each in sent] == [1, 2, 2, 3, 4]
    database.close()
