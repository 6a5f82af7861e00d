"""Files and request bodies → typed columns → encoded rows."""

from osdre.tables.binding import bind
from osdre.tables.bodies import MEDIA_TYPES, read_body
from osdre.tables.files import read_file
from osdre.tables.inference import infer_schema
from osdre.tables.objects import TableLike, as_table
from osdre.tables.schema import UNSEEN, Column, Rows, Schema
from osdre.tables.times import read_times

__all__ = [
    "MEDIA_TYPES",
    "UNSEEN",
    "Column",
    "Rows",
    "Schema",
    "TableLike",
    "as_table",
    "bind",
    "infer_schema",
    "read_body",
    "read_file",
    "read_times",
]
