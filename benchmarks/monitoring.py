"""A real monitor in this process, on a SQLite file."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from osdre.engines.registry import Registry
from osdre.monitors.service import Monitors
from osdre.monitors.store.database import Database
from osdre.schemas.monitors import MonitorSettings
from osdre.tables import as_table


@contextmanager
def monitoring(model, **settings):
    """A function from rows to the monitor's answer. It has the monitor's `warnings`."""
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        registry, database = Registry(Path(folder)), Database(f"sqlite:///{folder}/store.db")
        registry.load()
        monitors = Monitors(database, registry)

        def ingest(rows):
            return monitors.ingest("stream", lambda schema: as_table(rows, schema))

        monitors.put("stream", MonitorSettings(model="model", **settings))
        ingest.warnings = monitors.get("stream").warnings
        yield ingest
        database.close()
