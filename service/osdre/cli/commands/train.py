"""The command that trains a model."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import pyarrow as pa
from typer import Option

from osdre.cli.extras import require_train_extra
from osdre.cli.options import Categorical, Decimal, Encoding, Numeric, Ordered, Time
from osdre.errors import InputError
from osdre.model.bundle import check_destination
from osdre.monitors.retraining.inherit_schema import Columns, inherit
from osdre.monitors.retraining.remote import Address, monitor_address
from osdre.monitors.retraining.retained import Retained, fetch
from osdre.tables import read_file
from osdre.tables.read.files import format_of

logger = logging.getLogger("osdre")


def train(
    reference: Annotated[
        str,
        Option(metavar="FILE|URL", help="Rows of normal traffic: a file, or a monitor's address."),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The bundle's folder, and so its name.")],
    target: Annotated[
        str | None, Option(metavar="FILE|URL", help="Rows to compare with, for a pair model.")
    ] = None,
    since_change: Annotated[
        bool,
        Option("--since-change", help="Of a monitor's rows, those since its last alarm's change."),
    ] = False,
    seed: Annotated[int, Option(min=0, help="The same seed gives the same model.")] = 0,
    ignore: Annotated[list[str] | None, Option(metavar="COL", help="Leave a column out.")] = None,
    categorical: Categorical = None,
    numeric: Numeric = None,
    outcome: Annotated[
        list[str] | None,
        Option(metavar="COL", help="A column known only in the reference, to estimate elsewhere."),
    ] = None,
    time: Time = None,
    ordered: Ordered = False,
    kernel: Annotated[str | None, Option(help="gaussian, imq, rq or matern.")] = None,
    path: Annotated[str | None, Option(help="rotation, linear, vp or bridge.")] = None,
    objective: Annotated[str | None, Option(help="tsm, joint, ctsm or ctsm-v.")] = None,
    device: Annotated[Literal["auto", "cpu", "cuda"], Option(help="Where to train.")] = "auto",
    steps: Annotated[int | None, Option(min=1, help="The most training steps to take.")] = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
) -> None:
    """Train a model on a reference table, alone or against a target."""
    require_train_extra("training")
    check_destination(out)
    sources = {"reference": reference} | ({} if target is None else {"target": target})
    monitors = _retained(sources, since_change)
    tables = _tables(sources, monitors, encoding, decimal)
    columns = Columns(ignore or [], categorical or [], numeric or [], outcome or [], time, ordered)
    if monitors:
        columns = inherit(columns, tables[0].column_names, monitors)
        for side, rows in monitors.items():
            rows.check_enough(side, columns.ordered)
    method: dict[str, Any] = {"kernel": kernel, "path": path, "objective": objective}

    from osdre_training import fit

    bundle = fit(
        tables[0],
        None if target is None else tables[1],
        seed=seed,
        device=device,
        steps=steps,
        **asdict(columns),
        **{name: choice for name, choice in method.items() if choice is not None},
    )
    bundle.save(out)
    for name, value in bundle.manifest.diagnostics:
        if isinstance(value, int | float):
            logger.info("  %s: %s", name.replace("_", " "), round(value, 3))
    logger.info('Wrote "%s", version %s.', out, bundle.version)


def _retained(sources: dict[str, str], since_change: bool) -> dict[str, Retained]:
    """The sides that are monitors. Of two, `since_change` is for the target."""
    addresses: dict[str, Address] = {
        side: address for side, text in sources.items() if (address := monitor_address(side, text))
    }
    if since_change and not addresses:
        raise InputError(
            "--since-change picks among a monitor's rows; give its address as --reference or "
            "--target, or leave the option out"
        )
    return {
        side: fetch(address, side, since_change and side == list(addresses)[-1])
        for side, address in addresses.items()
    }


def _tables(
    sources: dict[str, str], monitors: dict[str, Retained], encoding: str, decimal: Decimal
) -> list[pa.Table]:
    model = next((rows.model for rows in monitors.values()), None)

    def read(file: Path) -> pa.Table:
        names = model if format_of(file)[0] == ".npy" else None  # a matrix has none of its own
        return read_file(file, names, encoding=encoding, decimal=decimal)

    return [monitors[s].table if s in monitors else read(Path(text)) for s, text in sources.items()]
