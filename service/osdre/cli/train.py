"""The command that trains a model."""

import logging
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from osdre.cli.extras import require_train_extra
from osdre.cli.options import Decimal, Encoding, Ordered, Time
from osdre.model.bundle import check_destination
from osdre.tables import read_file

logger = logging.getLogger("osdre")


def train(
    reference: Annotated[Path, Option(metavar="FILE", help="Rows of normal traffic.")],
    out: Annotated[Path, Option(metavar="DIR", help="The bundle's folder, and so its name.")],
    target: Annotated[
        Path | None, Option(metavar="FILE", help="Rows to compare with, for a pair model.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="The same seed gives the same model.")] = 0,
    ignore: Annotated[list[str] | None, Option(metavar="COL", help="Leave a column out.")] = None,
    categorical: Annotated[
        list[str] | None, Option(metavar="COL", help="Read a column as categories.")
    ] = None,
    numeric: Annotated[
        list[str] | None, Option(metavar="COL", help="Read a column as numbers.")
    ] = None,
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
    files = [reference] if target is None else [reference, target]
    tables = [read_file(file, encoding=encoding, decimal=decimal) for file in files]
    method: dict[str, Any] = {"kernel": kernel, "path": path, "objective": objective}

    from osdre_training import fit

    bundle = fit(
        *tables,
        seed=seed,
        ignore=ignore or (),
        categorical=categorical or (),
        numeric=numeric or (),
        outcome=outcome or (),
        time=time,
        ordered=ordered,
        device=device,
        steps=steps,
        **{name: choice for name, choice in method.items() if choice is not None},
    )
    bundle.save(out)
    for name, value in bundle.manifest.diagnostics:
        if isinstance(value, int | float):
            logger.info("  %s: %s", name.replace("_", " "), round(value, 3))
    logger.info('Wrote "%s", version %s.', out, bundle.version)
