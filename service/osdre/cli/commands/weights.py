"""The command that writes importance weights."""

import logging
import sys
from pathlib import Path
from typing import Annotated

import pyarrow as pa
import pyarrow.csv
from typer import Option

from osdre.api import load
from osdre.cli.options import Decimal, Encoding, ModelFolder, TableFile
from osdre.cli.terminal import end_quietly_under_head
from osdre.tables import read_file

logger = logging.getLogger("osdre")


def weights(
    folder: ModelFolder,
    file: TableFile,
    current: Annotated[Path, Option(metavar="FILE", help="Rows of current traffic.")],
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
) -> None:
    """Write a weight for each row of a file, as CSV, that moves it toward current traffic."""
    end_quietly_under_head()
    model = load(folder)
    result = model.weights(
        *(read_file(x, model.manifest, encoding=encoding, decimal=decimal) for x in (file, current))
    )
    logger.info(
        f"Effective sample size {result.effective_sample_size:,.0f} of {len(result.weights):,} "
        f"rows. {result.clipped_share:.1%} were clipped at {result.max_weight:.0f}."
    )
    for warning in result.warnings:
        logger.warning("%s", warning)
    print("weight", flush=True)
    options = pyarrow.csv.WriteOptions(include_header=False)
    pyarrow.csv.write_csv(pa.table({"weight": result.weights}), sys.stdout.buffer, options)
