"""The Python API. The commands and the routes call the same methods."""

import os

import numpy as np

from osdre.model.bundle import Bundle
from osdre.model.scores import Scores
from osdre.model.session import Session
from osdre.tables import TableLike, as_table, bind
from osdre.tables.schema import Rows


def load(path: str | os.PathLike[str]) -> "Model":
    """Open the bundle that `osdre train` wrote to the folder `path`."""
    return Model(Bundle.load(path))


class Model:
    """A trained model, warm and safe to share between threads.

    Its methods take a pandas, Polars or Arrow table, whose columns are bound by name, or a NumPy
    matrix with the columns in the model's order.
    """

    def __init__(self, bundle: Bundle) -> None:
        self.manifest = bundle.manifest
        self.version = bundle.version
        self._session = Session(bundle.graph)
        self.device = self._session.device
        self._score(Rows(np.zeros((1, len(self.manifest.columns)))))

    def score(self, table: TableLike) -> Scores:
        """Each row's log-ratio and, from a reference-only model, its log-density."""
        return self._score(self._bind(table))

    def _bind(self, table: TableLike) -> Rows:
        return bind(as_table(table, self.manifest), self.manifest)

    def _score(self, rows: Rows) -> Scores:
        if self.manifest.kind == "pair":
            return Scores("target", "reference", *self._session.run(rows.values, ["log_ratio"]))
        outputs = self._session.run(rows.values, ["log_ratio", "log_density"])
        return Scores("reference", "base", *outputs)
