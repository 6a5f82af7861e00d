import numpy as np
import pytest

from osdre.drift.statements import with_statements
from osdre.schemas.drift import ColumnDrift
from osdre.tables import UNSEEN, Column, Rows, Schema

NAN, EVEN = np.nan, np.arange(101.0)


def statement(columns, before, now, unseen=()):
    before, now = (np.array(side, float).reshape(len(side), -1) for side in (before, now))
    moved, rows = [ColumnDrift(name="c", kl=1)], Rows(now, {"c": list(unseen)})
    return with_statements(moved, Schema(columns=tuple(columns)), before, rows)[0].change


@pytest.mark.parametrize(
    ("before", "now", "expected"),
    [
        (EVEN - 10, EVEN, "median 40 → 50"),
        (EVEN + 2e6, EVEN + 2e6 + 30, "median 2,000,050 → 2,000,080"),
        (1 + EVEN / 1e5, 1.0003 + EVEN / 1e5, "median 1 → 1.001"),
        (EVEN - 50, 3 * (EVEN - 50), "middle 80%: -40 to 40 → -120 to 120"),
        ([0] * 9 + [5], [0] * 7 + [5] * 3, "above 0: 10% → 30%"),
        (EVEN[:10], [*EVEN[:10], *[NAN] * 10], "missing 0% → 50%"),
        (EVEN, [NAN], "missing 0% → 100%"),
        (np.arange(1000), [*range(0, 1000, 10), *[-999] * 25], "below 0: 0% → 20%"),
        ([NAN], EVEN, "missing 100% → 0%"),
    ],
)
def test_numbers(before, now, expected):
    assert statement([Column(name="c", kind="numeric")], before, now) == expected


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
    assert statement([column], [0, 0, 1, 1, 2], now, ["kiosk"]) == expected


def test_noise_beside_a_real_change_is_not_stated():
    schema = Schema(columns=tuple(Column(name=name, kind="numeric") for name in "abc"))
    moved = [ColumnDrift(name=n, kl=kl) for n, kl in zip("abc", [7, 0.05, 0.004], strict=True)]
    stated = with_statements(moved, schema, np.zeros((5, 3)), Rows(np.ones((5, 3))))
    assert [column.change for column in stated] == ["median 0 → 1", "median 0 → 1", None]


def test_a_list():
    columns = [Column(name=f"c[{i}]", kind="numeric", part_of="c") for i in range(2)]
    before = np.tile([[1, 0], [-1, 0]], (500, 1))
    moved = statement(columns, before, 2 * before + [3, 4])
    assert moved == "mean vector moved by 5; spread 1 → 2"
    assert statement(columns, before, [*before, *before * NAN]) == "missing 0% → 50%"
    assert "moved by 0;" in statement(columns, before, [[1, 0], [1, 0], [-1, 0]])
