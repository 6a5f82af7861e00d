"""A request's inputs → a model's rows: one matrix as the graph takes it, or a tensor a column."""

import numpy as np
import pyarrow as pa

from osdre.arrays import Bools, Floats
from osdre.http.v2.protocol import Input
from osdre.http.v2.tensors import cells_of
from osdre.tables import UNSEEN, Rows, Schema, bind
from osdre.tables.convert.numeric import LARGEST, is_in_range
from osdre.tables.limits import check_body_shape
from osdre.tables.messages import cell_error, listed, quoted
from osdre.tables.names import fold

MATRIX = "rows"
"""The name of the graph's input."""


def rows_of(inputs: list[Input], binaries: list[memoryview], schema: Schema) -> Rows:
    if len(inputs) == 1 and _is_matrix(inputs[0], schema):
        return Rows(_matrix(inputs[0], binaries[0], schema))
    return bind(_table(inputs, binaries), schema)


def _is_matrix(lone: Input, schema: Schema) -> bool:
    """A lone input is a column only where it has the shape and the name of one."""
    if lone.shape[1:] not in ([], [1]):
        return True
    if fold(lone.name) in map(fold, schema.names):
        return False
    return len(lone.shape) == 2 or lone.name == MATRIX


def _table(inputs: list[Input], binaries: list[memoryview]) -> pa.Table:
    rows = inputs[0].shape[0]
    check_body_shape(rows, len(inputs))
    for tensor in inputs:
        if tensor.shape not in ([rows], [rows, 1]):
            raise tensor.error(
                f"has shape {tensor.shape}; send every column as [{rows}] or [{rows}, 1], "
                "or one matrix alone"
            )
    return pa.table(list(map(cells_of, inputs, binaries)), [tensor.name for tensor in inputs])


def _matrix(tensor: Input, binary: memoryview, schema: Schema) -> Floats:
    if tensor.shape[1:] != [len(schema.columns)]:
        raise tensor.error(
            f"has shape {tensor.shape} and the model takes [batch, {len(schema.columns)}]; "
            f"send {listed(schema.names)} in that order"
        )
    if tensor.datatype in ("BOOL", "BYTES"):
        raise tensor.error(
            f"is a matrix of {tensor.datatype}; send numbers, or one tensor for each column"
        )
    check_body_shape(*tensor.shape)
    values = np.asarray(cells_of(tensor, binary), float).reshape(tensor.shape)
    _check_range(values, schema)
    _check_codes(values, schema)
    return values


def _check_range(values: Floats, schema: Schema) -> None:
    if not is_in_range(values) and (cell := _first(np.abs(values) > LARGEST)):
        raise cell_error(
            schema.columns[cell[1]].name,
            cell[0],
            f"{quoted(values[cell])} is not a finite number within ±{LARGEST:.1e}; "
            "correct it or send NaN",
        )


def _check_codes(values: Floats, schema: Schema) -> None:
    if not (positions := schema.positions("categorical")):
        return
    codes, counts = values[:, positions], [len(schema.columns[i].categories) for i in positions]
    # NaN is missing, and every comparison with it is false.
    if cell := _first((codes < UNSEEN) | (codes >= counts) | (codes > np.floor(codes))):
        row, i = cell
        raise cell_error(
            schema.columns[positions[i]].name,
            row,
            f"{quoted(codes[cell])} is not a category's code; send its position among the "
            f"manifest's {counts[i]:,}, from 0, or {UNSEEN} for a new one, or NaN if it is missing",
        )


def _first(mask: Bools) -> tuple[int, int] | None:
    return divmod(int(mask.argmax()), mask.shape[1]) if mask.any() else None
