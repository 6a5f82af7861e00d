"""The command that trains a model."""

import logging
from dataclasses import asdict
from typing import Annotated, Any, Literal

from typer import Option

from osdre.cli.column_options import with_column_options
from osdre.cli.options import (
    Decimal,
    Encoding,
    Format,
    Out,
    Reference,
    Seed,
    SinceChange,
)
from osdre.cli.sources import read_sources
from osdre.extras import require
from osdre.model.bundle import check_destination
from osdre.schemas.columns import ColumnOptions
from osdre.tables.read.files import Dialect

logger = logging.getLogger("osdre")


@with_column_options
def train(
    reference: Reference,
    out: Out,
    target: Annotated[
        str | None, Option(metavar="FILE|URL", help="Rows to compare with, for a pair model.")
    ] = None,
    since_change: SinceChange = False,
    seed: Seed = 0,
    *,
    columns: ColumnOptions,
    kernel: Annotated[str | None, Option(help="gaussian, imq, rq or matern.")] = None,
    path: Annotated[str | None, Option(help="rotation, linear, vp or bridge.")] = None,
    objective: Annotated[str | None, Option(help="tsm, joint, ctsm or ctsm-v.")] = None,
    device: Annotated[Literal["auto", "cpu", "cuda"], Option(help="Where to train.")] = "auto",
    steps: Annotated[int | None, Option(min=1, help="The most training steps to take.")] = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    format: Format = None,
) -> None:
    """Train a model that also scores rows: on a reference table, alone or against a target."""
    require("train", "training")
    check_destination(out)
    sources = {"reference": reference} | ({} if target is None else {"target": target})
    read = read_sources(sources, columns, since_change, Dialect(encoding, decimal, format))
    method: dict[str, Any] = {"kernel": kernel, "path": path, "objective": objective}

    from osdre_training import fit

    trained = fit(
        read.tables[0],
        None if target is None else read.tables[1],
        seed=seed,
        device=device,
        steps=steps,
        **asdict(read.columns),
        **{name: choice for name, choice in method.items() if choice is not None},
    )
    model = read.finish(trained)
    model.save(out)
    for name, value in model.manifest.diagnostics:
        if isinstance(value, int | float):
            logger.info("  %s: %s", name.replace("_", " "), round(value, 3))
    logger.info('Wrote "%s", version %s.', out, model.version)
