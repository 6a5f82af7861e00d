"""Some rows beside a baseline. Windows, alarms and change points all read their figures here."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from osdre.arrays import Floats, Ints, chosen
from osdre.drift.baseline import Baseline
from osdre.drift.divergence.ratio import DensityRatio
from osdre.drift.divergence.words import WordRatio
from osdre.drift.features.encoder import Block, EncodedRows
from osdre.drift.testing.bunches import copies
from osdre.drift.testing.words import sum_name
from osdre.lazy import unshared_property
from osdre.schemas.drift import MAX_BLAMED_ROWS, MIN_WINDOW_ROWS, ColumnDrift
from osdre.stats.evidence import bonferroni_threshold
from osdre.stats.linear import Estimate, effective_size
from osdre.tables.convert.text.words import Terms

SUSPECT = 0.05
"""From this p-value down, the test has seen something."""
_METHOD_ERROR = 0.04
"""The estimators' own error as a share of KL, which more rows do not remove."""
_Z_95 = 1.96


class Comparison:
    """The test, the KL and the columns of some encoded rows, each worked out at first use."""

    def __init__(
        self,
        baseline: Baseline,
        rows: EncodedRows,
        changed: bool = False,
        inflation: float = 1,
        terms: Mapping[str, Terms] | None = None,
        alike: Ints | None = None,
    ) -> None:
        """`changed` says that another test has already found that the rows differ.

        Their means have `inflation` times the variance of those of the null's windows.
        `terms` are those of their texts. They are compared with those of all the baseline's rows,
        or of those that are `alike` in their context.
        """
        terms, places = terms or {}, baseline.encoder.terms
        self._terms = {name: terms[name] for name in places if name in terms}
        rows = replace(rows, terms={name: places[name](own) for name, own in self._terms.items()})
        self.baseline, self.rows = baseline, rows
        self._null, self._size = (
            baseline.null(len(rows)),
            effective_size(len(rows), len(baseline)) / inflation,
        )
        battery = baseline.battery
        self._reference, self._reference_summary = baseline.encoder.reference, baseline.summary
        if alike is not None and self._terms:
            is_alike = np.isin(np.arange(len(baseline)), alike)
            kept = {name: own.only(is_alike) for name, own in self._reference.terms.items()}
            self._reference = replace(self._reference, terms=kept)
            self._reference_summary = battery.summarise(self._reference)
        self.summary = battery.summarise(rows)
        self._found = found = battery.compare(self.summary, self._reference_summary)
        # A larger window than the reference would mostly test what the reference happens to lack.
        tested = chosen(len(rows), len(baseline))
        if len(tested) < len(rows):
            found = battery.compare(battery.summarise(rows[tested]), self._reference_summary)
        evidence = found.evidence / inflation
        if self._terms and self._null.test.p_value(evidence) < SUSPECT:
            evidence = np.minimum(evidence, self._without_copies(tested) / inflation)
        self.p_value = self._null.test.p_value(evidence)
        self._is_suspect = changed or self.p_value < SUSPECT
        self._is_wide = bool(baseline.encoder.blocks)
        self._unusualness = self._null.test.unusualness(evidence)

    def _without_copies(self, tested: Ints) -> Floats:
        """The evidence of what reads a text, with one row of each bunch of copies. Else infinity.

        Copies vouch for each other in every one of their terms, so a change must show without them.
        """
        baseline, battery = self.baseline, self.baseline.battery
        evidence = np.full(len(battery.columns), np.inf)
        for name in self._terms:
            ours, theirs = self._copies(name, tested)
            reference = self._reference_summary
            if len(theirs):
                reference -= battery.summarise(self._reference[theirs])
            once = battery.compare(battery.summarise(self.rows[np.delete(tested, ours)]), reference)
            reads_text = np.isin(battery.columns, [-1, *baseline.schema.texts[name]])
            np.minimum(evidence, once.evidence, out=evidence, where=reads_text)
        return evidence

    def _copies(self, name: str, among: Ints | slice) -> tuple[Ints, Ints]:
        """In a text column, those `among` some current rows, and those in the reference."""
        known = self.baseline.encoder.terms[name].fingerprints
        return copies(self._terms[name].fingerprints()[among], known)

    @unshared_property
    def ratio(self) -> DensityRatio:
        return DensityRatio(self.baseline.design, self.rows)

    def typical_rows(self) -> Ints:
        """The rows with the highest ratios above 1, the highest first."""
        if not self._word_ratios:
            return self.ratio.typical_rows()
        ratios = self.ratio.at_current + sum(each.at_current for each in self._word_ratios.values())
        return np.argsort(-ratios, kind="stable")[: min(MAX_BLAMED_ROWS, int(np.sum(ratios > 0)))]

    @unshared_property
    def kl(self) -> float:
        """No column's KL exceeds the whole's."""
        # In a wide table the test sees changes that lie within the estimate's noise. Once it has,
        # there is no reason to draw the estimate toward 0.
        spreads = 0 if self._is_wide and self._is_suspect else 1
        joint = self._null.joint.removed(self._estimate.value, self._size, spreads)
        of_words = (each.kl for each in self._word_ratios.values())
        return max(float(joint), float(self._marginal.max()), *of_words)

    @property
    def kl_interval(self) -> tuple[float, float]:
        """It holds 0 wherever the test sees nothing."""
        noise, kl = self._null.joint, self.kl
        # Dependent rows add to the noise's mean, and widen the error by as much.
        dependence = 1 + 2 * max(float(noise.mean), 0) / self.rows.phi.shape[1]
        errors = self._estimate.error * dependence**0.5, float(noise.spread) / self._size
        margin = _Z_95 * math.hypot(*errors, self._remainder.error, _METHOD_ERROR * kl)
        return max(kl - margin, 0) * self._is_suspect, kl + margin

    @unshared_property
    def columns(self) -> list[ColumnDrift]:
        """By falling KL, which is 0 where a change is usual for a column; then by how unusual."""
        names = list(self.baseline.schema.groups)
        own = np.maximum(self._marginal, self._of_wholes).clip(max=self.kl)
        kl = own if names[1:] else [self.kl]
        order = np.lexsort([-self._by_column(self._unusualness, marginal=True), np.negative(kl)])
        return [ColumnDrift(name=names[i], kl=kl[i]) for i in order]

    def moved(self) -> list[ColumnDrift]:
        """Of rows that are known to have changed: the columns that clearly have, largest first.

        Failing any, it is the pair or the one that has most. So few rows will do that KL is rough.
        """
        names = list(self.baseline.schema.groups)
        own = self._by_column(self._unusualness, marginal=True)
        is_clear = own > bonferroni_threshold(len(self._unusualness))
        clear = np.flatnonzero(is_clear | (self._of_wholes > 0)).tolist()
        kl = np.maximum(self._excess, self._of_wholes)
        ranked = sorted(clear or self._pair or [int(own.argmax())], key=lambda i: -kl[i])
        return [ColumnDrift(name=names[i], kl=kl[i]) for i in ranked]

    def changed_pair(self) -> list[str]:
        """The two columns whose dependence has changed most clearly, if any two have."""
        return [list(self.baseline.schema.groups)[i] for i in self._pair]

    @property
    def is_hidden(self) -> bool:
        """Whether the columns' own KLs, however small, add up to little of the whole."""
        counted = min(self.kl, math.log(len(self.baseline)))  # beyond it, KLs are extrapolated
        own = np.maximum(self._excess, self._of_wholes)
        return bool(own.sum() < counted / bonferroni_threshold(0)) and len(self.columns) > 1

    @property
    def _pair(self) -> list[int]:
        evidence = self._by_column(self._found.evidence, marginal=False)
        pair = sorted(np.argsort(-evidence, kind="stable")[:2].tolist())
        return pair if evidence.max() > bonferroni_threshold(0) else []

    @property
    def _excess(self) -> Floats:
        """Each column's KL, less only the mean of its noise."""
        excess = self._found.kl - self._null.test.noise.mean / self._size
        return self._by_column(excess, marginal=True)

    @unshared_property
    def _of_wholes(self) -> Floats:
        """For each list, the KL of all of it; and for each text, that of its words."""
        groups, z = self.baseline.schema.groups, self.rows.coordinates
        lists = self.baseline.lists if len(z) >= MIN_WINDOW_ROWS and len(groups) > 1 else {}
        kl = [lists[name].kl(z) if name in lists else 0 for name in groups]
        inside = self._null.joint.removed(np.array(kl), self._size, spreads=2) * np.not_equal(kl, 0)
        outside = {block.column: each.value for block, each in self._remainders}
        outside |= {groups[name][0]: each.kl for name, each in self._word_ratios.items()}
        return np.asarray(inside + np.array([outside.get(own[0], 0) for own in groups.values()]))

    @unshared_property
    def _word_ratios(self) -> dict[str, WordRatio]:
        """Of each text column in whose words the test has seen something."""
        battery, texts = self.baseline.battery, self.baseline.schema.texts
        unusual = battery.columns[
            battery.is_of_words & (self._unusualness > bonferroni_threshold(0))
        ]
        found = {}
        for name, current in self.rows.terms.items():
            if texts[name][0] in unusual:
                was, has = (x.sums[sum_name(name)] for x in (self._reference_summary, self.summary))
                count, reference = (
                    self.baseline.encoder.terms[name].count,
                    self._reference.terms[name],
                )
                ours, theirs = self._copies(name, slice(None))
                counts = was - count(reference.take(theirs)), has - count(current.take(ours))
                found[name] = WordRatio(reference, current, counts)
        return found

    @unshared_property
    def _estimate(self) -> Estimate:
        """Estimates tend to err low, so the one that is surely highest is the best."""
        found = [self.baseline.divergence.small(self.rows.phi)]
        if self._is_suspect:
            found.append(self.baseline.divergence.large(self.rows.coordinates))
            # These two read only the components. The regression reads single elements as well.
            found = [Estimate(each.value + self._remainder.value, each.error) for each in found]
            if self.ratio.kl().least > max(estimate.least for estimate in found):
                found.append(self.ratio.kl(thorough=True))
        return max(found, key=lambda estimate: estimate.least)

    @property
    def _remainder(self) -> Estimate:
        """The largest, since two blocks may tell of one change."""
        return max((each for _, each in self._remainders), default=Estimate(0, 0))

    @unshared_property
    def _remainders(self) -> list[tuple[Block, Estimate]]:
        """For each wide block, the KL that Φ misses. It is too noisy unless there is a change."""
        baseline, rows = self.baseline, self.rows
        each = zip(baseline.encoder.blocks, baseline.remainders, self._null.remainders, strict=True)
        return [
            (block, divergence.kl(rows.phi, rows.remainder[:, block.remainder], noise, self._size))
            for block, divergence, noise in each
            if self._is_suspect
        ]

    @unshared_property
    def _marginal(self) -> Floats:
        """Each column's KL. The largest of many is easily luck, so it has to stand well clear."""
        spreads = math.sqrt(2 * bonferroni_threshold(len(self._unusualness)))
        kl = self._null.test.noise.removed(self._found.kl, self._size, spreads)
        if self._is_wide:  # among so many, the noise's tail is far longer than a normal's
            kl *= self._unusualness > self.baseline.battery.thresholds
        return self._by_column(kl, marginal=True)

    def _by_column(self, figures: Floats, marginal: bool) -> Floats:
        """For each of the user's columns, the largest figure of the components that name it."""
        battery, groups = self.baseline.battery, self.baseline.schema.groups
        own = (battery.is_marginal == marginal) & (battery.columns >= 0)
        largest = np.zeros(len(self.baseline.schema.columns))
        np.maximum.at(largest, battery.columns[own], figures[own])
        return np.maximum.reduceat(largest, [places[0] for places in groups.values()])
