"""The command that scores each row of a file."""

from typing import Annotated

from typer import Option

from osdre.cli.options import Decimal, Encoding, Format, ModelFolder, TableFile
from osdre.cli.terminal import end_quietly_under_head, write_columns
from osdre.engines.engine import Engine
from osdre.model.bundle import Bundle
from osdre.model.mismatches import UnseenCategories
from osdre.preparation.prepare import warn
from osdre.tables.read.files import Dialect
from osdre.tables.read.sources import FileName, Stored


def score(
    folder: ModelFolder,
    file: TableFile,
    explain: Annotated[
        bool, Option("--explain", help="Add each column's share of the score, in nats.")
    ] = False,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    format: Format = None,
) -> None:
    """Write each row's scores to standard output, as CSV. The file may be larger than memory."""
    end_quietly_under_head()
    engine = Engine(Bundle.load(folder))
    engine.manifest.require_network("scoring")
    model, name = engine.scored, FileName(file, Dialect(encoding, decimal, format))
    unseen, scores = UnseenCategories(model), engine.explain if explain else engine.score
    for number, rows in enumerate(
        Stored(name, model, model.reads(), once=True).each(engine.bind_scored)
    ):
        write_columns(scores(rows).flat(), with_header=number == 0)
        unseen.add(rows)
    warn(unseen.notices())
