"""The command that gives a monitor a new baseline."""

import logging
import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from osdre.cli.options import Decimal, Encoding, Format, Url
from osdre.cli.terminal import printable
from osdre.client import Client, monitor_schema
from osdre.client.moving import WAIT_SECONDS
from osdre.errors import InputError
from osdre.model.bundle import Bundle
from osdre.model.manifest import Manifest
from osdre.monitors.retraining.remote import find_monitor
from osdre.preparation.prepare import warn
from osdre.tables import as_table
from osdre.tables.messages import listed, quoted
from osdre.tables.names import is_among
from osdre.tables.read.files import Dialect
from osdre.tables.read.sources import FileName

logger = logging.getLogger("osdre")


def rebase(
    url: Url,
    monitor: Annotated[str, Option(metavar="NAME", help="The monitor to move.")],
    model: Annotated[
        str | None,
        Argument(
            metavar="[MODEL]",
            help="A bundle's folder, or a served model's name. Without one, the service makes a "
            "baseline of the monitor's own rows, or of --reference.",
        ),
    ] = None,
    since_row: Annotated[
        int | None,
        Option(metavar="ROW", min=0, help="Without MODEL: the first row, if not the last change."),
    ] = None,
    reference: Annotated[
        str | None,
        Option(
            metavar="FILE", help="Without MODEL: make it of these rows, such as a training set."
        ),
    ] = None,
    wait: Annotated[
        float, Option(metavar="SECONDS", min=0, help="How long the service may take to load MODEL.")
    ] = WAIT_SECONDS,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    format: Format = None,
) -> None:
    """Give a monitor a new baseline. It keeps its settings, its history and what it has learnt."""
    if model is not None and since_row is not None:
        raise InputError(
            "--since-row picks among the monitor's own rows; give it or MODEL, not both"
        )
    if reference is not None and (model, since_row) != (None, None):
        raise InputError("--reference is the whole baseline; leave out MODEL and --since-row")
    name, version = (None, None) if model is None else _name_and_version(model)
    before = find_monitor(url, monitor)
    with Client(url) as client:
        if reference is not None:
            file = FileName(reference, Dialect(encoding, decimal, format))
            table = as_table(file, monitor_schema(client, monitor))
            after = client.rebase(monitor, reference=table)
        elif name is None:
            after = client.rebase(monitor, since_row=since_row)
        else:
            old = monitor_schema(client, monitor)
            logger.info(f"Waiting up to {wait:g} s for the service to load {quoted(name)} …")
            after = client.rebase(monitor, name, version=version, wait_seconds=wait)
            warn(_differences(old, monitor_schema(client, monitor)))
    warn(after.warnings)
    if reference is not None:
        source = f"the reference's {len(table):,} rows"
    elif after.rebased_since_row is not None:
        source = f"its own rows since row {after.rebased_since_row:,}"
    else:
        source = quoted(after.model)
    place = f"{source}, version {after.version}"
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
