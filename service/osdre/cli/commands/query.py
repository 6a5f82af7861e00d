"""Commands that ask a model about a file."""

import sys
from itertools import count
from typing import Annotated

import pyarrow as pa
import pyarrow.csv
from typer import Exit, Option

from osdre.api import load
from osdre.cli.options import Decimal, Encoding, Json, ModelFolder, TableFile
from osdre.cli.reports import print_drift
from osdre.cli.terminal import end_quietly_under_head
from osdre.schemas.drift import ALPHA, MIN_KL
from osdre.tables import read_file
from osdre.tables.read.pieces import counting_from, read_pieces


def score(
    folder: ModelFolder, file: TableFile, encoding: Encoding = "utf-8", decimal: Decimal = None
) -> None:
    """Write each row's scores to standard output, as CSV. The file may be larger than memory."""
    end_quietly_under_head()
    model = load(folder)
    pieces, rows = read_pieces(file, model.manifest, encoding=encoding, decimal=decimal), 0
    options = pyarrow.csv.WriteOptions(include_header=False)
    for number in count():
        with counting_from(rows):
            if (table := next(pieces, None)) is None:
                return
            columns = model.score(table).columns()
        if number == 0:
            print(",".join(columns), flush=True)
        pyarrow.csv.write_csv(pa.table(columns), sys.stdout.buffer, options)
        rows += len(table)


def drift(
    folder: ModelFolder,
    file: TableFile,
    json: Json = False,
    fail_on_drift: Annotated[
        bool, Option("--fail-on-drift", help="Exit with status 1 if the file has drifted.")
    ] = False,
    alpha: Annotated[float, Option(help="Drift needs a p-value below this.")] = ALPHA,
    min_kl: Annotated[float, Option(help="Drift needs at least this KL, in nats.")] = MIN_KL,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
) -> None:
    """Say how far a file has drifted from the model's reference, and in which columns."""
    model = load(folder)
    table = read_file(file, model.manifest, encoding=encoding, decimal=decimal)
    result = model.drift(table, alpha=alpha, min_kl=min_kl)
    if json:
        print(result.model_dump_json(ensure_ascii=True))
    else:
        print_drift(result, alpha, table, model.manifest)
    if fail_on_drift and result.drifted:
        raise Exit(1)
