"""The command that scores each row of a file."""

import sys
from itertools import count

import pyarrow as pa
import pyarrow.csv

from osdre.cli.options import Decimal, Encoding, ModelFolder, TableFile
from osdre.cli.terminal import end_quietly_under_head
from osdre.engine import Engine
from osdre.model.bundle import Bundle
from osdre.model.mismatches import UnseenCategories
from osdre.prepare import warn
from osdre.tables.read.pieces import counting_from, read_pieces


def score(
    folder: ModelFolder, file: TableFile, encoding: Encoding = "utf-8", decimal: Decimal = None
) -> None:
    """Write each row's scores to standard output, as CSV. The file may be larger than memory."""
    end_quietly_under_head()
    engine = Engine(Bundle.load(folder))
    engine.manifest.require_network("scoring")
    pieces = read_pieces(file, engine.manifest, encoding=encoding, decimal=decimal)
    unseen, done = UnseenCategories(engine.manifest), 0
    options = pyarrow.csv.WriteOptions(include_header=False)
    for number in count():
        with counting_from(done):
            if (table := next(pieces, None)) is None:
                break
            rows = engine.bind(table)
        columns = engine.score(rows).columns()
        if number == 0:
            print(",".join(columns), flush=True)
        pyarrow.csv.write_csv(pa.table(columns), sys.stdout.buffer, options)
        unseen.add(rows)
        done += len(rows)
    sys.stdout.flush()
    warn(unseen.notices())
