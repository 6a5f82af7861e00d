"""The command that shows the service at work."""

import json
import shutil
import tempfile
import threading
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa

from osdre import example
from osdre.api import baseline
from osdre.cli.commands.serve import AllowedHosts, Port, listen, run, url_of
from osdre.client import Client
from osdre.engines.registry import Registry
from osdre.errors import OsdreError

_MONITOR, _MODEL = "orders", "shop"
_WEEK = 168
_PAST = range(_WEEK, 3 * _WEEK, 24)
"""The days that are replayed at the start. The week before them is the reference."""
_BROKEN, _CYCLE = range(10, 22), 72
"""After them comes an hour a second, of which these are broken, again and again."""


def demo(port: Port = 8000, allow_host: AllowedHosts = None) -> None:
    """Serve the example model, and stream a shop's orders to a monitor until one country breaks."""
    listener = listen("127.0.0.1", port)
    url, stop = url_of(listener), threading.Event()
    print(
        f"Open {url}/#monitor={_MONITOR} and watch: weeks of orders go by, and then France "
        "sends amounts in cents.\n"
        f"Or try this in another terminal:\n\n  curl {url}/v1/models/example/score"
        f" -H 'Content-Type: application/json' -d '{json.dumps([example.ROW])}'\n",
        flush=True,
    )
    year, week, _ = (datetime.now(UTC) - timedelta(weeks=26)).isocalendar()
    start = datetime.fromisocalendar(year, week, 1).replace(tzinfo=UTC)
    traffic = partial(example.traffic, start, rng=np.random.default_rng(0))
    with tempfile.TemporaryDirectory(prefix="osdre-demo-") as folder:
        models = Path(folder, "models")
        shutil.copytree(example.BUNDLE, models / "example")
        baseline(traffic(range(_WEEK)), time="at", by=["country"]).save(models / _MODEL)
        threading.Thread(target=_stream, args=(url, traffic, stop), daemon=True).start()
        try:
            store = f"sqlite:///{Path(folder, 'demo.db')}"
            run(Registry(models), store, listener, allowed_hosts=allow_host or ())
        finally:
            stop.set()


def _stream(url: str, traffic: Callable[..., pa.Table], stop: threading.Event) -> None:
    try:
        with Client(url) as client:
            client.put_monitor(_MONITOR, _MODEL, window_seconds=3600)
            for hour in _PAST:
                client.ingest(_MONITOR, traffic(range(hour, hour + _PAST.step)), replay=True)
            told = 0
            for step, hour in enumerate(count(_PAST.stop)):
                rows = traffic(range(hour, hour + 1), cents="FR" * (step % _CYCLE in _BROKEN))
                for incident in client.ingest(_MONITOR, rows).incidents:
                    if incident.id > told:
                        told = incident.id
                        print(f"Incident {told}: {incident.change}", flush=True)
                if stop.wait(1):
                    return
    except OsdreError as error:
        print(f"The stream has stopped: {error}", flush=True)
