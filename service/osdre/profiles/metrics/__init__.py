"""What is counted in a column. Each metric sorts rows into levels, whose shares are then watched.

Weather moves a whole distribution smoothly. A fault leaves a spike, a hole, new digits or a broken
link, so most metrics are of such shapes, and stay calm on a wild day.
"""

from osdre.profiles.metrics.base import Basis, ColumnMetric, Deviation, Metric, MetricRows
from osdre.profiles.metrics.categories import Categories, NewCategories
from osdre.profiles.metrics.cells import AtOdds, Missing
from osdre.profiles.metrics.extremes import Extremes
from osdre.profiles.metrics.numbers import Quantiles, Spikes, WholeNumbers
from osdre.profiles.metrics.rows import Repeats, Strays, Volume
from osdre.profiles.metrics.text_shape import (
    CutAtLength,
    Garbled,
    Markup,
    Scripts,
    TextMetric,
    TextQuantiles,
)
from osdre.profiles.metrics.text_words import BrokenOff, NewWords, RarestWords

__all__ = [
    "METRICS",
    "AtOdds",
    "Basis",
    "BrokenOff",
    "Categories",
    "ColumnMetric",
    "CutAtLength",
    "Deviation",
    "Extremes",
    "Garbled",
    "Markup",
    "Metric",
    "MetricRows",
    "Missing",
    "NewCategories",
    "NewWords",
    "Quantiles",
    "RarestWords",
    "Repeats",
    "Scripts",
    "Spikes",
    "Strays",
    "TextMetric",
    "TextQuantiles",
    "Volume",
    "WholeNumbers",
]

METRICS: list[type[Metric]] = [
    Volume,
    Repeats,
    Strays,
    Missing,
    Quantiles,
    Extremes,
    WholeNumbers,
    Spikes,
    NewCategories,
    Categories,
    AtOdds,
    TextQuantiles,
    Garbled,
    Markup,
    Scripts,
    CutAtLength,
    BrokenOff,
    NewWords,
    RarestWords,
]
"""Every monitor counts these. The first two must stay in their places."""
