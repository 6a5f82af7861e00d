"""A real monitor in this process, on a SQLite file."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from osdre.monitors.service import Monitors
from osdre.monitors.store.database import Database
from osdre.registry import Registry
from osdre.schemas.monitors import MonitorSettings
from osdre.tables import as_table
from osdre_training import fit


def untrained(reference, **options):
    """A reference-only model's monitors do not use its network, so it gets one step."""
    return fit(reference, steps=1, progress=False, **options)


@contextmanager
def monitoring(bundle, **settings):
    """A function from rows to the monitor's answer."""
    with tempfile.TemporaryDirectory() as folder:
        bundle.save(Path(folder, "model"))
        registry, database = Registry(Path(folder)), Database(f"sqlite:///{folder}/store.db")
        registry.load()
        monitors = Monitors(database, registry)
        monitors.put("stream", MonitorSettings(model="model", **settings))
        yield lambda rows: monitors.ingest("stream", lambda schema: as_table(rows, schema))
        database.close()
