"""A bundle, ready to answer. The Python API, the routes and the monitors all work through it."""

from functools import cached_property

from osdre.arrays import Floats, restore
from osdre.drift.baseline import Baseline
from osdre.drift.online.detector import Detector, Signals
from osdre.drift.reweighting.ratio import Ratio
from osdre.drift.reweighting.view import Standard
from osdre.drift.statements import with_statements
from osdre.drift.window import window_drift
from osdre.model.bundle import Bundle
from osdre.model.devices import Device
from osdre.model.percentiles import Percentiles
from osdre.model.scores import Scores
from osdre.model.session import CORES, Session
from osdre.reweighting.outcomes import OutcomeModel
from osdre.reweighting.weights import Weights, outside_warning, weigh
from osdre.schemas.drift import ALPHA, MIN_KL, ColumnDrift, Drift
from osdre.tables import TableLike, as_table, bind
from osdre.tables.messages import listed, quoted
from osdre.tables.read.fast_path import FastPathReader
from osdre.tables.schema import Rows


class Engine:
    def __init__(self, bundle: Bundle, device: Device = "cpu", threads: int = CORES) -> None:
        self.bundle = bundle
        self.manifest = bundle.manifest
        self.session = Session(bundle.graph, device, threads)
        self.plain = FastPathReader(bundle.manifest)
        self.baseline = restore(Baseline, bundle.arrays, "drift")

    @cached_property
    def detector(self) -> Detector:
        """Only a calibrated baseline has one."""
        return restore(Detector, self.bundle.arrays, "detector")

    @cached_property
    def percentiles(self) -> Percentiles:
        """Only a reference-only model has them. They need nothing that an older bundle lacks."""
        (log_density,) = self.session.run(self.baseline.values, ["log_density"])
        return Percentiles.fit(log_density, len(self.manifest.columns))

    @cached_property
    def _standard(self) -> Standard:
        return Standard(self.baseline)

    @cached_property
    def _outcomes(self) -> dict[str, OutcomeModel]:
        return {
            outcome.name: OutcomeModel(self._standard, self.bundle.arrays["outcomes"][:, i])
            for i, outcome in enumerate(self.manifest.outcomes)
        }

    def bind(self, table: TableLike) -> Rows:
        return bind(as_table(table, self.manifest), self.manifest)

    def score(self, rows: Rows) -> Scores:
        if self.manifest.kind == "pair":
            return Scores("target", "reference", *self.session.run(rows.values, ["log_ratio"]))
        log_ratio, log_density = self.session.run(rows.values, ["log_ratio", "log_density"])
        return Scores("reference", "base", log_ratio, log_density, self.percentiles(log_density))

    def drift(self, rows: Rows, alpha: float = ALPHA, min_kl: float = MIN_KL) -> Drift:
        drift = window_drift(self.baseline, self.manifest, rows, alpha, min_kl)
        added: dict[str, object] = {}
        if self.manifest.kind == "pair":
            added["mean_log_ratio"] = float(self.score(rows).log_ratio.mean(dtype=float))
        if drift.drifted or self._outcomes:
            ratio = self.ratio(rows)
        if drift.drifted:
            added["columns"] = self.stated(drift.columns, rows)
            added["blamed_rows"] = ratio.typical_rows().tolist()
        if self._outcomes:
            added["outcomes"] = {name: fit.estimate(ratio) for name, fit in self._outcomes.items()}
            doubt = "outcomes are extrapolated there, and their intervals do not cover that"
            added["warnings"] = drift.warnings + outside_warning(ratio, doubt)
        return drift.model_copy(update=added)

    def ratio(self, current: Rows) -> Ratio:
        return Ratio(self._standard, current.values)

    def stated(self, columns: list[ColumnDrift], rows: Rows) -> list[ColumnDrift]:
        return with_statements(columns, self.manifest, self.baseline.values, rows)

    def weights(self, rows: Rows, current: Rows) -> Weights:
        result = weigh(self._standard, rows.values, current.values)
        result.warnings.extend(
            f"column {quoted(name)} of the {side} rows has categories not in the reference: "
            + listed(labels)
            for side, table in (("current", current), ("weighted", rows))
            for name, labels in table.unseen.items()
        )
        return result

    def signals(self, values: Floats) -> Signals:
        log_ratio = self.score(Rows(values)).log_ratio if self.manifest.kind == "pair" else None
        return self.detector.signals(self.baseline, values, log_ratio)

    def warm_up(self) -> None:
        """Do now the work that the first request would otherwise wait for."""
        rows = Rows(self.baseline.values[:100])
        self.score(rows)
        if self.baseline.calibrated:
            self.drift(rows)
