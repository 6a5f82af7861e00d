"""A reference, ready to answer. The Python API, the routes and the monitors all work through it.

A bundle holds nothing that is fitted for drift. Each part is made here when it is first used, so
that scoring never waits for a calibration, nor drift for ONNX Runtime.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from osdre.arrays import Floats, sampled
from osdre.drift.baseline import Baseline, most_rows
from osdre.drift.divergence.ratio import DensityRatio
from osdre.drift.features.encoder import EncodedRows
from osdre.drift.features.segments import Segments
from osdre.drift.segments import SegmentBaseline
from osdre.drift.window import check_levels, compare, segment_drifts, window_drift
from osdre.errors import InputError
from osdre.model.bundle import Bundle
from osdre.model.manifest import Manifest
from osdre.model.mismatches import extra_columns, extra_columns_warning
from osdre.model.percentiles import Percentiles
from osdre.model.reference_rows import ReferenceRows
from osdre.model.scores import Scores
from osdre.model.shares import Explainer
from osdre.performance.estimator import PerformanceModel
from osdre.performance.expectations import Expectations
from osdre.reweighting.bounded import BoundedRatio
from osdre.reweighting.outcomes import OutcomeModel
from osdre.reweighting.weights import Weigher, Weights
from osdre.schemas.drift import (
    ALPHA,
    MIN_KL,
    MIN_REFERENCE_ROWS,
    MIN_WINDOW_ROWS,
    Drift,
    Performance,
)
from osdre.snapshots.histograms import Histograms
from osdre.tables import TableLike, as_table, bind
from osdre.tables.convert.binding import bind_for_drift
from osdre.tables.read.fast_path import FastPathReader
from osdre.tables.schema import Rows

if TYPE_CHECKING:  # slow to import, and `compare` needs none of them
    from osdre.drift.given import GivenBaseline
    from osdre.drift.online.detector import Detector
    from osdre.model.devices import Device
    from osdre.model.session import Session
    from osdre.profiles.counts import MetricSet


class DriftEngine:
    """Measures drift and weights from a reference's rows. It needs no bundle and no network."""

    def __init__(self, manifest: Manifest, reference: ReferenceRows) -> None:
        self.manifest, self.reference = manifest, reference

    @cached_property
    def baseline(self) -> Baseline:
        return Baseline(self.reference.values, self.manifest)

    @cached_property
    def given(self) -> "GivenBaseline | None":
        if not self.manifest.given:
            return None
        from osdre.drift.given import GivenBaseline

        return GivenBaseline(self.reference.rows, self.manifest)

    @property
    def watched(self) -> Baseline:
        """That which drift is measured from. It reads rows that are `conditioned`."""
        return self.given.conditioner.baseline if self.given else self.baseline

    def conditioned(self, rows: Rows) -> Rows:
        return self.given.conditioner(rows).rows if self.given else rows

    @cached_property
    def _segments(self) -> SegmentBaseline | None:
        return SegmentBaseline.of(self.baseline)

    @cached_property
    def _performance(self) -> PerformanceModel | None:
        if self.reference.labels is None:
            return None
        return PerformanceModel(self.baseline, self.reference.labels[self.baseline.kept])

    @cached_property
    def _outcomes(self) -> dict[str, OutcomeModel]:
        if self.reference.outcomes is None:
            return {}
        known = self.reference.outcomes[self.baseline.kept]
        return {
            outcome.name: OutcomeModel(self.baseline, known[:, i])
            for i, outcome in enumerate(self.manifest.outcomes)
        }

    @cached_property
    def histograms(self) -> Histograms:
        return Histograms(self.reference.values, self.manifest)

    @property
    def is_fitted(self) -> bool:
        """Whether it has measured drift, and so holds what it has fitted for that."""
        return "baseline" in vars(self) or bool(vars(self).get("given"))

    @property
    def is_calibrated(self) -> bool:
        """A network may have learnt from fewer rows than drift needs."""
        return len(self.reference.values) >= MIN_REFERENCE_ROWS[self.manifest.ordered]

    def reference_warnings(self) -> list[str]:
        """Why this reference is a poor one to measure drift from."""
        if self.is_calibrated:
            return self.watched.warnings()
        rows = len(self.reference.values)
        if self.manifest.declared_order is None and rows >= MIN_REFERENCE_ROWS[False]:
            needed = MIN_REFERENCE_ROWS[True]
            return [
                f"the reference's {rows} rows are a time series, and drift needs {needed} of those "
                f"to be calibrated; give it {needed - rows} more or, if they are independent, "
                "give --no-ordered (ordered=False)"
            ]
        return [
            f"drift needs a reference of at least {MIN_REFERENCE_ROWS[self.manifest.ordered]} rows "
            f"to be calibrated, and this model's has {rows}; give it more rows"
        ]

    def check_calibrated(self) -> None:
        if not self.is_calibrated:
            raise InputError(self.reference_warnings()[0], code="too_few_rows")

    def bind(self, table: TableLike) -> Rows:
        return bind(as_table(table, self.manifest), self.manifest)

    def table_drift(self, table: TableLike, alpha: float = ALPHA, min_kl: float = MIN_KL) -> Drift:
        arrow = as_table(table, self.manifest)
        return self.drift(bind_for_drift(arrow, self.manifest), alpha, min_kl, arrow.column_names)

    def drift(
        self, rows: Rows, alpha: float = ALPHA, min_kl: float = MIN_KL, header: Sequence[str] = ()
    ) -> Drift:
        """`header` is that of the rows' table, which may have had columns that binding dropped."""
        drift, expected = self.measure(rows, alpha, min_kl)
        drift.warnings.extend(extra_columns_warning(extra_columns(header, self.manifest)))
        if expected:
            drift.performance.update(expected.estimates())
        if expected and rows.labels is not None:
            labels = rows.labels[expected.places]
            drift.performance.update(expected.realised(drift.performance, labels))
        return drift

    def realised(self, estimates: dict[str, Performance], rows: Rows) -> dict[str, Performance]:
        """Estimates that were made from other rows, with what these rows' labels show."""
        ratio = BoundedRatio(self._ratio(rows)) if len(rows) >= MIN_WINDOW_ROWS else None
        if not (expected := self.expectations(rows, ratio)) or rows.labels is None:
            return estimates
        return expected.realised(estimates, rows.labels[expected.places])

    def measure(
        self, rows: Rows, alpha: float, min_kl: float, encoded: EncodedRows | None = None
    ) -> tuple[Drift, Expectations | None]:
        """The drift without its performance, and what that follows from once labels are known."""
        check_levels(alpha, min_kl)
        self.check_calibrated()
        added: dict[str, object] = {}
        if self.given:
            drift, comparison = self.given.drift(rows, alpha, min_kl), None
        else:
            comparison = compare(self.baseline, rows, encoded)
            drift = window_drift(comparison, rows, alpha, min_kl, self.reference.seen)
            if self._segments:
                drift.segments.extend(
                    segment_drifts(self._segments, rows, comparison.rows, alpha, min_kl)
                )
        ratio = None
        if self._outcomes or self._performance:
            ratio = BoundedRatio(comparison.ratio if comparison else self._ratio(rows))
            added["outcomes"] = {name: fit.estimate(ratio) for name, fit in self._outcomes.items()}
            subject = "outcomes" if self._outcomes else "metrics"
            caveat = f"{subject} are extrapolated there, and their intervals do not cover that"
            drift.warnings.extend(ratio.outside_warning(caveat))
        if (log_ratio := self.pair_log_ratio(rows.values)) is not None:
            added["mean_log_ratio"] = float(log_ratio.mean(dtype=float))
        return drift.model_copy(update=added), self.expectations(rows, ratio)

    def expectations(self, rows: Rows, ratio: BoundedRatio | None = None) -> Expectations | None:
        return self._performance(rows, ratio) if self._performance else None

    def _ratio(self, rows: Rows) -> DensityRatio:
        encoded = self.baseline.encoder(sampled(rows.values, most_rows(rows.values)))
        return DensityRatio(self.baseline.design, encoded)

    def pair_log_ratio(self, values: Floats) -> Floats | None:
        """Only a pair model has one."""
        return None

    def weigher(self, current: Rows) -> Weigher:
        return Weigher(self.baseline, current)

    def weights(self, rows: Rows, current: Rows) -> Weights:
        weigher = self.weigher(current)
        return weigher.report(weigher(rows))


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
        if (log_density := self.bundle.left_out_log_densities()) is None:
            (log_density,) = self.session.run(self.reference.values, ["log_density"])
        return Percentiles.fit(log_density, len(self.manifest.columns))

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self.manifest, self.reference.values, self.session.run)

    @cached_property
    def detector(self) -> "Detector":
        """Only a calibrated baseline has one."""
        from osdre.drift.online.detector import Detector

        self.check_calibrated()
        return Detector(
            self.watched, self.watched_log_ratio(self.reference.values[self.watched.kept])
        )

    def watched_log_ratio(self, values: Floats) -> Floats | None:
        """A network knows nothing of a context."""
        return None if self.given else self.pair_log_ratio(values)

    @cached_property
    def metrics(self) -> "MetricSet":
        """Those of a monitor whose basis is this bundle."""
        from osdre.profiles.counts import MetricSet

        return MetricSet(self.reference.values, self.manifest)

    @cached_property
    def segments(self) -> Segments:
        return Segments(self.reference.values, self.manifest)

    def score(self, rows: Rows) -> Scores:
        if self.manifest.kind == "pair":
            return Scores("target", "reference", *self.session.run(rows.values, ["log_ratio"]))
        log_ratio, log_density = self.session.run(rows.values, ["log_ratio", "log_density"])
        return Scores("reference", "base", log_ratio, log_density, self.percentiles(log_density))

    def explain(self, rows: Rows) -> Scores:
        """The scores, with each column's share."""
        scores = self.score(rows)
        score = scores.log_ratio if scores.log_density is None else scores.log_density
        return replace(scores, shares=self._explainer(rows.values, score))

    def warm_up(self) -> None:
        """Do now the work that the first request would otherwise wait for."""
        rows = self.reference.rows.take(slice(100))
        if self.manifest.has_network:
            self.score(rows)
        if self.is_calibrated:
            self.drift(rows)

    def warm_up_for_windows(self) -> None:
        """Fit now what a monitor would otherwise fit while it holds its lock to close a window."""
        _ = self.watched, self._outcomes, self._performance, self.histograms
        _ = (self.given.context, self.given.segments) if self.given else self._segments

    def warm_up_for_streams(self) -> None:
        """The same, and what it needs to watch each row."""
        self.warm_up_for_windows()
        _ = self.detector

    def pair_log_ratio(self, values: Floats) -> Floats | None:
        return self.score(Rows(values)).log_ratio if self.manifest.kind == "pair" else None
