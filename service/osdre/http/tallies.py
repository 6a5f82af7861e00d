"""The histograms of scores and of requests, as plain arrays that add up over processes."""

from bisect import bisect_left

import numpy as np

from osdre.arrays import Floats, Ints

LOG_RATIO_BOUNDS = np.array([-20, -10, -5, -2, -1, -0.5, 0, 0.5, 1, 2, 5, 10, 20, np.inf], "f4")
SECONDS_BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, np.inf)
DURATION_CELLS = len(SECONDS_BOUNDS) + 1
"""The requests in each bucket, and then the sum of their seconds."""


def rows_below_bounds(log_ratio: Floats) -> Ints:
    """It counts a whole batch at once, where Prometheus's library takes a call for each row."""
    return np.sort(log_ratio).searchsorted(LOG_RATIO_BOUNDS, side="right")


def add_duration(tally: list[float], seconds: float) -> None:
    tally[bisect_left(SECONDS_BOUNDS, seconds)] += 1
    tally[-1] += seconds
