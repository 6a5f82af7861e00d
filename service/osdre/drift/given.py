"""The answer to "has this window drifted, given its context?"."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from osdre.arrays import Ints, chosen
from osdre.drift.baseline import Baseline, most_rows
from osdre.drift.comparison import Comparison
from osdre.drift.context.conditioner import Conditioned, Conditioner, context_of
from osdre.drift.explain.warnings import shortened, unseen_categories
from osdre.drift.segments import SegmentBaseline
from osdre.drift.window import compare, segment_drifts, window_drift
from osdre.schemas.drift import MIN_WINDOW_ROWS, Drift, SegmentDrift
from osdre.tables.convert.text.vocabulary import Vocabulary
from osdre.tables.messages import listed
from osdre.tables.schema import Rows, Schema

_USUALLY_AT_EDGE = 0.05
_LIKELIEST = 0.95
"""A context whose ratio is above this quantile of the window's keeps all its reference rows."""


class GivenBaseline:
    """A reference with a context: a baseline of that, and one of the other columns given it."""

    def __init__(
        self, reference: Rows, schema: Schema, words: Mapping[str, Vocabulary] | None = None
    ) -> None:
        self._reference, self._schema = reference, schema
        self.conditioner = Conditioner(reference, schema, words)

    @cached_property
    def context(self) -> Baseline:
        return Baseline(*context_of(self._reference, self._schema, self._schema.given))

    @cached_property
    def segments(self) -> tuple[Conditioner, SegmentBaseline] | None:
        if not self._schema.by:
            return None
        conditioner = Conditioner(self._reference, self._schema, for_segments=True)
        baseline = SegmentBaseline.of(conditioner.baseline)
        return (conditioner, baseline) if baseline else None

    def compare(self, given: Conditioned, alike: Ints | None = None) -> Comparison | None:
        """None if most of the rows are foreign. Of too few, stand-ins make up the number.

        No regression takes a context out of words. So they are compared only with those of the
        reference's rows that are `alike` in their context, and without those they are not read.
        """
        if given.is_mostly_foreign:
            return None
        rows = given.rows.take(_enough(given))
        rows = replace(rows, texts={}) if alike is None else rows
        inflation = self.conditioner.variance_inflation(given)
        return compare(self.conditioner.baseline, rows, inflation=inflation, alike=alike)

    def _alike(self, moved: Comparison) -> Ints:
        """Places among the baseline's rows, drawn by rejection to have the window's contexts."""
        kept = self.conditioner.baseline.kept
        if not self._schema.texts:
            return np.arange(len(kept))
        contexts = self.context.design(self.context.encoder(self.context.values[kept]))
        log_ratio = moved.ratio(contexts)
        chances = np.exp(log_ratio - np.quantile(moved.ratio.at_current, _LIKELIEST))
        return np.flatnonzero(np.random.default_rng(0).random(len(kept)) < chances)

    def drift(self, every: Rows, alpha: float, min_kl: float) -> Drift:
        sample = chosen(len(every), most_rows(every.values))
        rows, names = every.take(sample), self._schema.given
        unseen = {name: new for name, new in rows.unseen.items() if name in names}
        context = Rows(context_of(rows, self._schema, names)[0], unseen)
        moved, given = compare(self.context, context), self.conditioner(rows, is_window=True)
        if comparison := self.compare(given, alike := self._alike(moved)):
            judged = _enough(given)
            drift = window_drift(comparison, given.rows.take(judged), alpha, min_kl)
            columns = self.conditioner.restated(drift.columns, rows, alike)
            blamed, segments = judged[drift.blamed_rows], self._segments(rows, alpha, min_kl)
            blamed, left_out = blamed[~given.is_foreign[blamed]], len(rows) - len(given.judged)
            fate = "they are left out, and nothing is known of their other columns"
        else:
            drift = window_drift(moved, context, alpha, min_kl)
            columns, blamed, segments = drift.columns, np.array(drift.blamed_rows, int), []
            left_out = int(given.is_foreign.sum())
            fate = "that is most, so these figures are of the context itself"
        new = unseen_categories(self._schema, rows, None)
        drift.warnings.extend(each for each in shortened(new) if each not in drift.warnings)
        if given.is_foreign.any() or left_out > _USUALLY_AT_EDGE * len(rows):
            where = [name for name, own in zip(names, given.usual, strict=True) if not own.all()]
            drift.warnings.append(
                f"{left_out:,} of {len(rows):,} rows have a context outside the reference or at "
                f"its edge, in {listed(where)}; {fate}"
            )
        figures = {
            "rows": len(every),
            "context_kl": moved.kl,
            "outside_rows": round(left_out * len(every) / len(rows)),
            "segments": segments,
            "columns": columns,
            "blamed_rows": sample[blamed].tolist(),
        }
        return drift.model_copy(update=figures)

    def _segments(self, rows: Rows, alpha: float, min_kl: float) -> list[SegmentDrift]:
        if not self.segments:
            return []
        conditioner, baseline = self.segments
        given = conditioner(rows, is_window=True)
        rows, adjusted = rows.take(given.judged), given.rows.take(given.judged)
        encoded = conditioner.baseline.encoder(adjusted.values)
        inflation = conditioner.variance_inflation(given)
        found = segment_drifts(baseline, adjusted, encoded, alpha, min_kl, inflation)
        numbers, names = baseline.numbers(adjusted.values), [dict(n) for n in baseline.names]
        for place, each in enumerate(found):
            if each.columns:
                number = names.index({"column": each.column, "value": each.value})
                own, members = numbers == number, baseline.members[number]
                columns = conditioner.restated(each.columns, rows.take(own.any(axis=1)), members)
                found[place] = each.model_copy(update={"columns": columns})
        return found


def _enough(given: Conditioned) -> Ints:
    return given.judged if len(given.judged) >= MIN_WINDOW_ROWS else np.arange(len(given.rows))
