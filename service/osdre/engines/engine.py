"""A reference, ready to answer. The Python API, the routes and the monitors all work through it.

A bundle holds nothing that is fitted for drift. Each part is made here when it is first used, so
that scoring never waits for a calibration, nor drift for ONNX Runtime.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from osdre.arrays import Floats, sampled
from osdre.drift.baseline import Baseline, most_rows
from osdre.drift.comparison import Comparison
from osdre.drift.divergence.ratio import DensityRatio
from osdre.drift.features.encoder import EncodedRows
from osdre.drift.features.segments import Segments
from osdre.drift.segments import SegmentBaseline
from osdre.drift.window import check_levels, compare, segment_drifts, window_drift
from osdre.engines.narrowing import in_columns, narrowed
from osdre.errors import InputError
from osdre.model.bundle import Bundle
from osdre.model.manifest import Manifest
from osdre.model.mismatches import extra_columns, extra_columns_warning
from osdre.model.percentiles import Percentiles
from osdre.model.reference_rows import ReferenceRows
from osdre.model.scores import Scores
from osdre.model.shares import Explainer
from osdre.model.versions import Versions, described_version, own_columns, with_unsent_columns
from osdre.performance.estimator import PerformanceModel
from osdre.performance.expectations import Expectations
from osdre.performance.lineup import Lineup
from osdre.performance.yardstick import Difficulty, Yardstick
from osdre.reweighting.bounded import BoundedRatio
from osdre.reweighting.outcomes import OutcomeModel
from osdre.reweighting.weights import Weigher, Weights
from osdre.schemas.drift import (
    ALPHA,
    MAX_BLAMED_COLUMNS,
    MIN_KL,
    MIN_REFERENCE_ROWS,
    MIN_WINDOW_ROWS,
    Drift,
    VersionDrift,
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

_MAX_NARROWER = 4


class DriftEngine:
    """Measures drift and weights from a reference's rows. It needs no bundle and no network."""

    def __init__(self, manifest: Manifest, reference: ReferenceRows) -> None:
        self.manifest, self.reference = manifest, reference
        self._narrower: dict[frozenset[str], DriftEngine] = {}
        self._yardsticks: WeakKeyDictionary[DriftEngine, Yardstick] = WeakKeyDictionary()

    @cached_property
    def baseline(self) -> Baseline:
        return Baseline(self.reference.values, self.manifest, words=self.reference.words)

    @cached_property
    def given(self) -> "GivenBaseline | None":
        if not self.manifest.given:
            return None
        from osdre.drift.given import GivenBaseline

        return GivenBaseline(self.reference.rows, self.manifest, self.reference.words)

    @property
    def watched(self) -> Baseline:
        """That which drift is measured from. It reads rows that are `conditioned`."""
        return self.given.conditioner.baseline if self.given else self.baseline

    def conditioned(self, rows: Rows) -> Rows:
        return self.given.conditioner(rows).rows if self.given else rows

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

    def without(self, columns: Collection[str]) -> "DriftEngine":
        """An engine of the other columns, for drift alone. It is this one if none would be left."""
        if not (omitted := frozenset(columns)) or omitted.issuperset(self.manifest.groups):
            return self
        if not (engine := self._narrower.get(omitted)):
            engine = DriftEngine(*narrowed(self.manifest, self.reference, omitted))
            self._narrower = dict(list(self._narrower.items())[-_MAX_NARROWER:]) | {omitted: engine}
        return engine

    def narrow(self, rows: Rows, engine: "DriftEngine") -> Rows:
        """Its rows, with the columns of an engine that is `without` some."""
        return rows if engine is self else in_columns(rows, self.manifest, engine.manifest)

    def versions(self, table: pa.Table, rows: Rows) -> Versions | None:
        """Those of a table, and of its bound `rows`, if the watched model has versions."""
        if not self.manifest.model_version:
            return None
        return Versions.of(table, self.manifest).beside_reference(rows.values, self.manifest)

    def table_drift(self, table: TableLike, alpha: float = ALPHA, min_kl: float = MIN_KL) -> Drift:
        arrow = as_table(table, self.manifest)
        rows = bind_for_drift(with_unsent_columns(arrow, self.manifest), self.manifest)
        return self.drift(rows, alpha, min_kl, arrow.column_names, self.versions(arrow, rows))

    def drift(
        self,
        rows: Rows,
        alpha: float = ALPHA,
        min_kl: float = MIN_KL,
        header: Sequence[str] = (),
        versions: Versions | None = None,
    ) -> Drift:
        """`header` is that of the rows' table, which may have had columns that binding dropped."""
        drift, expected = self.measure(rows, alpha, min_kl, versions=versions)
        drift.warnings.extend(extra_columns_warning(extra_columns(header, self.manifest)))
        if expected:
            drift.performance.update(expected.estimates())
        return _with_labels(drift, expected, rows)

    def realised(self, drift: Drift, rows: Rows, versions: Versions | None = None) -> Drift:
        """A drift whose estimates were made from other rows, with what these rows' labels show."""
        ratio = BoundedRatio(self._ratio(rows)) if len(rows) >= MIN_WINDOW_ROWS else None
        return _with_labels(drift, self.expectations(rows, ratio, versions), rows)

    def measure(
        self,
        rows: Rows,
        alpha: float,
        min_kl: float,
        encoded: EncodedRows | None = None,
        versions: Versions | None = None,
    ) -> tuple[Drift, Expectations | None]:
        """The drift without its performance, and what that follows from once labels are known."""
        check_levels(alpha, min_kl)
        self.check_calibrated()
        added: dict[str, object] = {}
        if versions:
            drift, comparison = self._shared_drift(rows, alpha, min_kl, versions)
            added["versions"] = self.version_drifts(rows, alpha, min_kl, versions)
        else:
            drift, comparison = self._drift(rows, alpha, min_kl, encoded)
        ratio = None
        if self._outcomes or self._performance:
            ratio = BoundedRatio(comparison.ratio if comparison else self._ratio(rows))
            added["outcomes"] = {name: fit.estimate(ratio) for name, fit in self._outcomes.items()}
            subject = "outcomes" if self._outcomes else "metrics"
            caveat = f"{subject} are extrapolated there, and their intervals do not cover that"
            drift.warnings.extend(ratio.outside_warning(caveat))
        if (log_ratio := self.pair_log_ratio(rows.values)) is not None:
            added["mean_log_ratio"] = float(log_ratio.mean(dtype=float))
        return drift.model_copy(update=added), self.expectations(rows, ratio, versions)

    def expectations(
        self, rows: Rows, ratio: BoundedRatio | None = None, versions: Versions | None = None
    ) -> Expectations | None:
        if self._performance:
            expected = self._performance(rows, ratio)
        else:
            expected = Expectations.without_estimates(rows.values, self.manifest)
        if not (expected and versions):
            return expected
        if self._performance:
            inputs = self.without(own_columns(self.manifest, _common_lacks(versions)))
            difficulty = self._yardstick(inputs)(self.narrow(rows, inputs).values[expected.places])
        else:
            difficulty = Difficulty.unknown(len(expected.places))
        codes, described = versions.codes[expected.places], described_version(self.manifest)
        lineup = Lineup(versions.values, codes, versions.oldest, described, difficulty)
        return replace(expected, lineup=lineup)

    def version_drifts(
        self, rows: Rows, alpha: float, min_kl: float, versions: Versions
    ) -> list[VersionDrift]:
        """Each version's rows beside the reference, in all the columns that it sends."""
        found = []
        for value, is_own in versions:
            own, kl, columns = rows.take(is_own), None, []
            if len(own) >= MIN_WINDOW_ROWS:
                engine = self.without(versions.lacks.get(value, ()))
                drift, _ = engine._drift(self.narrow(own, engine), alpha, min_kl, is_brief=True)
                kl, columns = drift.kl, drift.columns[:MAX_BLAMED_COLUMNS]
            expected = self.expectations(own)
            estimates = expected.estimates() if expected else {}
            found.append(
                VersionDrift(
                    value=value, rows=len(own), kl=kl, columns=columns, performance=estimates
                )
            )
        return found

    def _drift(
        self,
        rows: Rows,
        alpha: float,
        min_kl: float,
        encoded: EncodedRows | None = None,
        is_brief: bool = False,
    ) -> tuple[Drift, Comparison | None]:
        """The drift of the columns and, unless it `is_brief`, of the segments."""
        if self.given:
            return self.given.drift(rows, alpha, min_kl), None
        comparison = compare(self.baseline, rows, encoded)
        drift = window_drift(comparison, rows, alpha, min_kl, self.reference.seen)
        if not is_brief and self._segments:
            drift.segments.extend(
                segment_drifts(self._segments, rows, comparison.rows, alpha, min_kl)
            )
        return drift, comparison

    def _shared_drift(
        self, rows: Rows, alpha: float, min_kl: float, versions: Versions
    ) -> tuple[Drift, Comparison | None]:
        """The drift of the columns that these rows' versions share with the reference's.

        A version of a few rows that lacks a column loses those rows, and costs no one the column.
        """
        if versions.values == [described_version(self.manifest)]:
            return self._drift(rows, alpha, min_kl)
        omitted = own_columns(self.manifest, _common_lacks(versions))
        odd = [value for value, lacks in versions.lacks.items() if not omitted.issuperset(lacks)]
        if len(kept := np.flatnonzero(~versions.rows_of(odd))) < MIN_WINDOW_ROWS:
            omitted, kept = omitted.union(*versions.lacks.values()), np.arange(len(rows))
        engine = self.without(omitted)
        shared = self.narrow(rows if len(kept) == len(rows) else rows.take(kept), engine)
        drift, _ = engine._drift(shared, alpha, min_kl)
        drift.warnings.extend(versions.warnings(omitted))
        figures = {"rows": len(rows), "blamed_rows": kept[drift.blamed_rows].tolist()}
        return drift.model_copy(update=figures), None

    def _yardstick(self, inputs: "DriftEngine") -> Yardstick:
        if inputs not in self._yardsticks:
            model, kept = self.manifest, inputs.baseline.kept
            columns = [model.groups[name][0] for name in model.predictions]
            assert self.reference.labels is not None
            known = self.reference.values[kept][:, columns], self.reference.labels[kept]
            self._yardsticks[inputs] = Yardstick(inputs.baseline, *known, len(model.classes))
        return self._yardsticks[inputs]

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


def _common_lacks(versions: Versions) -> list[list[str]]:
    """The columns that each version lacks, if it has enough rows to be compared."""
    common = (value for value, rows in versions.counts().items() if rows >= MIN_WINDOW_ROWS)
    return [versions.lacks.get(value, []) for value in common]


def _with_labels(drift: Drift, expected: Expectations | None, rows: Rows) -> Drift:
    if not expected or rows.labels is None:
        return drift
    labels = rows.labels[expected.places]
    figures = {
        "performance": expected.realised(drift.performance, labels),
        "versions": expected.realised_versions(drift.versions, labels),
    }
    return drift.model_copy(update=figures)


class Engine(DriftEngine):
    """A bundle at work: beside drift, it watches streams and, if it has a network, scores rows."""

    def __init__(
        self, bundle: Bundle, device: "Device" = "cpu", threads: int | None = None
    ) -> None:
        """One large batch is scored on up to `threads`, by default one for each core."""
        super().__init__(bundle.manifest, bundle.reference_rows())
        self.bundle, self._threads = bundle, threads
        self.device: Device = device if bundle.manifest.has_network else "cpu"
        self.scored = bundle.manifest.without_texts()
        """The columns that a network reads. Rows that are only to be scored need no others."""
        self.fast_path = FastPathReader(self.scored)

    def bind_scored(self, table: TableLike) -> Rows:
        return bind(as_table(table, self.scored), self.scored)

    def _inputs(self, values: Floats) -> Floats:
        return values[:, : len(self.scored.columns)]

    @cached_property
    def session(self) -> "Session":
        self.manifest.require_network("scoring")

        from osdre.model.session import CORES, Session

        return Session(self.bundle.graph, self.device, self._threads or CORES)

    @cached_property
    def percentiles(self) -> Percentiles:
        """Only a reference-only model has them."""
        if (scores := self.bundle.left_out_scores()) is None:
            scores = self._run(self._inputs(self.reference.values))[-1]
        return Percentiles.fit(scores, len(self.scored.columns))

    @cached_property
    def _explainer(self) -> Explainer:
        reference = self._inputs(self.reference.values)
        return Explainer(self.scored, reference, self._run, self.bundle.graph_has_outlier_score)

    @cached_property
    def metrics(self) -> "MetricSet":
        """Those of a monitor whose basis is this bundle."""
        from osdre.profiles.counts import MetricSet

        return MetricSet(self.reference.values, self.manifest, self.reference.words)

    @cached_property
    def segments(self) -> Segments:
        return Segments(self.reference.values, self.manifest)

    def score(self, rows: Rows) -> Scores:
        outputs = self._run(self._inputs(rows.values))
        if self.manifest.kind == "pair":
            return Scores("target", "reference", *outputs)
        log_ratio, log_density, score = outputs
        return Scores("reference", "base", log_ratio, log_density, self.percentiles(score), score)

    def _run(self, values: Floats) -> list[Floats]:
        """The log-ratio and, of a reference-only model, the log-density and the outlier score."""
        if self.manifest.kind == "pair":
            return self.session.run(values, ["log_ratio"])
        if self.bundle.graph_has_outlier_score:
            return self.session.run(values, ["log_ratio", "log_density", "outlier_score"])
        log_ratio, log_density = self.session.run(values, ["log_ratio", "log_density"])
        return [log_ratio, log_density, -log_density]

    def explain(self, rows: Rows) -> Scores:
        """The scores, with each column's share."""
        scores = self.score(rows)
        score = scores.log_ratio if scores.outlier_score is None else scores.outlier_score
        return replace(scores, shares=self._explainer(self._inputs(rows.values), score))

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
        if self.manifest.model_version and self._performance:
            self._yardstick(self.without(own_columns(self.manifest)))

    def warm_up_for_streams(self) -> None:
        """The same, and what it needs to watch each row."""
        self.warm_up_for_windows()
        _ = self.without(own_columns(self.manifest)).detector

    def pair_log_ratio(self, values: Floats) -> Floats | None:
        return self.score(Rows(values)).log_ratio if self.manifest.kind == "pair" else None
