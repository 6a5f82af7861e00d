"""The command that writes importance weights."""

import logging
from typing import Annotated

from typer import Option

from osdre.cli.inputs import current_source
from osdre.cli.options import Decimal, Encoding, Format, ModelFolder, TableFile
from osdre.cli.terminal import end_quietly_under_head, write_columns
from osdre.engines.engine import Engine
from osdre.model.bundle import Bundle
from osdre.preparation.comparison import current_rows
from osdre.preparation.prepare import warn
from osdre.tables.read.files import Dialect
from osdre.tables.read.sources import FileName, Stored

logger = logging.getLogger("osdre")


def weights(
    folder: ModelFolder,
    file: TableFile,
    current: Annotated[str, Option(metavar="FILE", help="Rows of current traffic.")],
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    format: Format = None,
) -> None:
    """Write a weight for each row of a file, as CSV, that moves it toward current traffic."""
    end_quietly_under_head()
    engine, dialect = Engine(Bundle.load(folder)), Dialect(encoding, decimal, format)
    model, rows = engine.manifest, 0
    source = Stored(FileName(file, dialect), model, model.reads(), once=True)
    weigher = engine.weigher(current_rows(current_source(current, None, model, dialect), model))
    for weights in map(weigher, source.each(engine.bind)):
        if len(weights):
            write_columns({"weight": weights}, with_header=not rows)
        rows += len(weights)
    result = weigher.report(weights)
    logger.info(
        f"Effective sample size {result.effective_sample_size:,.0f} of {rows:,} rows. "
        f"{result.clipped_share:.1%} were clipped at {result.max_weight:.0f}."
    )
    warn(result.warnings)
