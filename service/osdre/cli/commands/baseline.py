"""The command that makes a model without training one."""

import logging
from dataclasses import asdict

from osdre import api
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
from osdre.model.bundle import check_destination
from osdre.schemas.columns import ColumnOptions
from osdre.tables.read.files import Dialect

logger = logging.getLogger("osdre")


@with_column_options
def baseline(
    reference: Reference,
    out: Out,
    since_change: SinceChange = False,
    seed: Seed = 0,
    *,
    columns: ColumnOptions,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    format: Format = None,
) -> None:
    """Keep a reference as a model for drift, monitors and weights, with no training."""
    check_destination(out)
    read = read_sources(
        {"reference": reference}, columns, since_change, Dialect(encoding, decimal, format)
    )
    model = read.finish(api.baseline(read.tables[0], seed=seed, **asdict(read.columns)))
    model.save(out)
    logger.info('Wrote "%s", version %s.', out, model.version)
