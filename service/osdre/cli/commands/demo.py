"""The command that shows the service at work."""

import json
import tempfile
import threading
from itertools import count
from pathlib import Path

import numpy as np

from osdre import example
from osdre.cli.commands.serve import Port, listen, run, url_of
from osdre.client import Client
from osdre.errors import OsdreError
from osdre.registry import Registry

_MONITOR = "orders"
_WINDOW_ROWS = 500
_HISTORY = 20
"""Calm windows that are there from the start. After them comes one a second."""
_STORY = {0: 0.0, 28: 0.0, 48: 1.0, 68: 1.0, 78: 0.0, 100: 0.0}
"""The drift at each window, in a cycle."""


def demo(port: Port = 8000) -> None:
    """Serve the example model, and stream orders that drift into a monitor on it."""
    listener = listen("127.0.0.1", port)
    url, stop = url_of(listener), threading.Event()
    print(
        f"Open {url} and watch: in ten seconds prices begin to rise.\n"
        f"Or try this in another terminal:\n\n  curl {url}/v1/models/example/score"
        f" -H 'Content-Type: application/json' -d '{json.dumps([example.ROW])}'\n",
        flush=True,
    )
    with tempfile.TemporaryDirectory(prefix="osdre-demo-") as folder:
        threading.Thread(target=_stream, args=(url, stop), daemon=True).start()
        try:
            run(Registry(example.BUNDLE), f"sqlite:///{Path(folder, 'demo.db')}", listener)
        finally:
            stop.set()


def _stream(url: str, stop: threading.Event) -> None:
    rng = np.random.default_rng(0)
    try:
        with Client(url) as client:
            client.put_monitor(_MONITOR, "example", window_rows=_WINDOW_ROWS, false_alarm_rows=1e6)
            for step in count():
                drift = np.interp(step % max(_STORY), [*_STORY], [*_STORY.values()])
                client.ingest(_MONITOR, example.orders(_WINDOW_ROWS, rng, float(drift)))
                if stop.wait(1 if step >= _HISTORY else 0):
                    return
    except OsdreError as error:
        print(f"The stream has stopped: {error}", flush=True)
