"""The Python API. The commands and the routes call the same methods."""

import os

from osdre.arrays import restore
from osdre.drift.baseline import Baseline
from osdre.drift.result import ALPHA, MIN_KL, Drift
from osdre.drift.window import window_drift
from osdre.model.bundle import Bundle
from osdre.model.scores import Scores
from osdre.model.session import Session
from osdre.tables import TableLike, as_table, bind
from osdre.tables.schema import Rows


def load(path: str | os.PathLike[str]) -> "Model":
    """Open the bundle that `osdre train` wrote to the folder `path`."""
    return Model(Bundle.load(path))


class Model:
    """A trained model, safe to share between threads.

    Its methods take a pandas, Polars or Arrow table, whose columns are bound by name, or a NumPy
    matrix with the columns in the model's order.
    """

    def __init__(self, bundle: Bundle) -> None:
        self.manifest = bundle.manifest
        self.version = bundle.version
        self._session = Session(bundle.graph)
        self.device = self._session.device
        self._baseline = restore(Baseline, bundle.arrays, "drift")

    def score(self, table: TableLike) -> Scores:
        """Each row's log-ratio and, from a reference-only model, its log-density."""
        return self._score(self._bind(table))

    def drift(self, table: TableLike, *, alpha: float = ALPHA, min_kl: float = MIN_KL) -> Drift:
        """KL(table ‖ reference). It is `drifted` if p < `alpha` and KL ≥ `min_kl`."""
        rows = self._bind(table)
        drift = window_drift(self._baseline, self.manifest, rows, alpha, min_kl)
        if self.manifest.kind != "pair":
            return drift
        mean = float(self._score(rows).log_ratio.mean(dtype=float))
        return drift.model_copy(update={"mean_log_ratio": mean})

    def warm_up(self) -> None:
        """Do now the work that the first request would otherwise wait for."""
        rows = Rows(self._baseline.values[:100])
        self._score(rows)
        if self._baseline.calibrated:
            window_drift(self._baseline, self.manifest, rows)

    def _bind(self, table: TableLike) -> Rows:
        return bind(as_table(table, self.manifest), self.manifest)

    def _score(self, rows: Rows) -> Scores:
        if self.manifest.kind == "pair":
            return Scores("target", "reference", *self._session.run(rows.values, ["log_ratio"]))
        outputs = self._session.run(rows.values, ["log_ratio", "log_density"])
        return Scores("reference", "base", *outputs)
