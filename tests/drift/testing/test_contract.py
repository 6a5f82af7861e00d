"""What every statistic has to do. A new one needs a line in `CHANGES`, and no test of its own."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from benchmarks.windows import baseline_of
from osdre.drift.testing import joint, marginal, wide, words
from osdre.drift.testing.battery import STATISTICS, Battery
from osdre.drift.testing.calibration import Calibration, null_windows
from osdre.drift.testing.summary import Summary
from osdre.tables.convert.text.words import Terms
from tests.sentences import NEW_TOPIC, sentences

ROWS, TOPICS = 400, np.random.default_rng(7).normal(size=(8, 70))


def table(rows, rng, added=None):
    columns = {name: rng.normal(size=rows) for name in "abc"}
    columns["kind"] = rng.choice(list("wxyz"), rows)
    if added == "message":
        columns["message"] = sentences(rows, rng)
    if added == "text":
        columns["text"] = TOPICS[rng.integers(8, size=rows)] + rng.normal(size=(rows, 70))
    return columns


def first(share, new, old):
    return np.concatenate([new[: int(share * ROWS)], old[int(share * ROWS) :]])


CHANGES = {
    marginal.Histogram: ("a", lambda t: np.where(abs(t["a"]) < 0.5, np.sign(t["a"]), t["a"])),
    marginal.Missingness: ("b", lambda t: first(0.05, t["b"] * np.nan, t["b"])),
    marginal.Spike: ("c", lambda t: first(0.08, t["c"] * 0, t["c"])),
    marginal.LocationScale: ("b", lambda t: t["b"] + 0.35),
    joint.MeanEmbedding: ("a", lambda t: 0.6 * t["a"] + 0.8 * t["b"]),
    wide.Enrichment: ("text", lambda t: first(0.2, t["text"] * 0 + TOPICS[0], t["text"])),
    wide.MeanShift: ("text", lambda t: t["text"] + 0.12 * (-1) ** np.arange(70)),
    words.Words: ("message", lambda t: first(0.1, t["message"] + NEW_TOPIC, t["message"])),
    joint.Interaction: (
        "a",
        lambda t: first(0.6, abs(t["a"]) * (2 * (t["kind"] < "y") - 1), t["a"]),
    ),
}
"""For each statistic, a column and its own kind of change to it."""


@cache
def fitted(added):
    return baseline_of(table(3000, np.random.default_rng(1), added))


class Alone:
    """One statistic, calibrated without the others."""

    def __init__(self, kind):
        self.column, self.change = CHANGES[kind]
        self.baseline, self._bound, _ = fitted(self.column if len(self.column) > 1 else None)
        self.battery, rows = Battery(self.baseline.encoder, [kind]), self.baseline.encoder.reference
        self.total = self.battery.summarise(rows)
        windows = null_windows(len(rows), ROWS, 200, ordered=False)
        self.null = Calibration(self.battery, rows, self.total, windows)

    def draw(self, rng, changed=False):
        columns = table(ROWS, rng, self.column)
        if changed:
            columns[self.column] = self.change(columns)
        rows, encoder = self._bound(columns), self.baseline.encoder
        terms = {name: encoder.terms[name](Terms.of(own)) for name, own in rows.texts.items()}
        return replace(encoder(rows.values), terms=terms)

    def compare(self, rows):
        return self.battery.compare(self.battery.summarise(rows), self.total)


@pytest.fixture(scope="module", params=STATISTICS, ids=lambda kind: kind.__name__)
def statistic(request):
    return Alone(request.param)


def test_summaries_add_subtract_and_can_be_stored(statistic, rng):
    rows, summarise = statistic.draw(rng, changed=True), statistic.battery.summarise
    whole, one, few, rest = map(summarise, (rows, rows[:1], rows[1:30], rows[30:]))
    pairs = (one + few + rest, whole), (whole - few - one, rest), (Summary.unpack(few.pack()), few)
    for found, expected in pairs:
        assert (found.rows, list(found.sums)) == (expected.rows, list(expected.sums))
        for name, sums in expected.sums.items():
            assert sums.shape == statistic.total.sums[name].shape
            np.testing.assert_allclose(found.sums[name], sums, rtol=1e-4, atol=1e-3)


def test_the_null_holds(statistic, rng):
    found = [statistic.compare(statistic.draw(rng)) for _ in range(100)]
    assert sum(statistic.null.p_value(each.evidence) < 0.05 for each in found) <= 10
    assert np.abs(np.mean([each.kl for each in found], axis=0)).max() < 0.02


def test_its_own_kind_of_change_is_found_and_named(statistic, rng):
    columns = statistic.baseline.schema.groups
    for _ in range(5):
        evidence = statistic.compare(statistic.draw(rng, changed=True)).evidence
        assert statistic.null.p_value(evidence) < 0.01
        named = statistic.battery.columns[evidence >= evidence.max() * 0.9]
        assert set(named) & {-1, *columns[statistic.column]}


@pytest.mark.parametrize("rows", [1, 2, ROWS])
def test_any_rows_give_finite_figures(statistic, rows):
    for value in (np.nan, 0):
        values = np.full((rows, len(statistic.baseline.schema.columns)), value, float)
        kl, evidence = statistic.compare(statistic.baseline.encoder(values))
        assert len(kl) == len(evidence) == len(statistic.battery.columns)
        assert np.isfinite([kl, evidence]).all()
