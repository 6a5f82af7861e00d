"""Files and request bodies → typed columns → encoded rows."""

from osdre.tables.convert.binding import bind
from osdre.tables.convert.times import read_times
from osdre.tables.infer.types import infer_schema
from osdre.tables.read.bodies import MEDIA_TYPES, read_body
from osdre.tables.read.files import read_file
from osdre.tables.read.objects import TableLike, as_source, as_table
from osdre.tables.schema import UNSEEN, Column, Rows, Schema

__all__ = [
    "MEDIA_TYPES",
    "UNSEEN",
    "Column",
    "Rows",
    "Schema",
    "TableLike",
    "as_source",
    "as_table",
    "bind",
    "infer_schema",
    "read_body",
    "read_file",
    "read_times",
]
