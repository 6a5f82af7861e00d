"""The drift of a table of any size: from a model's reference, or from another table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from osdre.arrays import Ints
from osdre.drift.features.segments import Segments
from osdre.drift.window import check_levels
from osdre.engines.engine import DriftEngine
from osdre.engines.version_rows import with_all_rows
from osdre.errors import InputError
from osdre.model.manifest import Manifest
from osdre.model.versions import COUNTED_VERSIONS, Versions, commonest, with_unsent_columns
from osdre.performance.losses import is_one_sided
from osdre.preparation.prepare import check_seed, prepare_baseline, warn
from osdre.rules.breaking import broken_rules, tally_warnings
from osdre.rules.rulebook import Rulebook
from osdre.rules.sources import repeats_in_spark, ruled_source, tally_of, with_repeats
from osdre.rules.tally import Tally
from osdre.schemas.columns import ColumnOptions
from osdre.schemas.drift import MIN_WINDOW_ROWS, Drift
from osdre.schemas.rules import Rule
from osdre.schemas.scope import table_name
from osdre.snapshots.details import DriftDetails
from osdre.snapshots.histograms import Counts, Histograms
from osdre.snapshots.scope import left_out_of, options_of, period_of
from osdre.tables import Rows, Schema, TableLike, as_source, bind
from osdre.tables.convert.binding import bind_for_drift
from osdre.tables.convert.labels import (
    TALLY,
    LabelIndex,
    labels_schema,
    read_late_labels,
    with_labels,
)
from osdre.tables.messages import within
from osdre.tables.names import is_among
from osdre.tables.read.samples import Drawn, Sample, draw
from osdre.tables.read.sources import Changed, Place, Source
from osdre.tables.read.spark import Distributed


class ComparedTables(NamedTuple):
    """A drift, with what a terminal needs to show the rows that it blames."""

    drift: Drift
    current: Drawn
    manifest: Manifest


@dataclass(frozen=True)
class _Digest:
    """All that drift needs of a table: counts of every row, and samples."""

    counts: Counts
    segments: Ints
    sample: Sample
    labelled: Sample | None
    """Apart, since they may be too few for the other sample to have any."""
    tally: Tally
    versions: Counter[str]

    def __add__(self, other: "_Digest") -> "_Digest":
        labelled = self.labelled and other.labelled and self.labelled + other.labelled
        sums = self.counts + other.counts, self.segments + other.segments
        tally = Tally.total([self.tally, other.tally.shifted(self.sample.rows)])
        versions = Counter(commonest(self.versions + other.versions, COUNTED_VERSIONS))
        return _Digest(*sums, self.sample + other.sample, labelled, tally, versions)


@dataclass(frozen=True)
class _Digester:
    """Digests one piece. It is small, since it may be sent to Spark's executors."""

    schema: Schema
    histograms: Histograms
    segments: Segments
    book: Rulebook
    keeps_keys: bool

    def __call__(self, piece: pa.Table, place: Place) -> _Digest:
        rows = _bound(piece, self.schema, by_column=True)
        segments = np.bincount(self.segments(rows.values).ravel(), minlength=len(self.segments))
        known = None if rows.labels is None else ~np.isnan(rows.labels)
        labelled = None if known is None else Sample.of(piece, place, among=known)
        tally = tally_of(self.book, piece, with_keys=self.keeps_keys)
        sample, versions = Sample.of(piece, place), Counter[str]()
        if self.schema.model_version:
            versions.update(Versions.of(piece, self.schema).counts())
        return _Digest(self.histograms(rows), segments, sample, labelled, tally, versions)


def _bound(table: pa.Table, schema: Schema, by_column: bool = False) -> Rows:
    return bind_for_drift(with_unsent_columns(table, schema), schema, by_column=by_column)


def table_drift(
    engine: DriftEngine, source: Source, alpha: float, min_kl: float, rules: Sequence[Rule] = ()
) -> ComparedTables:
    """With all that its HTML report shows. For `rules`, the source is a `ruled_source`."""
    check_levels(alpha, min_kl)
    model, reference = engine.manifest, engine.reference.values
    book = Rulebook(rules, model)
    digest: _Digest | None = None
    if source.small is None:
        segments = Segments(reference, model)
        keeps_keys = not isinstance(source, Distributed)
        digest = source.total(_Digester(model, engine.histograms, segments, book, keeps_keys))
    drawn = digest.sample.drawn() if digest else Drawn.whole(source.small)
    rows = _bound(drawn.table, model)
    counts = digest.counts if digest else engine.histograms(rows)
    rows = replace(rows, unseen=counts.unseen)
    header = [name for name in drawn.table.column_names if not is_among(name, book.others)]
    drift = engine.drift(rows, alpha, min_kl, header, engine.versions(drawn.table, rows))
    details = DriftDetails.of(
        drift, alpha, model, reference, engine.histograms.binnings, counts, drawn.table, rows
    )
    if digest and not drawn.is_whole:
        drift = _of_all(drift, engine, digest, segments, drawn)
    if rules:
        tally = digest.tally if digest else tally_of(book, drawn.table)
        drift = with_broken_rules(drift, book, tally, source)
    drift._with_details(details)._with_scope(
        period=period_of(drawn.table, model),
        reference="a bundle's reference",
        options={
            "alpha": alpha,
            "min_kl": min_kl,
            **options_of(model),
            "rules": len(rules) or None,
        },
        left_out=left_out_of(model),
        notices=model.diagnostics.warnings,
    )
    return ComparedTables(drift, drawn, model)


def with_broken_rules(drift: Drift, book: Rulebook, tally: Tally, source: Source) -> Drift:
    """The drift of a source, with what the tally of all its rows says of some rules."""
    if isinstance(source, Distributed):
        tally = tally.with_breaches(repeats_in_spark(book, source))
    (tally,) = with_repeats(book, [tally], source)
    rules, warnings = dict.fromkeys(book.rules), [*drift.warnings, *tally_warnings(tally)]
    measured = [name for name, each in drift.performance.items() if each.realised is not None]
    for metric in (rule.metric for rule in rules if rule.metric and rule.metric not in measured):
        warnings.append(
            f"the rule of {metric} is not checked, since no labels show that metric; it needs "
            "--label and --prediction, and labels for these rows"
        )
    broken = broken_rules(rules, tally, drift.rows, drift.performance, book.schema.id)
    return drift.model_copy(update={"broken_rules": broken, "warnings": warnings})


def _of_all(
    drift: Drift, engine: DriftEngine, digest: _Digest, segments: Segments, drawn: Drawn
) -> Drift:
    """A sample's drift, with the counts and the rows' numbers of the whole table."""
    names = ((each.column, each.value) for each in segments.names)
    rows = dict(zip(names, digest.segments.tolist(), strict=True))
    outside, performance, versions = drift.outside_rows, drift.performance, drift.versions
    if digest.labelled and len(known := digest.labelled.drawn().table):
        labelled = _bound(known, engine.manifest)
        judged = engine.realised(drift, labelled, engine.versions(known, labelled))
        performance = judged.performance
        share = digest.labelled.eligible / drawn.rows
        if labelled.labels is not None and is_one_sided(labelled.labels, share):
            no_loss = {"loss_p_value": None}
            performance = {k: each.model_copy(update=no_loss) for k, each in performance.items()}
        else:
            versions = judged.versions
    figures = {
        "rows": drawn.rows,
        "sampled_rows": drift.rows,
        "blamed_rows": drawn.numbers[drift.blamed_rows].tolist(),
        "outside_rows": outside and round(outside * drawn.rows / drift.rows),
        "performance": performance,
        "versions": with_all_rows(versions, digest.versions, drawn.rows),
        "segments": [
            each.model_copy(update={"rows": rows.get((each.column, each.value), each.rows)})
            for each in drift.segments
        ],
    }
    drift.warnings.append(
        f"the estimates are from a seeded sample of {drift.rows:,} of these rows; the counts of "
        "rows, the new categories and the distributions take in all"
    )
    return drift.model_copy(update=figures)


def compare_tables(
    reference: TableLike,
    current: TableLike,
    columns: ColumnOptions,
    *,
    seed: int,
    alpha: float,
    min_kl: float,
    labels: TableLike | None = None,
    rules: Sequence[Rule] = (),
) -> ComparedTables:
    check_seed(seed)
    with within("the reference"):
        prepared = prepare_baseline(reference, columns, seed)
    model = prepared.manifest
    warn(notices := [*prepared.notices, *model.diagnostics.warnings])
    with within("the current rows"):
        source = ruled_source(current, model, rules)
        small = source.small
    source = source if labels is None else labelled(source, labels, model)
    check_levels(alpha, min_kl)
    with within("the current rows"):
        if small is not None and len(small) < MIN_WINDOW_ROWS:
            _bound(small, model)
            raise InputError(
                f"drift needs at least {MIN_WINDOW_ROWS} rows, and there are {len(small)}",
                code="too_few_rows",
            )
        found = table_drift(prepared.engine, source, alpha, min_kl, rules)
    options = {"alpha": alpha, "min_kl": min_kl, "seed": seed, **asdict(columns)}
    found.drift._with_scope(
        table=table_name(current),
        reference=table_name(reference),
        options=options
        | {
            "labels": table_name(labels) if labels is not None else None,
            "rules": len(rules) or None,
        },
        notices=notices,
    )
    return found


def current_rows(source: Source, model: Schema) -> Rows:
    """As many as weights need, of those that they are to move toward."""
    with within("the current rows"), (drawn := draw(source)).renumbering():
        return bind(drawn.table, model)


def labelled(source: Source, labels: TableLike, model: Schema) -> Source:
    """The table, with the labels of another that has its ids. All those are held in memory."""
    with within("the labels"):
        pieces = as_source(labels, labels_schema(model)).each(lambda x: read_late_labels(x, model))
        index = LabelIndex(*map(np.concatenate, zip(*pieces, strict=True)))
    is_matched = np.zeros(len(index.keys), bool)
    for _, matched in source.each(lambda piece: with_labels(piece, index, model)):
        is_matched[matched] = True
    warn([TALLY.format(**index.tally(is_matched))])
    return Changed(source, lambda piece: with_labels(piece, index, model)[0])
