"""Scores in the format that a request's `Accept` asks for."""

import io
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import orjson
from numpy.lib import format as npy
from starlette.responses import Response

from osdre.model.scores import Scores
from osdre.tables.read.formats.arrow import ARROW
from osdre.tables.read.formats.arrow_matrix import write_matrix


def _json(scores: Scores) -> bytes:
    shares = {"shares": scores.shares} if scores.shares else {}
    fields = {**scores.sides(), **scores.columns(), **shares}
    return orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)


def _arrow(scores: Scores) -> bytes:
    return write_matrix(scores.flat(), scores.sides())


def _npy(scores: Scores) -> bytes:
    """A structured array, with a field for each score."""
    if scores.shares:  # only version 3 holds any name
        records = np.rec.fromarrays([*scores.flat().values()], [(x, "<f4") for x in scores.flat()])
        npy.write_array(file := io.BytesIO(), records, version=(3, 0))
        return file.getvalue()
    columns = scores.columns()
    header = _npy_header(tuple(columns), len(scores.log_ratio))
    return header + np.array([*columns.values()], "<f4").tobytes(order="F")


@lru_cache(maxsize=256)
def _npy_header(names: tuple[str, ...], rows: int) -> bytes:
    fields = {"descr": [(name, "<f4") for name in names], "fortran_order": False, "shape": (rows,)}
    npy.write_array_header_1_0(header := io.BytesIO(), fields)
    return header.getvalue()


WRITERS = {"application/json": _json, ARROW: _arrow, "application/x-npy": _npy}


@lru_cache(maxsize=64)
def writer_for(accept: str) -> Callable[[Scores], Response]:
    """The first of our formats that `accept` names, and otherwise JSON."""
    parts = (part.partition(";") for part in accept.lower().replace(" ", "").split(","))
    named = (kind for kind, _, weight in parts if weight.rstrip("0.") != "q=")
    kind = next((kind for kind in named if kind in WRITERS), "application/json")
    return lambda scores: Response(WRITERS[kind](scores), media_type=kind)
