"""Independent rows that are nearly sorted, sorted in pieces, or in a few blocks, are no series."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import osdre
from benchmarks.order import NEARLY_SORTED, followers, joined, penguins, series, stretch
from osdre.monitors.rebase import new_baseline
from osdre.profiles.batch import Batch
from tests.test_order import dependent_column


def rebased(model, tables):
    batches = [
        Batch(pa.table(dict(table)), np.zeros(len(table)), np.arange(len(table)))
        for table in tables
    ]
    rows = sum(map(len, tables))
    return new_baseline(model.manifest, range(rows), batches, np.full(rows, np.nan)).manifest


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize("name", NEARLY_SORTED)
def test_a_nearly_sorted_table_is_no_series(rng, name):
    assert not dependent_column(NEARLY_SORTED[name](1000, rng))


@pytest.mark.usefixtures("data")
def test_a_file_that_is_grouped_by_class_is_no_series():
    assert [name for name, table in penguins().items() if dependent_column(table)] == []


def test_drift_in_the_key_of_two_sorted_files_is_found(rng):
    reference = joined(2, ["key"], followers(1000, rng).sample(frac=1, random_state=rng))
    assert osdre.compare(reference, followers(300, rng) + 0.6).kl > 0.1


def test_files_that_each_number_their_rows_are_no_series(rng):
    assert not dependent_column(series(0, 600, rng).assign(row=np.arange(600) % 200))


@pytest.mark.parametrize("hours", [np.arange(960) % 24, np.arange(960) // 10 % 24])
def test_a_calendar_is_no_sort_in_pieces(rng, hours):
    assert dependent_column(series(0, 960, rng).assign(hour=hours)) == "hour"


def test_a_series_shows_between_blocks_and_beside_a_key_in_pieces(rng):
    table = series(0.6, 1000, rng, 1)
    assert dependent_column(table.add(np.repeat([0, 5, 0, 5], 250), axis=0)) == "x0"
    totals = rng.exponential(size=(2, 500)).cumsum(axis=1).ravel()
    assert dependent_column(table.assign(total=totals)) == "x0"


def test_a_rebase_takes_no_sort_of_each_batch_for_a_series(rng):
    def batch():
        return pd.DataFrame({"sex": rng.choice(["f", "m"], 100), "x": rng.normal(size=100)})

    batches = [batch().sort_values("sex") for _ in range(20)]
    assert not rebased(osdre.baseline(batch()), batches).ordered


def test_a_rebase_finds_a_series_and_never_forgets_one(rng):
    model = osdre.baseline(series(0, 200, rng, 1))
    new = rebased(model, [series(0.8, 200, rng, 1) for _ in range(2)])
    assert new.ordered
    assert "`osdre baseline --no-ordered`" in new.diagnostics.warnings[0]
    kept = rebased(osdre.baseline(series(0.8, 300, rng, 1)), [series(0, 300, rng, 1)])
    assert (kept.ordered, kept.declared_order) == (True, None)


def test_a_near_copy_of_a_key_in_pieces_is_no_series(rng):
    table = followers(500, rng).sample(frac=1, random_state=rng)
    assert not dependent_column(joined(3, ["key"], table))


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize(("rows", "seed"), [(200, 1), (1000, 6)])
def test_totals_that_start_again_are_no_keys_that_hide_the_weather(rows, seed):
    assert dependent_column(stretch("beijing_pm25.csv", rows, np.random.default_rng(seed)))
