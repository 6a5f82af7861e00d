import numpy as np
import pytest

from benchmarks.windows import drift_against
from osdre.drift.explain.changes import column_change, list_change
from osdre.tables import UNSEEN, Column

NAN, EVEN = np.nan, np.arange(101.0)


def change(column, before, now, unseen=()):
    return column_change(column, *(np.sort(np.array(x, float)) for x in (before, now)), unseen)


@pytest.mark.parametrize(
    ("before", "now", "expected"),
    [
        (EVEN - 10, EVEN, "median 40 → 50"),
        (4000 + EVEN, 4 + EVEN / 1000, "median 4,050 → 4.05"),
        (EVEN + 2e6, EVEN + 2e6 + 30, "median 2,000,050 → 2,000,080"),
        (1 + EVEN / 1e5, 1.0003 + EVEN / 1e5, "median 1 → 1.001"),
        (EVEN - 50, 3 * (EVEN - 50), "middle 80%: -40 to 40 → -120 to 120"),
        ([0] * 9 + [5], [0] * 7 + [5] * 3, "above 0: 10% → 30%"),
        (EVEN[:10], [*EVEN[:10], *[NAN] * 10], "missing 0% → 50%"),
        (EVEN, [NAN], "missing 0% → 100%"),
        (np.arange(1000), [*range(0, 1000, 10), *[-999] * 25], "value -999: 0% → 20%"),
        (np.arange(1000), [*range(9, 1000, 10), *range(-25, 0)], "below 0: 0% → 20%"),
        ([NAN], EVEN, "missing 100% → 0%"),
    ],
)
def test_numbers(before, now, expected):
    assert change(Column(name="c", kind="numeric"), before, now) == expected


@pytest.mark.parametrize(
    ("now", "expected"),
    [
        ([0, 1, 2, 2, 2], '"app" 20% → 60%'),
        ([0, 0, 1, 2, UNSEEN], 'new ("kiosk") 0% → 20%'),
        ([0, 0, 1, 1], '"app" 20% → 0%'),
        ([0, 0, 1, 1, 2, *[NAN] * 5], "missing 0% → 50%"),
    ],
)
def test_categories(now, expected):
    column = Column(name="c", kind="categorical", categories=("web", "store", "app"))
    assert change(column, [0, 0, 1, 1, 2] * 2, now, ["kiosk"]) == expected


def test_new_categories_are_compared_with_how_often_they_are_due(rng):
    def shops(rows):
        return np.char.add("shop ", rng.zipf(1.35, rows).astype(str)).astype(object)

    reference, window = shops(1000), shops(2000)
    usual = np.mean(~np.isin(shops(20_000), reference))
    window[:300] = [f"kiosk {i}" for i in range(300)]
    (column,) = drift_against({"shop": reference})({"shop": window}).columns
    before, now = (float(share.strip("%")) / 100 for share in column.change.split()[-3::2])
    assert column.change.startswith("new (")
    assert (before, now) == pytest.approx((usual, 0.15 + 0.85 * usual), abs=0.025)


def test_noise_beside_a_real_change_is_not_stated(rng):
    drift = drift_against(rng.normal(size=(3000, 8)))(rng.normal(size=(500, 8)) + np.eye(8)[0])
    assert [bool(column.change) for column in drift.columns] == [True] + [False] * 7


def test_a_list():
    before = np.tile([[1.0, 0], [-1, 0]], (500, 1))
    assert list_change(before, 2 * before + [3, 4]) == "mean vector moved by 5; spread 1 → 2"
    assert list_change(before, np.r_[before, before * NAN]) == "missing 0% → 50%"
    assert "moved by 0;" in list_change(before, np.array([[1.0, 0], [1, 0], [-1, 0]]))
