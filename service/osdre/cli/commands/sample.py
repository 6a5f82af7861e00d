"""The command that draws new rows from a model."""

import logging
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated, Literal

from typer import Option

from osdre.cli.options import ModelFolder
from osdre.cli.terminal import end_quietly_under_head, printable
from osdre.extras import require
from osdre.model.bundle import Bundle
from osdre.tables.messages import quoted
from osdre.tables.schema import Schema

_FORMULA = re.compile(r"=.|[-+@].*[(|]", re.DOTALL)

logger = logging.getLogger("osdre")


def sample(
    folder: ModelFolder,
    rows: Annotated[int, Option(min=1, help="How many rows to draw.")],
    sampler: Annotated[
        Literal["langevin", "ode"], Option(help="ode takes only numbers without missing values.")
    ] = "langevin",
    seed: Annotated[int, Option(min=0, help="The same seed gives the same rows.")] = 0,
) -> None:
    """Write new rows from a reference-only model to standard output, as CSV."""
    end_quietly_under_head()
    bundle = Bundle.load(folder)
    bundle.manifest.require_network("sampling")
    require("train", "sampling")

    from osdre_training.sampling.sample import sample_pieces

    for number, table in enumerate(sample_pieces(bundle, rows, sampler, seed)):
        if number == 0:
            _warn_of_formulas(bundle.manifest)
            _write([table.column_names])
        _write(zip(*(column.to_pylist() for column in table.columns), strict=True))


def _write(rows: Iterable[Sequence[object]]) -> None:
    """Arrow's writer has no spelling for a wholly missing row but a blank, which readers skip."""
    on_terminal = sys.stdout.isatty()

    def spelled(cell: object) -> str:
        if isinstance(cell, str):
            return '"' + (printable(cell) if on_terminal else cell).replace('"', '""') + '"'
        return "" if cell is None else repr(cell)

    lines = (",".join(map(spelled, row)) for row in rows)
    text = "".join(f"{line}\n" if line.strip(",") else f"NA{line}\n" for line in lines)
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()


def _warn_of_formulas(schema: Schema) -> None:
    """Such text is not escaped, as the model would then take it for a new category."""
    texts = (text for column in schema.columns for text in (column.name, *column.categories))
    if formula := next(filter(_FORMULA.match, texts), None):
        logger.warning(
            "a spreadsheet may run %s as a formula; import the columns as text", quoted(formula)
        )
