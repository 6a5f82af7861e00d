"""The answer to "has this window drifted?"."""

import numpy as np

from osdre.arrays import Bools, Ints, chosen, sampled
from osdre.drift.baseline import Baseline, most_rows
from osdre.drift.comparison import Comparison
from osdre.drift.explain.changes import with_changes
from osdre.drift.explain.warnings import window_warnings
from osdre.drift.features.encoder import EncodedRows
from osdre.drift.segments import SegmentBaseline, SegmentComparison
from osdre.errors import InputError
from osdre.schemas.drift import (
    ALPHA,
    MAX_SEGMENT_COLUMNS,
    MIN_KL,
    MIN_WINDOW_ROWS,
    Drift,
    SegmentDrift,
)
from osdre.tables.convert.text.words import Terms
from osdre.tables.schema import UNSEEN, Rows, Schema


def compare(
    baseline: Baseline,
    rows: Rows,
    encoded: EncodedRows | None = None,
    inflation: float = 1,
    alike: Ints | None = None,
) -> Comparison:
    """A caller that has `encoded` the rows need not have it done again. See `Comparison`."""
    if len(rows) < MIN_WINDOW_ROWS:
        raise InputError(
            f"drift needs a window of at least {MIN_WINDOW_ROWS} rows, and this one has "
            f"{len(rows)}",
            code="too_few_rows",
        )
    encoded = encoded or baseline.encoder(sampled(rows.values, most_rows(rows.values)))
    sample = chosen(len(rows), len(encoded))
    terms = {name: Terms.of(texts.take(sample)) for name, texts in rows.texts.items()}
    return Comparison(baseline, encoded, inflation=inflation, terms=terms, alike=alike)


def check_levels(alpha: float, min_kl: float) -> None:
    if not 0 < alpha < 1:
        raise InputError(f"alpha must lie between 0 and 1, not {alpha}", code="bad_parameter")
    if not 0 <= min_kl < np.inf:
        raise InputError(f"min_kl must be finite and 0 or more, not {min_kl}", code="bad_parameter")


def window_drift(
    comparison: Comparison,
    rows: Rows,
    alpha: float = ALPHA,
    min_kl: float = MIN_KL,
    seen: Bools | None = None,
) -> Drift:
    """`seen` says which of the schema's categories the reference has, if it lacks some."""
    drifted = comparison.p_value < alpha and comparison.kl >= min_kl
    columns, blamed = comparison.columns, []
    if drifted:
        columns = with_changes(columns, comparison.baseline, rows)
        sample = chosen(len(rows), most_rows(rows.values))
        blamed = sample[comparison.typical_rows()].tolist()
    return Drift(
        rows=len(rows),
        kl=comparison.kl,
        kl_interval=comparison.kl_interval,
        p_value=comparison.p_value,
        drifted=drifted,
        columns=columns,
        warnings=window_warnings(comparison, rows, drifted, seen),
        blamed_rows=blamed,
    )


def segment_drifts(
    reference: SegmentBaseline,
    rows: Rows,
    encoded: EncodedRows,
    alpha: float,
    min_kl: float,
    inflation: float = 1,
) -> list[SegmentDrift]:
    """Of each segment that has enough rows, the clearest first."""
    comparison, found = SegmentComparison(reference, rows.values, encoded, inflation), []
    for each in comparison.judged:
        drifted, columns = each.p_value < alpha and each.kl >= min_kl, []
        if drifted:
            columns = with_changes(
                comparison.moved(each)[:MAX_SEGMENT_COLUMNS],
                reference.baseline,
                _part(rows, each.rows, reference.baseline.schema),
                among=reference.members[each.segment],
            )
        found.append(
            SegmentDrift(
                **dict(reference.names[each.segment]),
                rows=len(each.rows),
                kl=each.kl,
                p_value=each.p_value,
                drifted=drifted,
                columns=columns,
            )
        )
    return found


def _part(rows: Rows, places: Ints, schema: Schema) -> Rows:
    """New categories keep their names only if no other rows have any, since those may be theirs."""
    unseen = {}
    for name, labels in rows.unseen.items():
        is_new = rows.values[:, schema.groups[name][0]] == UNSEEN
        if is_new[places].sum() == is_new.sum():
            unseen[name] = labels
    texts = {name: cells.take(places) for name, cells in rows.texts.items()}
    return Rows(rows.values.take(places, axis=0), unseen, texts=texts)
