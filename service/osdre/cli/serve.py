"""The command that starts the service."""

import logging
import signal
import socket
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from osdre.errors import OsdreError

Port = Annotated[int, Option(envvar="OSDRE_PORT", min=0, max=65535, help="0 takes a free port.")]


def serve(
    models: Annotated[
        Path, Option(envvar="OSDRE_MODELS", metavar="DIR", help="A folder of bundles.")
    ] = Path("models"),
    host: Annotated[
        str, Option(envvar="OSDRE_HOST", help="The address to listen on.")
    ] = "127.0.0.1",
    port: Port = 8000,
    store: Annotated[
        str, Option(envvar="OSDRE_STORE", metavar="URL", help="SQLite or PostgreSQL, for monitors.")
    ] = "sqlite:///osdre.db",
) -> None:
    """Serve every model in a folder over HTTP."""
    run(models, store, listen(host, port))


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise OsdreError(
            f"cannot listen on {host}, port {port}: {error.strerror}; choose another"
        ) from error


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(models: Path, store: str, listener: socket.socket) -> None:
    # Imported here, so that the other commands start without them.
    import uvicorn

    from osdre.http.app import create_app
    from osdre.monitors.store.database import Database
    from osdre.registry import Registry

    app = create_app(Registry(models), Database(store))
    logging.getLogger("osdre").info("Serving on %s", url_of(listener))
    # uvicorn finishes its requests and raises the signal again, which would skip all cleaning up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
