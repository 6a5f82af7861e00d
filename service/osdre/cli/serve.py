"""Commands that start the service."""

import json
import logging
import socket
from pathlib import Path
from typing import Annotated

from typer import Option

from osdre import example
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
) -> None:
    """Serve every model in a folder over HTTP."""
    _run(models, _listen(host, port))


def demo(port: Port = 8000) -> None:
    """Serve the example model, and print a request to try."""
    listener = _listen("127.0.0.1", port)
    print(
        f"Try this in another terminal:\n\n  curl {_url(listener)}/v1/models/example/score"
        f" -H 'Content-Type: application/json' -d '{json.dumps([example.ROW])}'\n",
        flush=True,
    )
    _run(example.BUNDLE, listener)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise OsdreError(
            f"cannot listen on {host}, port {port}: {error.strerror}; choose another"
        ) from error


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _run(models: Path, listener: socket.socket) -> None:
    # Imported here, so that the other commands start without them.
    import uvicorn

    from osdre.http.app import create_app
    from osdre.http.registry import Registry

    app = create_app(Registry(models))
    logging.getLogger("osdre").info("Serving on %s", _url(listener))
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
