"""A reference, ready to answer. The Python API, the routes and the monitors all work through it.

A bundle holds nothing that is fitted for drift. Each part is made here when it is first used, so
that scoring never waits for a calibration, nor drift for ONNX Runtime.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from osdre.arrays import Floats
from osdre.drift.baseline import Baseline
from osdre.drift.reweighting.ratio import Ratio
from osdre.drift.reweighting.view import Standard
from osdre.drift.statements import with_statements
from osdre.drift.window import window_drift
from osdre.model.bundle import Bundle
from osdre.model.manifest import Manifest
from osdre.model.mismatches import extra_columns, extra_columns_warning
from osdre.model.percentiles import Percentiles
from osdre.model.reference_rows import ReferenceRows
from osdre.model.scores import Scores
from osdre.reweighting.outcomes import OutcomeModel
from osdre.reweighting.weights import Weights, outside_warning, weigh
from osdre.schemas.drift import ALPHA, MIN_KL, ColumnDrift, Drift
from osdre.tables import TableLike, as_table, bind
from osdre.tables.messages import listed, quoted
from osdre.tables.read.fast_path import FastPathReader
from osdre.tables.schema import Rows

if TYPE_CHECKING:  # slow to import, and `compare` needs none of them
    from osdre.drift.online.detector import Detector, Signals
    from osdre.model.devices import Device
    from osdre.model.session import Session

_SEED = 0
"""Fixed, so that every replica and every restart fits the same baseline from the same rows."""


class DriftEngine:
    """Measures drift and weights from a reference's rows. It needs no bundle and no network."""

    def __init__(self, manifest: Manifest, reference: ReferenceRows) -> None:
        self.manifest, self.reference = manifest, reference

    @cached_property
    def baseline(self) -> Baseline:
        fitted = Baseline.fit(self.reference.values, self.manifest, seed=_SEED)
        # The kept rows may be a sample, which lacks the rarest categories.
        return replace(fitted, seen=self.reference.seen)

    @cached_property
    def _standard(self) -> Standard:
        return Standard(self.baseline)

    @cached_property
    def _outcomes(self) -> dict[str, OutcomeModel]:
        if self.reference.outcomes is None:
            return {}
        known = self.reference.outcomes[self.baseline.rows_among(self.reference.values, _SEED)]
        return {
            outcome.name: OutcomeModel(self._standard, known[:, i])
            for i, outcome in enumerate(self.manifest.outcomes)
        }

    def reference_warnings(self) -> list[str]:
        """Why this reference is a poor one to measure drift from."""
        return self.baseline.warnings()

    def check_calibrated(self) -> None:
        self.baseline.check_calibrated()

    def bind(self, table: TableLike) -> Rows:
        return bind(as_table(table, self.manifest), self.manifest)

    def table_drift(self, table: TableLike, alpha: float = ALPHA, min_kl: float = MIN_KL) -> Drift:
        arrow = as_table(table, self.manifest)
        return self.drift(bind(arrow, self.manifest), alpha, min_kl, arrow.column_names)

    def drift(
        self, rows: Rows, alpha: float = ALPHA, min_kl: float = MIN_KL, header: Sequence[str] = ()
    ) -> Drift:
        """`header` is that of the rows' table, which may have had columns that binding dropped."""
        drift = window_drift(self.baseline, self.manifest, rows, alpha, min_kl)
        drift.warnings.extend(extra_columns_warning(extra_columns(header, self.manifest)))
        added: dict[str, object] = {}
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
        return with_statements(columns, self.manifest, self.reference.values, rows)

    def weights(self, rows: Rows, current: Rows) -> Weights:
        result = weigh(self._standard, rows.values, current.values)
        result.warnings.extend(
            f"column {quoted(name)} of the {side} rows has categories not in the reference: "
            + listed(labels)
            for side, table in (("current", current), ("weighted", rows))
            for name, labels in table.unseen.items()
        )
        return result


class Engine(DriftEngine):
    """A bundle at work: beside drift, it watches streams and, if it has a network, scores rows."""

    def __init__(
        self, bundle: Bundle, device: "Device" = "cpu", threads: int | None = None
    ) -> None:
        """One large batch is scored on up to `threads`, by default one for each core."""
        super().__init__(bundle.manifest, bundle.reference_rows())
        self.bundle, self._threads = bundle, threads
        self.device: Device = device if bundle.manifest.has_network else "cpu"
        self.fast_path = FastPathReader(bundle.manifest)

    @cached_property
    def session(self) -> "Session":
        self.manifest.require_network("scoring")

        from osdre.model.session import CORES, Session

        return Session(self.bundle.graph, self.device, self._threads or CORES)

    @cached_property
    def percentiles(self) -> Percentiles:
        """Only a reference-only model has them."""
        (log_density,) = self.session.run(self.reference.values, ["log_density"])
        return Percentiles.fit(log_density, len(self.manifest.columns))

    @cached_property
    def detector(self) -> "Detector":
        """Only a calibrated baseline has one."""
        from osdre.drift.online.detector import Detector

        self.check_calibrated()
        return Detector.fit(self.baseline, self._pair_log_ratio(self.baseline.values), _SEED)

    def score(self, rows: Rows) -> Scores:
        if self.manifest.kind == "pair":
            return Scores("target", "reference", *self.session.run(rows.values, ["log_ratio"]))
        log_ratio, log_density = self.session.run(rows.values, ["log_ratio", "log_density"])
        return Scores("reference", "base", log_ratio, log_density, self.percentiles(log_density))

    def drift(
        self, rows: Rows, alpha: float = ALPHA, min_kl: float = MIN_KL, header: Sequence[str] = ()
    ) -> Drift:
        drift = super().drift(rows, alpha, min_kl, header)
        if (log_ratio := self._pair_log_ratio(rows.values)) is None:
            return drift
        return drift.model_copy(update={"mean_log_ratio": float(log_ratio.mean(dtype=float))})

    def signals(self, values: Floats) -> "Signals":
        return self.detector.signals(self.baseline, values, self._pair_log_ratio(values))

    def warm_up(self) -> None:
        """Do now the work that the first request would otherwise wait for."""
        rows = Rows(self.reference.values[:100])
        if self.manifest.has_network:
            self.score(rows)
        if self.baseline.calibrated:
            self.drift(rows)

    def warm_up_for_windows(self) -> None:
        """Fit now what a monitor would otherwise fit while it holds its lock to close a window."""
        _ = self.baseline, self._outcomes

    def warm_up_for_streams(self) -> None:
        """The same, and what it needs to watch each row."""
        self.warm_up_for_windows()
        _ = self.detector

    def _pair_log_ratio(self, values: Floats) -> Floats | None:
        return self.score(Rows(values)).log_ratio if self.manifest.kind == "pair" else None
