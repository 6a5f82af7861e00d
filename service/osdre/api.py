"""The Python API."""

import os

from osdre.changepoints.find import find_changepoints
from osdre.engine import Engine
from osdre.model.bundle import Bundle
from osdre.model.scores import Scores
from osdre.reweighting.weights import Weights
from osdre.schemas.changepoints import ChangePoints
from osdre.schemas.drift import ALPHA, MIN_KL, Drift
from osdre.tables import TableLike
from osdre.tables.messages import within


def load(path: str | os.PathLike[str]) -> "Model":
    """Open the bundle that `osdre train` wrote to the folder `path`."""
    return Model(Engine(Bundle.load(path)))


class Model:
    """A trained model, safe to share between threads.

    Its methods take a pandas, Polars or Arrow table, whose columns are bound by name, or a NumPy
    matrix with the columns in the model's order.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.manifest = engine.manifest
        self.version = engine.bundle.version

    def score(self, table: TableLike) -> Scores:
        """Each row's log-ratio and, from a reference-only model, its log-density and percentile."""
        return self._engine.score(self._engine.bind(table))

    def drift(self, table: TableLike, *, alpha: float = ALPHA, min_kl: float = MIN_KL) -> Drift:
        """KL(table ‖ reference). It is `drifted` if p < `alpha` and KL ≥ `min_kl`."""
        return self._engine.drift(self._engine.bind(table), alpha, min_kl)

    def weights(self, table: TableLike, current: TableLike) -> Weights:
        """For each row of `table`, a weight that moves the reference toward `current`."""
        rows = self._engine.bind(table)
        with within("the current rows"):
            traffic = self._engine.bind(current)
        return self._engine.weights(rows, traffic)

    def changepoints(
        self, table: TableLike, *, time: str | None = None, ordered: bool = False
    ) -> ChangePoints:
        """The rows at which the table's distribution changed, in the model's columns.

        `time` names a column to sort by, in place of the model's own. It implies `ordered`, which
        declares that neighbouring rows may depend on each other, as an ordered model does too.
        """
        return find_changepoints(table, self.manifest, time=time, ordered=ordered)
