"""The command that starts the service."""

import gc
import logging
import os
import signal
import socket
import sys
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Literal

import pyarrow as pa
from typer import Argument, Option

from osdre.engines.engine import Engine
from osdre.engines.registry import Registry
from osdre.errors import OsdreError
from osdre.http.workers.sizing import CAN_LEND, default_workers, usable_cores
from osdre.model.devices import choose

DEFAULT_STORE = "sqlite:///osdre.db"
_MAX_QUEUE = 512
_CONNECTIONS = 8
"""PostgreSQL's default of 100 then has room for twelve replicas."""

Port = Annotated[int, Option(envvar="OSDRE_PORT", min=0, max=65535, help="0 takes a free port.")]
Host = Annotated[str, Option(envvar="OSDRE_HOST", help="The address to listen on.")]
Notify = Annotated[
    list[str] | None,
    Option(
        envvar="OSDRE_NOTIFY",
        metavar="[NAME=]URL",
        help="Where to send incidents and alarms: a webhook, or an address of Apprise's. "
        "With a name, a monitor can choose it in its setting `notify`. It repeats; "
        "in the variable, separate them by spaces.",
    ),
]
PublicUrl = Annotated[
    str | None,
    Option(
        envvar="OSDRE_PUBLIC_URL",
        metavar="URL",
        help="Where a browser finds the dashboard, for the links in notifications.",
    ),
]
NoKey = Annotated[
    bool,
    Option(
        "--no-key",
        envvar="OSDRE_NO_KEY",
        help="Allow a host other than loopback with no key. A key that is set still holds.",
    ),
]
AllowedHosts = Annotated[
    list[str] | None,
    Option(
        envvar="OSDRE_ALLOW_HOST",
        metavar="NAME",
        help="A name to answer to without a key, beside localhost and IP addresses. It repeats; "
        "in the variable, separate them by spaces.",
    ),
]
_USUAL_MODELS = Path("models")


def serve(
    models: Annotated[
        Path, Option(envvar="OSDRE_MODELS", metavar="DIR", help="A folder of bundles.")
    ] = _USUAL_MODELS,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    store: Annotated[
        str, Option(envvar="OSDRE_STORE", metavar="URL", help="SQLite or PostgreSQL, for monitors.")
    ] = DEFAULT_STORE,
    store_connections: Annotated[
        int, Option(envvar="OSDRE_STORE_CONNECTIONS", min=2, help="The most to open to the store.")
    ] = _CONNECTIONS,
    device: Annotated[
        Literal["auto", "cpu", "cuda"], Option(envvar="OSDRE_DEVICE", help="Where to score.")
    ] = "auto",
    workers: Annotated[
        int | None,
        Option(
            envvar="OSDRE_WORKERS",
            min=1,
            help="Processes that score: by default one for each core, and one on a GPU.",
        ),
    ] = None,
    threads: Annotated[
        int | None,
        Option(
            envvar="OSDRE_THREADS",
            min=1,
            help="The cores to use: threads for large bodies and for drift, and the default of "
            "--workers. By default all, within a container's CPU limit.",
        ),
    ] = None,
    max_queue: Annotated[
        int, Option(envvar="OSDRE_MAX_QUEUE", min=1, help="Requests in flight before a 503.")
    ] = _MAX_QUEUE,
    notify: Notify = None,
    public_url: PublicUrl = None,
    no_key: NoKey = False,
    allow_host: AllowedHosts = None,
    strays: Annotated[list[str] | None, Argument(hidden=True, metavar="")] = None,
) -> None:
    """Serve every model in a folder over HTTP. Set OSDRE_API_KEY to ask callers for a key."""
    from osdre.http.logs import log_as_json

    if strays:  # Typer's own refusal would print them, and one may be an address with a secret
        raise OsdreError(
            "serve takes only options: put --models before a folder, and --notify before each "
            "address"
        )
    if workers not in (None, 1) and not CAN_LEND:
        raise OsdreError("this system cannot pass connections to workers; give --workers 1")
    threads = threads or usable_cores()
    listener = guarded_listener(host, port, no_key)
    if models == _USUAL_MODELS:  # monitors that start themselves need no bundle
        with suppress(OSError):
            models.mkdir(exist_ok=True)
    registry = Registry(models, lambda bundle: Engine(bundle, chosen, threads))
    if not sys.stderr.isatty():
        log_as_json()
    chosen = choose(device)
    run(
        registry,
        store,
        listener,
        workers=workers or (default_workers(threads) if chosen == "cpu" else 1),
        threads=threads,
        max_queue=max_queue,
        notify=notify or (),
        public_url=public_url,
        connections=store_connections,
        allowed_hosts=allow_host or (),
    )


def guarded_listener(host: str, port: int, no_key: bool) -> socket.socket:
    listener = listen(host, port)
    if not no_key:
        _require_key(listener)
    return listener


def _require_key(listener: socket.socket) -> None:
    """Refuse to be open by accident: to other machines, or because a secret came out empty."""
    if _api_key():
        return
    remedy = (
        "set OSDRE_API_KEY to a secret, such as the output of `openssl rand -hex 32`, or go "
        "without a key by --no-key or OSDRE_NO_KEY=1"
    )
    if "OSDRE_API_KEY" in os.environ:
        raise OsdreError(f"OSDRE_API_KEY is empty, so no caller would be asked for a key; {remedy}")
    host = listener.getsockname()[0]
    if not ip_address(host).is_loopback:
        raise OsdreError(
            f"on {host} with no key, all who reach the port could read rows and delete monitors; "
            f"{remedy}"
        )


def _api_key() -> str:
    """The key that callers must send, which is empty if there is none."""
    key = os.environ.get("OSDRE_API_KEY", "").strip()
    if len(key.splitlines()) > 1:
        raise OsdreError("OSDRE_API_KEY has several lines, which no header can carry; give one")
    return key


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


def loopback_url(listener: socket.socket) -> str:
    """Where this machine reaches a listener, also one that is on every address."""
    return url_of(listener).replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")


def _own_url(listener: socket.socket) -> str:
    """The best guess at a public URL. No browser can follow a link to 0.0.0.0."""
    host, port = listener.getsockname()[:2]
    is_any = host in ("0.0.0.0", "::")
    return f"http://{socket.gethostname()}:{port}" if is_any else url_of(listener)


def run(
    registry: Registry,
    store: str,
    listener: socket.socket,
    workers: int = 1,
    threads: int | None = None,
    max_queue: int = _MAX_QUEUE,
    notify: Sequence[str] = (),
    public_url: str | None = None,
    connections: int = _CONNECTIONS,
    allowed_hosts: Sequence[str] = (),
) -> None:
    # Imported here, so that the other commands start without them.
    from osdre.http.app import create_app
    from osdre.http.origins import Origins
    from osdre.http.server import Server
    from osdre.http.workers.messages import Settings
    from osdre.http.workers.pool import Pool
    from osdre.monitors.notifications.addresses import check_public_url, destinations
    from osdre.monitors.store.database import Database

    if public_url:
        check_public_url(public_url)
    notified, public_url = destinations(notify), public_url or _own_url(listener)
    # Requests run side by side, each on one thread. Pools within them would only fight for cores.
    pa.set_cpu_count(1)
    key, origins = _api_key(), Origins(public_url, allowed_hosts)
    # One worker is this process alone.
    pool = Pool(Settings(workers if workers > 1 else 0, key.encode(), origins, max_queue))
    app = create_app(
        registry,
        Database(store, connections),
        pool,
        threads=threads or usable_cores(),
        destinations=notified,
        public_url=public_url,
    )
    logger = logging.getLogger("osdre")
    if key and key != os.environ.get("OSDRE_API_KEY", ""):
        logger.warning(
            "OSDRE_API_KEY has a newline or a space at an end, which osdre leaves out. The "
            "Prometheus Operator does not, and cannot scrape with it; make the Secret without it"
        )
    if not key:
        logger.info("There is no API key, so all who reach the port may use the service")
    for destination in notified:
        logger.info("Notifying %s, with links to %s", str(destination), public_url)
    logger.info("Serving on %s", url_of(listener))
    gc.freeze()  # or each full collection would walk every module, and stall all requests
    # uvicorn finishes its requests and raises the signal again, which would skip all cleaning up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    Server(app, pool).run([listener])
