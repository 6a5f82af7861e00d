"""Days of orders, and where a timeline draws them."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from osdre import example

START, DAY, ROWS = datetime(2024, 1, 1, tzinfo=UTC), 86400, 200


def date(number):
    return START + timedelta(days=number)


def day(number, rows=ROWS, *, drift=0, seed=0):
    rng = np.random.default_rng([number, seed])
    seconds = int(date(number).timestamp()) + np.sort(rng.integers(0, DAY, rows))
    return example.orders(rows, rng, drift).append_column(
        "at", pa.array(seconds, pa.timestamp("s"))
    )


def days_of_bar(page, kind, days):
    """Where the one bar of a lane begins and ends, on an axis of so many days."""
    lane, bar = (page.locator(f".lane.{kind}{part}").bounding_box() for part in ("", " a"))
    edges = np.array([bar["x"], bar["x"] + bar["width"]]) - lane["x"]
    return pytest.approx(days * edges / lane["width"], abs=0.1)
