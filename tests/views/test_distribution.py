import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from osdre.drift.explain.changes import column_change
from osdre.snapshots.distribution import between
from osdre.snapshots.histograms import Counts, Histograms
from osdre.tables.schema import UNSEEN, Column, Rows, Schema

NUMBER = Column(name="x", kind="numeric")
CELLS = st.floats(allow_infinity=False) | st.integers(-20, 20).map(float)


def compare(column, reference, current, unseen=()):
    rows = Rows(current[:, None], {column.name: list(unseen)})
    return between(reference[:, None], rows, Schema(columns=(column,)), column.name)


def shares(bins):
    return {one.label: (one.reference, one.current) for one in bins}


@settings(deadline=None)
@given(st.lists(CELLS, min_size=1, max_size=60), st.lists(CELLS, max_size=30), st.booleans())
def test_every_row_is_in_one_of_a_few_bins(reference, current, many):
    reference = np.array(reference + [reference[0] * (1 - i * 1e-16) for i in range(30 * many)])
    result = compare(NUMBER, reference, np.array(current))
    bins = result.histogram + result.bars
    assert sum(one.reference for one in bins) == pytest.approx(1)
    assert sum(one.current for one in bins) == pytest.approx(1 if current else 0)
    assert len(bins) <= 30


def test_a_histograms_labels_say_what_it_counted(rng):
    reference, current = rng.normal(size=(2, 5000)).round(1) + np.array([[0], [0.5]])
    *inner, last = compare(NUMBER, reference, current).histogram[1:]
    for one in inner:
        low, high = map(float, one.label.split(" to under "))
        assert one.reference == np.mean((low <= reference) & (reference < high))
        assert one.current == np.mean((low <= current) & (current < high))
    assert last.current == np.mean(current >= float(last.edge)) > 0


def test_rows_far_away_leave_the_edges_and_fill_the_last_bin(rng):
    reference = rng.normal(size=1000)
    near, far = (compare(NUMBER, reference, reference + shift) for shift in (0, 1e6))
    assert list(shares(near.histogram)) == list(shares(far.histogram))
    assert far.histogram[-1].current == 1


def test_whole_numbers_leave_no_bin_empty():
    values = np.arange(12.0)
    assert all(one.reference for one in compare(NUMBER, values, values).histogram[1:-1])


def test_few_numbers_get_a_bar_each():
    result = compare(NUMBER, np.array([0, 1, 1, 1.0]), np.array([1, 7, np.nan, np.nan]))
    assert result.histogram == []
    assert shares(result.bars) == {
        "0": (0.25, 0),
        "1": (0.75, 0.25),
        "other values": (0, 0.25),
        "missing": (0, 0.5),
    }


def test_lists_are_compared_by_their_distance_from_the_references_mean():
    reference = np.array([[13, 4], [7, -4], [10, 1], [10, -1], [np.nan, 50]])
    current = np.array([[10, 5], [6, 3], [1e308, -1e308], [np.nan, np.nan]])
    columns = tuple(Column(name=f"v[{i}]", kind="numeric", part_of="v") for i in range(2))
    result = between(reference, Rows(current), Schema(columns=columns), "v")
    assert shares(result.bars) == {
        "1": (0.4, 0),
        "5": (0.4, 0.5),
        "other values": (0, 0.25),
        "missing": (0.2, 0.25),
    }


def test_a_rare_category_shows_once_it_is_common():
    column = Column(name="c", kind="categorical", categories=tuple(f"c{i}" for i in range(50)))
    result = compare(column, np.arange(50.0), np.array([49, 49, UNSEEN, np.nan]), ["zebra"])
    found = shares(result.bars)
    assert (found["c49"], found["new: zebra"]) == ((0.02, 0.5), (0, 0.25))
    assert found["other categories"] == pytest.approx((0.8, 0))
    assert [one.label for one in result.bars if one.special][-1] == "missing"


def test_the_category_that_a_change_names_has_a_bar_however_rare():
    column = Column(name="c", kind="categorical", categories=tuple(f"c{i}" for i in range(30)))
    reference = np.repeat(np.arange(30.0), [*range(529, 500, -1), 100])
    current = reference[reference != 29]
    assert str(column_change(column, reference, current, [])).startswith('"c29"')
    assert shares(compare(column, reference, current).bars)["c29"] == (100 / len(reference), 0)


@given(st.lists(CELLS, min_size=1, max_size=40), st.lists(CELLS), st.lists(CELLS))
def test_stored_counts_add_up_to_those_of_all_the_rows(reference, first, second):
    count = Histograms(np.array(reference)[:, None], Schema(columns=(NUMBER,)))
    one, two, both = (count(Rows(np.array(x)[:, None])) for x in (first, second, first + second))
    assert (Counts.unpack(one.pack()) + two).columns == both.columns
