import re

import numpy as np
import pytest

from benchmarks.windows import drift_against
from osdre.drift.explain.changes import column_change, list_change
from osdre.tables import UNSEEN, Column

NAN, EVEN = np.nan, np.arange(101.0)


def change(column, before, now, unseen=()):
    sides = (np.sort(np.array(x, float)) for x in (before, now))
    return str(column_change(column, *sides, unseen))


def of_lists(before, now):
    return str(list_change(before, now))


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


def spoiled(cells, share, value):
    return np.where(np.arange(len(cells)) < share * len(cells), value, cells)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (lambda x: NAN, r"missing 0.0% → 0.5%"),
        (lambda x: -999, r"value -999: 0.0% → 0.5%"),
        (lambda x: 40.5, r"value 40.5: 0.0% → 0.5%"),
        (lambda x: 1000 + x + np.arange(len(x)), r"above \d+: 0.\d% → 0.\d%"),
        (lambda x: -1000 - np.arange(len(x)), r"below -?\d+: 0.\d% → 0.\d%"),
    ],
)
def test_a_small_clear_change_is_named_and_not_the_noise_beside_it(value, expected, rng):
    for _ in range(20):
        before, now = rng.normal(40, 12, (2, 5000)).round()
        words = change(Column(name="c", kind="numeric"), before, spoiled(now, 0.005, value(now)))
        assert re.fullmatch(expected, words)


@pytest.mark.parametrize(("value", "expected"), [(NAN, "missing"), (UNSEEN, 'new ("kiosk")')])
def test_so_it_is_among_categories(value, expected, rng):
    column = Column(name="c", kind="categorical", categories=tuple("abcdefghijklmnop"))
    for before, now in rng.integers(16, size=(20, 2, 5000)):
        words = change(column, before, spoiled(now, 0.005, value), ["kiosk"])
        assert words == f"{expected} 0.0% → 0.5%"


def test_and_among_vectors(rng):
    for before, now in rng.normal(size=(10, 2, 4000, 8)):
        assert of_lists(before, spoiled(now.T[0], 0.005, NAN)[:, None] * 0 + now) == (
            "missing 0.0% → 0.5%"
        )
        now[0] = NAN
        assert of_lists(before, now + 0.1).startswith("mean vector moved")


def test_noise_in_the_gaps_does_not_hide_a_small_spike(rng):
    for before, now in rng.normal(size=(20, 2, 5000)):
        now[:20] = -999
        for side in before, now:
            side[20:][rng.random(4980) < 0.4] = NAN
        assert change(Column(name="c", kind="numeric"), before, now) == "value -999: 0.0% → 0.4%"


def test_shares_are_of_all_rows_as_the_bars_are():
    gaps, number = [NAN] * 100, Column(name="c", kind="numeric")
    code = Column(name="c", kind="categorical", categories=("web", "app"))
    before, now = [0] * 90 + [1] * 10 + gaps, [0] * 70 + [1] * 30 + gaps
    assert change(number, before, now) == "above 0: 5% → 15%"
    assert change(number, np.negative(before), np.negative(now)) == "below 0: 5% → 15%"
    assert change(number, before, [0] * 70 + [1] * 10 + [9] * 20 + gaps) == "value 9: 0% → 10%"
    assert change(code, before, [0] * 100 + gaps) == '"app" 5% → 0%'


def test_new_categories_that_are_not_named_are_counted():
    column = Column(name="c", kind="categorical", categories=("web",))
    words = change(column, [0] * 1000, [0] * 913 + [UNSEEN] * 87, list(map(str, range(87))))
    assert words == 'new ("0", "1", "2", "3", "4" and 82 more) 0% → 9%'


def test_a_list():
    before = np.tile([[1.0, 0], [-1, 0]], (500, 1))
    assert of_lists(before, 2 * before + [3, 4]) == "mean vector moved by 5; spread 1 → 2"
    assert of_lists(before, np.r_[before, before * NAN]) == "missing 0% → 50%"
    assert "moved by 0;" in of_lists(before, np.array([[1.0, 0], [1, 0], [-1, 0]]))
