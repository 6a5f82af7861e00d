"""The command that moves a monitor to a new model."""

import logging
import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from osdre.cli.options import Url
from osdre.cli.terminal import printable
from osdre.client import WAIT_SECONDS, Client, monitor_schema
from osdre.model.bundle import Bundle
from osdre.model.manifest import Manifest
from osdre.monitors.retraining.remote import find_monitor
from osdre.tables.messages import listed, quoted
from osdre.tables.names import is_among

logger = logging.getLogger("osdre")


def rebase(
    model: Annotated[
        str, Argument(metavar="MODEL", help="A bundle's folder, or a served model's name.")
    ],
    url: Url,
    monitor: Annotated[str, Option(metavar="NAME", help="The monitor to move.")],
    wait: Annotated[
        float, Option(metavar="SECONDS", min=0, help="How long the service may take to load it.")
    ] = WAIT_SECONDS,
) -> None:
    """Move a monitor to a new model. It keeps its settings and its history."""
    name, version = _name_and_version(model)
    before = find_monitor(url, monitor)
    with Client(url) as client:
        old = monitor_schema(client, monitor)
        logger.info(f"Waiting up to {wait:g} s for the service to load {quoted(name)} …")
        after = client.rebase(monitor, name, version=version, wait_seconds=wait)
        for warning in [*_differences(old, monitor_schema(client, monitor)), *after.warnings]:
            logger.warning("%s", warning)
    place = f"{quoted(name)}, version {after.version}"
    if (before.model, before.version) == (after.model, after.version):
        print(printable(f"The monitor {quoted(monitor)} is on {place}, already."))
    else:
        print(
            printable(f"The monitor {quoted(monitor)} is on {place}, from row {after.rows_seen:,}.")
        )


def _name_and_version(model: str) -> tuple[str, str | None]:
    """A folder says which version to wait for. A link is served under its own name."""
    if Path(model).name == model and not Path(model, "manifest.json").exists():
        return model, None
    return Path(os.path.abspath(model)).name, Bundle.load(model).version  # noqa: PTH100


def _differences(old: Manifest, new: Manifest) -> list[str]:
    """What the senders of rows, and the readers of windows, will notice."""
    found = []
    if added := [name for name in new.groups if not is_among(name, list(old.groups))]:
        found.append(f"rows must now have {listed(added)} too")
    kept = {outcome.name for outcome in new.outcomes}
    if lost := [outcome.name for outcome in old.outcomes if outcome.name not in kept]:
        found.append(f"windows no longer estimate {listed(lost)}, which the new model lacks")
    return found
