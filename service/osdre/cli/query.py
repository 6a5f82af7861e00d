"""Commands that ask a model about a file."""

import sys

import pyarrow as pa
import pyarrow.csv

from osdre.api import load
from osdre.cli.options import Decimal, Encoding, ModelFolder, TableFile
from osdre.tables import read_file


def score(
    folder: ModelFolder, file: TableFile, encoding: Encoding = "utf-8", decimal: Decimal = None
) -> None:
    """Write each row's log-ratio to standard output, as CSV."""
    model = load(folder)
    scores = model.score(read_file(file, model.manifest, encoding=encoding, decimal=decimal))
    columns = scores.columns()
    print(",".join(columns), flush=True)
    options = pyarrow.csv.WriteOptions(include_header=False)
    pyarrow.csv.write_csv(pa.table(columns), sys.stdout.buffer, options)
