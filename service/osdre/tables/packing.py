"""Named arrays as bytes, for a store."""

import numpy as np
import pyarrow as pa

from osdre.arrays import Arrays
from osdre.tables.read.formats.arrow import write_arrow


def pack(arrays: Arrays) -> bytes:
    """An Arrow stream of one row, with each array flat in a list. It reads far faster than .npz."""
    lists = {
        name: pa.ListArray.from_arrays([0, array.size], array.ravel())
        for name, array in arrays.items()
    }
    return write_arrow(pa.table(lists))


def unpack(content: bytes | None) -> Arrays:
    if not content:
        return {}
    row = pa.ipc.open_stream(content).read_next_batch()
    return {name: np.array(row[name].values) for name in row.schema.names}
