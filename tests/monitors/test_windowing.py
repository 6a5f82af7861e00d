from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from osdre.monitors.footprint import MAX_WINDOW_BYTES
from osdre.monitors.windows.cutting import OpenWindow, cut
from osdre.monitors.windows.ordering import sorting
from osdre.profiles.periods import YEAR
from osdre.schemas.monitors import MonitorSettings


def ends(times, bounds=(), row_bytes=80, **sizes):
    """The rows at which windows close, when batches end at `bounds`."""
    window, found = OpenWindow(), []
    for start, end in pairwise([0, *sorted(bounds), len(times)]):
        batch = np.array(times[start:end], float)
        for piece in cut(
            window, batch, np.full(len(batch), row_bytes), MonitorSettings(model="m", **sizes)
        ):
            window = piece.window.following() if piece.closes else piece.window
            found += [start + piece.end] * bool(piece.closes)
    return found


def test_a_window_closes_at_its_rows_or_its_time_whichever_is_first():
    times = [5] * 30 + [10] * 3 + [59, 61]
    assert ends(times, window_rows=20) == [20]
    assert ends(times, window_seconds=10) == [30, 33, 34]
    assert ends(times, window_rows=20, window_seconds=10) == [20, 30, 33, 34]


def test_late_rows_join_the_open_window():
    assert ends([1, 11, 2, 12, 21], window_seconds=10) == [1, 4]


def test_one_row_from_the_future_does_not_stall_windows():
    times = [1e9, *range(1000)]
    assert ends(times, window_seconds=250) == [251, 501, 751]


def test_a_host_with_a_fast_clock_does_not_shred_windows(rng):
    times = np.arange(6000) / 10 + 300 * (rng.random(6000) < 0.05)
    assert np.diff(ends(times, window_seconds=60))[1:] == pytest.approx(600, abs=10)


def test_a_gap_in_sorted_times_is_believed_at_once():
    assert ends([1, 2, 500, 900, 901], window_seconds=10) == [2, 3]


@pytest.mark.parametrize("wrong", [4e9, 1e9 + 1e5, 0])
@pytest.mark.parametrize("before", [0, 150])
def test_windows_go_on_after_a_wrong_clock(wrong, before):
    times = (1e9 + np.arange(500)).tolist()
    found = ends([*times[:before], *[wrong] * 5000, *times[before:]], window_seconds=100)
    assert found[-3:] == [5200, 5300, 5400]


def test_late_rows_from_before_a_gap_do_not_undo_it():
    times = [*range(200), *range(5000, 5050), *[199] * 30, *range(5050, 5201)]
    assert ends(times, window_seconds=100) == [100, 200, 330, 430]


def test_only_a_batch_that_is_plainly_out_of_order_is_sorted(rng):
    times = np.arange(1000.0)
    partitions = np.r_[times[::3], times[1::3], times[2::3]]
    for batch in times[::-1], rng.permutation(times), partitions, np.roll(times, 300):
        assert batch[sorting(batch, YEAR)].tolist() == times.tolist()
    fast, late = times + 3000 * (rng.random(1000) < 0.1), np.roll(times, -30)
    wrong_clock = np.r_[times[:200], [4e9] * 5000, times[200:]]
    for batch in times, fast, late, times + rng.normal(0, 5, 1000), wrong_clock:
        assert sorting(batch, YEAR) is None


@settings(derandomize=True, deadline=None)
@given(
    runs=st.lists(
        st.tuples(st.integers(-30, 60) | st.just(np.nan), st.integers(1, 150)), max_size=12
    ),
    bounds=st.lists(st.integers(0, 600)),
    rows=st.none() | st.integers(20, 300),
)
def test_cuts_do_not_depend_on_batches(runs, bounds, rows):
    times = [time for time, count in runs for _ in range(count)]
    whole = ends(times, window_rows=rows, window_seconds=10)
    bounds = [min(bound, len(times)) for bound in bounds]
    assert ends(times, bounds, window_rows=rows, window_seconds=10) == whole
    assert all(0 < end - start <= (rows or np.inf) for start, end in pairwise([0, *whole]))


@pytest.mark.parametrize("bounds", [(), (1, 7, 8, 9, 15)])
def test_a_window_of_huge_rows_closes_at_its_bytes(bounds):
    assert ends([0] * 20, bounds, row_bytes=MAX_WINDOW_BYTES // 8, window_rows=100) == [8, 16]
