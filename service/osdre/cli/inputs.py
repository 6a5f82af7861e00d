"""A command's file of rows, as a model reads it."""

from osdre.model.manifest import Manifest
from osdre.preparation.comparison import labelled
from osdre.tables import as_source
from osdre.tables.read.files import Dialect
from osdre.tables.read.sources import FileName, Source


def current_source(file: str, labels: str | None, model: Manifest, dialect: Dialect) -> Source:
    source = as_source(FileName(file, dialect), model, model.reads())
    return labelled(source, FileName(labels, dialect), model) if labels else source
