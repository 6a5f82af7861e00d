"""All statistics at once. A new one is a class, and a line in `STATISTICS`."""

from collections.abc import Iterable

import numpy as np

from osdre.drift.features.encoder import EncodedRows, Encoder
from osdre.drift.testing import joint, marginal, wide, words
from osdre.drift.testing.statistic import Statistic, TestStatistics
from osdre.drift.testing.summary import Summary
from osdre.stats.evidence import bonferroni_threshold
from osdre.stats.linear import effective_size

STATISTICS: tuple[type[Statistic], ...] = (
    marginal.Histogram,
    marginal.Missingness,
    marginal.Spike,
    marginal.LocationScale,
    joint.MeanEmbedding,
    joint.Interaction,
    wide.Enrichment,
    wide.MeanShift,
    words.Words,
)


class Battery:
    """The statistics that apply to a table, with their components side by side."""

    def __init__(self, encoder: Encoder, kinds: Iterable[type[Statistic]] = STATISTICS) -> None:
        every = (kind(encoder) for kind in kinds)
        self._statistics = own = [statistic for statistic in every if len(statistic.columns)]
        self._sums = {name: total for each in own for name, total in each.sums.items()}
        sizes = [len(each.columns) for each in own]
        self.starts, self.leads = np.cumsum(sizes) - sizes, np.array([each.lead for each in own])
        """Of each statistic."""
        self.columns = np.concatenate([each.columns for each in own])
        self.is_marginal = np.repeat([each.is_marginal for each in own], sizes)
        self.is_of_words = np.repeat([isinstance(each, words.Words) for each in own], sizes)
        """Of each component."""
        self.thresholds = np.repeat(list(map(bonferroni_threshold, sizes)), sizes)
        """For each component, what the best of its statistic's seldom reaches by chance."""

    def summarise(self, rows: EncodedRows) -> Summary:
        return Summary(len(rows), {name: total(rows) for name, total in self._sums.items()})

    def compare(self, window: Summary, reference: Summary) -> TestStatistics:
        found = [statistic.compare(window, reference) for statistic in self._statistics]
        return TestStatistics(*map(np.concatenate, zip(*found, strict=True)))

    def sizes(self, window: Summary, reference: Summary) -> float:
        """The effective size of every component."""
        return effective_size(window.rows, reference.rows)
